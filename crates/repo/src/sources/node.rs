//! package.json, its manager's lock, and the configuration of Node's tools.

use super::{Reader, purposes, sole_purpose};
use crate::document::Document;
use crate::meaning::{self, SCRIPTS};
use crate::model::Authority::{BuildConfiguration, Convention, PackageScript};
use crate::model::Capability::{self, Focused, Install, Lint, Test, Typecheck};
use crate::model::{Candidate, Evidence};
use crate::shell;
use crate::survey::{Ecosystem, Folder};

const LOCKS: [(&str, &[&str]); 4] = [
    ("pnpm", &["pnpm-lock.yaml"]),
    ("npm", &["package-lock.json", "npm-shrinkwrap.json"]),
    ("yarn", &["yarn.lock"]),
    ("bun", &["bun.lock", "bun.lockb"]),
];

struct Package<'a> {
    folder: &'a Folder,
    manifest: &'a Document,
    /// The top of the package's workspace, or else the package itself.
    top: &'a Folder,
    manager: &'static str,
}

pub(super) fn read(reader: &mut Reader, folder: &Folder) {
    let Some(manifest) = &folder.package else { return };
    let top = reader.survey.workspace_of(&folder.path, Ecosystem::Node).unwrap_or(folder);
    // With several managers, each adds its own commands, and the answer is ambiguous.
    for manager in managers(folder, top) {
        let package = Package { folder, manifest, top, manager };
        package.install(reader);
        package.scripts(reader);
        package.tools(reader);
    }
}

fn managers(folder: &Folder, top: &Folder) -> Vec<&'static str> {
    let declared = [folder, top]
        .into_iter()
        .find_map(|folder| folder.package.as_ref()?.get("packageManager")?.text()?.split('@').next());
    let with = |is: &dyn Fn(&str, &[&str]) -> bool| {
        LOCKS.iter().filter(|(name, locks)| is(name, locks)).map(|(name, _)| *name).collect::<Vec<_>>()
    };
    let choices = [with(&|name, _| declared == Some(name)), with(&|_, locks| top.first(locks).is_some())];
    let default = if top.has("pnpm-workspace.yaml") { "pnpm" } else { "npm" };
    choices.into_iter().find(|found| !found.is_empty()).unwrap_or(vec![default])
}

