//! What runs TypeScript here.

use std::path::{Path, PathBuf};

use skillbridge_sandbox::resolve;

use super::installation::read_small;
use super::{Interpreter, search};

/// The first Node that can strip types.
const STRIPS_TYPES: (u32, u32) = (22, 6);

/// Nothing is taken from the `closed` folders.
pub(super) fn runner(node: Option<&Interpreter>, closed: &[PathBuf]) -> Option<Interpreter> {
    let tsx = || with_tsx(node?).filter(|tsx| !tsx.lies_in(closed));
    search::on_path_outside("bun", closed).or_else(tsx).or_else(|| with_own_support(node?))
}

/// tsx is used as Node's loader, since its own command needs a socket that not every tier allows.
fn with_tsx(node: &Interpreter) -> Option<Interpreter> {
    let commands = search::folders().into_iter().filter_map(|folder| folder.join("tsx").canonicalize().ok());
    let command = commands.into_iter().find(|command| command.ends_with("node_modules/tsx/dist/cli.mjs"))?;
    // Its own dependencies may lie beside it, or in a package manager's store above.
    let packages = command.ancestors().filter(|folder| folder.ends_with("node_modules")).last()?;
    let mut node = node.clone();
    node.readable.push(resolve(packages).ok()?);
    node.options = vec!["--import".into(), command.with_file_name("loader.mjs").to_str()?.into()];
    Some(node)
}

/// A Node that does not ship its headers is given the benefit of the doubt.
fn with_own_support(node: &Interpreter) -> Option<Interpreter> {
    let options = ["--experimental-strip-types", "--no-warnings"].map(String::from).into();
    version(&node.program)
        .is_none_or(|version| version >= STRIPS_TYPES)
        .then(|| Interpreter { options, ..node.clone() })
}

fn version(node: &Path) -> Option<(u32, u32)> {
    let header =
        read_small(&node.canonicalize().ok()?.ancestors().nth(2)?.join("include/node/node_version.h"))?;
    let number = |name: &str| {
        header.lines().find_map(|line| line.strip_prefix("#define ")?.strip_prefix(name)?.trim().parse().ok())
    };
    number("NODE_MAJOR_VERSION").zip(number("NODE_MINOR_VERSION"))
}
