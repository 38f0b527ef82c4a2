//! The commands that a project has chosen by hand.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillbridge_base::problem::Problem;
use skillbridge_base::words::excerpt;
use skillbridge_runtime::Error;

use super::{FOLDER, MAX_BYTES, VERSION};
use crate::files::{Text, outside_repository, resolve_path};
use crate::model::{Authority, Candidate, Capability, Command, Environment};
use crate::{Analysis, Question, Repository};

const FILE: &str = "overrides.json";

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Overrides {
    version: u32,
    overrides: Vec<Override>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Override {
    pub capability: Capability,
    pub component: String,
    pub environment: Environment,
    pub working_directory: String,
    pub command: Command,
}

impl Override {
    pub fn answers(&self, question: Question) -> bool {
        let Question { capability, component, environment } = question;
        (self.capability, self.environment) == (capability, environment)
            && [&component.id, &component.path].contains(&&self.component)
    }
}

impl Repository {
    pub fn overrides(&self) -> Result<Vec<Override>, Error> {
        let stored = self.load(FILE, "mend it; `skillbridge repo schema show overrides` has its format")?;
        Ok(stored.map(|stored: Overrides| stored.overrides).unwrap_or_default())
    }

    /// Sets the override, or removes it if `command` is `None`. Returns the previous one.
    pub fn set_override(
        &self,
        question: Question,
        command: Option<(Command, &str)>,
    ) -> Result<Option<Override>, Error> {
        let (_guard, mut overrides) = (self.lock_folder(), self.overrides()?);
        let old = overrides.extract_if(.., |old| old.answers(question)).last();
        if let Some((command, cwd)) = command {
            if command.needs_shell() {
                return Err(Error::usage(
                    "a command is a program and its arguments, and no shell sees it",
                    "give each word apart; put several commands in a script or a task",
                ));
            }
            let folder = resolve_path(".", cwd).filter(|folder| self.folder(folder).is_some());
            let working_directory = folder.ok_or_else(|| {
                Error::usage(
                    format!("`{}` is no folder of the repository", excerpt(cwd)),
                    "give --cwd from the repository's top",
                )
            })?;
            let Question { capability, component, environment } = question;
            overrides.push(Override {
                capability,
                component: component.id.clone(),
                environment,
                working_directory,
                command,
            });
        } else if old.is_none() {
            return Ok(None);
        }
        overrides.sort_by_key(|one| (one.component.clone(), one.capability, one.environment));
        self.store(FILE, &Overrides { version: VERSION, overrides }).map(|()| old)
    }

    /// The canonical path of a folder of the repository.
    pub fn folder(&self, path: &str) -> Option<std::path::PathBuf> {
        self.root.join(path).canonicalize().ok().filter(|real| real.starts_with(&self.root) && real.is_dir())
    }
}

impl Analysis {
    pub(crate) fn add_overrides(&mut self, repository: &Repository) -> Result<(), Error> {
        let (file, files) = (format!("{FOLDER}/{FILE}"), repository.files()?);
        if files.real(&file).is_none() {
            self.warnings.push(outside_repository(&file, None, "this link"));
            return Ok(());
        }
        let Some(bytes) = files.bytes(&file, MAX_BYTES).map_err(Error::Usage)? else { return Ok(()) };
        let (text, overrides) = (Text::of(&file, &bytes), repository.overrides()?);
        let mut lines =
            text.lines().filter(|(_, line)| line.contains("\"capability\"")).map(|(number, _)| number);
        for one in overrides {
            let line = lines.next().unwrap_or(1);
            let cwd = resolve_path(".", &one.working_directory)
                .filter(|folder| repository.folder(folder).is_some() && !one.command.needs_shell());
            let Some((path, cwd)) =
                self.component(&one.component).ok().map(|component| component.path.clone()).zip(cwd)
            else {
                let message = format!(
                    "an override for `{}` is left out: the repository has no such component or folder, or its command needs a shell",
                    excerpt(&one.component)
                );
                let at = skillbridge_base::problem::Location::new(&file, Some(line), None);
                self.warnings
                    .push(Problem::new("repo.override_unused", message, "correct or remove it").at(at));
                continue;
            };
            let candidate = Candidate::new(
                &one.command.words(),
                &cwd,
                Authority::ExplicitOverride,
                "override in",
                text.at(line),
            );
            self.add(&path, one.capability, Candidate { environment: Some(one.environment), ..candidate });
        }
        Ok(())
    }
}