impl Package<'_> {
    fn install(&self, reader: &mut Reader) {
        let locks =
            LOCKS.iter().find(|(name, _)| *name == self.manager).map(|(_, locks)| *locks).unwrap_or_default();
        let candidate = match self.top.first(locks).and_then(|lock| reader.lock(lock)) {
            None => Candidate::new(
                &[self.manager, "install"],
                &self.top.path,
                Convention,
                "package manifest",
                self.manifest.top().evidence(),
            ),
            Some(lock) => {
                let words: &[&str] = match self.manager {
                    "npm" => &["npm", "ci"],
                    // Yarn 1 and later versions have different flags for a frozen lock.
                    "yarn" => &["yarn", "install"],
                    manager => &[manager, "install", "--frozen-lockfile"],
                };
                Candidate::new(words, &self.top.path, BuildConfiguration, "lock file", lock)
            }
        };
        reader.analysis.add(&self.folder.path, Install, candidate);
    }

    /// Adds, for each capability, the scripts whose names fit best.
    fn scripts(&self, reader: &mut Reader) {
        let (path, mut known) = (&self.folder.path, Vec::new());
        for (name, script) in self.manifest.get("scripts").into_iter().flat_map(|scripts| scripts.entries()) {
            let Some(body) = script.text() else {
                reader.files.malformed(&self.manifest.source.file, script.line, "a script must be text");
                continue;
            };
            let purpose = purpose(name, body);
            reader.tasks.insert([path, SCRIPTS, name].map(Into::into), purpose);
            known.extend(purpose.map(|(capability, fit)| (capability, fit, name, body, script)));
        }
        for &(capability, fit, name, body, script) in &known {
            if known.iter().any(|other| other.0 == capability && other.1 < fit) {
                continue;
            }
            let mut words = if name == "test" && self.manager != "bun" {
                vec![self.manager, name]
            } else {
                vec![self.manager, "run", name]
            };
            let candidate = |words: &[&str]| Candidate {
                fit,
                ..Candidate::new(
                    words,
                    path,
                    PackageScript,
                    format!("package script `{name}` in"),
                    script.evidence(),
                )
            };
            reader.analysis.add(path, capability, candidate(&words));
            if capability == Test && takes_target(body) {
                if self.manager == "npm" {
                    words.push("--");
                }
                reader.analysis.add(path, Focused, candidate(&words));
            }
        }
    }

    fn tools(&self, reader: &mut Reader) {
        let (files, folder) = (reader.files, self.folder);
        let configured = |stems: &[&str], key: &str| {
            folder
                .with_stem(stems)
                .and_then(|file| files.evidence(&file))
                .or_else(|| Some(self.manifest.get(key)?.evidence()))
        };
        let mut add =
            |capabilities: &[Capability], package: &str, words: &[&str], configuration: Option<Evidence>| {
                // The tool must be a dependency, or `npx` would download it.
                let Some(dependency) = self
                    .dependency(folder, package)
                    .or_else(|| self.dependency(self.top, package).filter(|_| configuration.is_some()))
                else {
                    return;
                };
                let runner: &[&str] = match self.manager {
                    "npm" => &["npx"],
                    "pnpm" => &["pnpm", "exec"],
                    manager => &[manager, "run"],
                };
                let (authority, source) = if configuration.is_some() {
                    (BuildConfiguration, "configuration")
                } else {
                    (Convention, "dependency in")
                };
                let candidate = Candidate::new(
                    &[runner, words].concat(),
                    &folder.path,
                    authority,
                    format!("{package} {source}"),
                    configuration.unwrap_or(dependency),
                );
                for capability in capabilities {
                    reader.analysis.add(&folder.path, *capability, candidate.clone());
                }
            };
        add(
            &[Test, Focused],
            "vitest",
            &["vitest", "run"],
            configured(&["vitest.config", "vitest.workspace"], "vitest"),
        );
        add(&[Test, Focused], "jest", &["jest"], configured(&["jest.config"], "jest"));
        if let Some(configuration) = configured(&["eslint.config", ".eslintrc"], "eslintConfig") {
            add(&[Lint], "eslint", &["eslint", "."], Some(configuration));
        }
        // At the top of a workspace, tsconfig.json mostly holds the settings that the members share.
        if let Some(tsconfig) = folder
            .file("tsconfig.json")
            .filter(|_| !folder.is_workspace(Ecosystem::Node))
            .and_then(|file| Document::read(files, &file))
        {
            // A tsconfig.json that only refers to others has no files of its own to check.
            let is_solution = tsconfig.get("references").is_some() && tsconfig.get("include").is_none();
            add(
                &[Typecheck],
                "typescript",
                &["tsc", if is_solution { "--build" } else { "--noEmit" }],
                Some(tsconfig.top().evidence()),
            );
        }
    }

    fn dependency(&self, folder: &Folder, name: &str) -> Option<Evidence> {
        ["devDependencies", "dependencies"]
            .iter()
            .find_map(|list| Some(folder.package.as_ref()?.get(list)?.get(name)?.evidence()))
    }
}

/// Whether a script only runs a test runner that takes a test's name or file as its argument.
fn takes_target(body: &str) -> bool {
    let commands = shell::commands(body);
    let [only] = commands.as_slice() else { return false };
    only.words.first().is_some_and(|tool| matches!(tool.as_str(), "vitest" | "jest"))
        && purposes(body) == [Test]
}

/// A script's capability by its name, or else by the one tool that it calls.
fn purpose(name: &str, body: &str) -> Option<(Capability, u8)> {
    let is_endless = body.split_whitespace().any(|word| matches!(word, "--watch" | "--watchAll" | "watch"));
    let is_placeholder = body.trim().is_empty()
        || (body.trim_start().starts_with("echo")
            && body.split("&&").skip(1).all(|next| next.trim().starts_with("exit")));
    let is_name = name.starts_with(char::is_alphanumeric);
    // A script named `install` is a hook of the package manager, so it is left out.
    let purpose = meaning::of_name(name).or_else(|| sole_purpose(name, body));
    purpose.filter(|(capability, _)| *capability != Install && is_name && !is_endless && !is_placeholder)
}
