//! Keeps a run from loading code from a workspace that a program with fewer rights can write.
//!
//! Loading a file and reading it are the same call. So an interpreter cannot read the kinds of file that it could load.

use std::path::{Path, PathBuf};

use nix::errno::Errno;

use super::Files;
use super::lookup::Place;
use crate::Guarded;
use crate::linux::notify::Call;

/// The interpreters by name, with the endings of the files that each loads.
const LOADED: &[(&[&str], &[&str])] = &[
    (&["python", "pypy"], &[".py", ".pyc", ".pyz", ".pth"]),
    // A package.json can give any file the name of a module.
    (
        &["node", "nodejs", "bun", "deno"],
        &[".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx", ".node", "/package.json"],
    ),
    (&["sh", "ash", "bash", "dash", "ksh", "zsh"], &[".sh", ".bash", ".zsh"]),
    (&["ruby"], &[".rb", "/Gemfile", "/Rakefile"]),
    (&["perl"], &[".pl", ".pm"]),
    (&["php"], &[".php", ".phar"]),
    (&["java"], &[".class", ".jar"]),
    (&["make"], &["akefile", ".mk"]),
];
const MAX_VOUCHED: usize = 10_000;

impl Files<'_> {
    pub(super) fn require_no_foreign_code(&mut self, call: &Call, path: &Path) -> Result<(), Errno> {
        let Some(vouching) = &self.plan.profile.distrusts_workspace else { return Ok(()) };
        if path != vouching && !self.is_foreign(path) {
            return Ok(());
        }
        let line = std::fs::read(call.proc("cmdline")).map_err(super::errno)?;
        if path == vouching {
            if self.vouched.len() < MAX_VOUCHED {
                self.vouched.insert(line);
            }
            return Ok(());
        }
        let program = std::fs::read_link(call.proc("exe")).map_err(super::errno)?;
        let is_code =
            could_load(&program, &String::from_utf8_lossy(&line), path, self.vouched.contains(&line));
        self.judged(path, if is_code { Err(Guarded::ForeignCode) } else { Ok(()) })
    }

    /// `link` is a foreign link that was followed on the way to the place.
    pub(super) fn require_no_way_out(&self, link: Option<PathBuf>, place: &Place) -> Result<(), Errno> {
        let has_left = || !self.is_in_workspace(&place.path) && !crate::is_system_path(&place.path);
        link.filter(|_| has_left()).map_or(Ok(()), |link| self.judged(&link, Err(Guarded::ForeignLink)))
    }

    pub(super) fn is_foreign(&self, path: &Path) -> bool {
        self.plan.profile.distrusts_workspace.is_some()
            && self.is_in_workspace(path)
            && self.is_writable(path)
    }
}

fn could_load(program: &Path, command_line: &str, file: &Path, has_vouched: bool) -> bool {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    let name = name.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
    let Some((_, endings)) = LOADED.iter().find(|(names, _)| names.contains(&name)) else { return false };
    let operand = command_line.split('\0').skip(1).find(|word| !word.starts_with('-'));
    let is_its_script = operand.is_some_and(|word| Path::new(word).file_name() == file.file_name());
    let path = file.to_string_lossy();
    is_its_script || (!has_vouched && endings.iter().chain(&[".so"]).any(|ending| path.ends_with(ending)))
}
