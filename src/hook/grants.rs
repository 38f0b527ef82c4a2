//! Spots a model that runs skillbridge so as to give itself rights.

use std::path::{Path, PathBuf};

use super::command::{Code, Judge, Objection};
use super::programs::{LAUNCHERS, is_among};
use super::shell::Simple;
use super::word::Word;
use crate::base::files::absolute;
use crate::base::words::among;

const OUR_NAMES: &str = "skillbridge skillbridge.exe skillbridge-mcp-server skillbridge-openai-proxy skill";
/// What follows our name when it is run, and not merely mentioned.
const COMMANDS: &str = "policy setup lint validate run exec sandbox read activate mcp proxy tool test repo workers install uninstall update --policy";
/// They change which skills there are.
const MANAGING: &str = "install uninstall update --set-skills-dir";
/// Each widens what is allowed, or changes which policy is read.
const PATH_FLAGS: &str = "--policy --workspace --allow-read --allow-write --project";
const VALUE_FLAGS: &str = "--allow-host --allow-env --timeout-ms --judge-url";
const SWITCHES: &str =
    "--enable-scripts --write-waivers --observe --judge --allow-install --allow-ci-context --workers";
/// They say where skillbridge finds its policy and its store, or what is loaded into it.
const STEERING: &str = "HOME SKILL_HOME XDG_CONFIG_HOME XDG_STATE_HOME LD_PRELOAD LD_LIBRARY_PATH LD_AUDIT";

/// A flag of the operator's, with an absolute path if its value is a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Flag {
    pub(crate) name: &'static str,
    pub(crate) value: Option<String>,
}

impl Flag {
    pub(crate) fn words(&self) -> impl Iterator<Item = &str> {
        [self.name].into_iter().chain(self.value.as_deref())
    }

    /// Relative paths start at `project`.
    pub(crate) fn within(self, project: &Path) -> Self {
        let whole = |path: String| {
            absolute(&project.join(&path)).map_or(path, |path| path.to_string_lossy().into_owned())
        };
        let is_path = among(self.name, PATH_FLAGS) || among(self.name, "--rules --skill-dir");
        if is_path { Self { value: self.value.map(whole), ..self } } else { self }
    }
}

pub(super) fn is_ours(variable: &str) -> bool {
    variable.starts_with("SKILLBRIDGE_")
}

pub(super) fn steers(variable: &str) -> bool {
    is_ours(variable) || among(variable, STEERING)
}

impl Judge<'_> {
    pub(super) fn is_us(&self, word: &Word, folders: &[PathBuf]) -> bool {
        let is_binary = |path: &PathBuf| path.canonicalize().is_ok_and(|real| real == self.binary);
        // A package runner may be given a version.
        let is_named = |text: &String| {
            among(
                text.rsplit('/').next().and_then(|name| name.split(['@', '=']).next()).unwrap_or_default(),
                OUR_NAMES,
            )
        };
        let paths = word.paths(folders);
        (word.choices().iter().any(is_named)
            && !(word.text().contains('/') && paths.iter().any(|path| path.is_dir())))
            || paths.iter().any(is_binary)
    }

    /// Which word runs skillbridge, if any does. In `cargo test -p skillbridge` none does.
    pub(super) fn own_position(&self, words: &[&Word], folders: &[PathBuf]) -> Option<usize> {
        let is_launched = words.first().is_some_and(|program| is_among(program, LAUNCHERS));
        words.iter().enumerate().position(|(at, word)| {
            let next = words.iter().skip(at + 1).find(|next| !among(next.text(), "-- --json --debug"));
            let is_command = || {
                word.text() != "skill"
                    && (is_launched || next.is_some_and(|next| among(next.text(), COMMANDS)))
            };
            (at == 0 || is_command()) && self.is_us(word, folders)
        })
    }

    pub(super) fn own_command(
        &self,
        command: &Simple,
        before: &[&Word],
        args: &[&Word],
    ) -> Result<(), Objection> {
        let set_by_env =
            before.iter().map(|word| word.text().trim_start_matches("--unset=").trim_start_matches("-u"));
        let mut variables = command
            .assigned
            .iter()
            .map(|(name, _)| &**name)
            .chain(set_by_env.filter_map(|text| text.split('=').next()));
        if let Some(name) = variables
            .find(|name| steers(name) || among(name, "- -i --ignore-environment -C --chdir xargs parallel"))
        {
            return Err(not_for_models(&format!("running skillbridge with `{name}`")));
        }
        // A launcher's, not ours.
        let args =
            args.get(usize::from(args.first().is_some_and(|word| word.text() == "--"))..).unwrap_or_default();
        let plain = self.plain_words(args, command)?;
        let has = |first: &str, later: &str| {
            plain.iter().skip_while(|word| **word != first).any(|word| among(word, later))
        };
        if let Some((name, _)) =
            [("policy", "approve revoke init"), ("setup", "--write"), ("workers", "run reset")]
                .iter()
                .find(|(first, later)| has(first, later))
        {
            return Err(not_for_models(&format!("this `{name}` command")));
        }
        // Through the command line it would be taken for the user, who needs no `permit`.
        if let Some(name) = plain.iter().find(|word| among(word, MANAGING)) {
            return Err(not_for_models(&format!("`{name}`")));
        }
        // A case, which the model can write, may switch scripts on and start an agent with its keys.
        let mut words = plain.iter().enumerate().filter(|(at, word)| {
            let is_value = at
                .checked_sub(1)
                .and_then(|before| plain.get(before))
                .is_some_and(|flag| among(flag, "--rules --budget"));
            !is_value
                && !among(
                    word.split('=').next().unwrap_or_default(),
                    "--json --debug --rules --budget --policy",
                )
        });
        if words.next().is_some_and(|(_, word)| *word == "test")
            && !words.next().is_some_and(|(_, word)| among(word, "init list badge compare --help -h"))
        {
            return Err(not_for_models("running skill tests"));
        }
        // `--root` is as good as `--workspace` and `--project`, and the benchmark checks out where it is told.
        let has_root = plain.iter().any(|word| word.split('=').next() == Some("--root"));
        if has("repo", "benchmark")
            || (has_root && has("repo", "verify --verify --write init refresh set remove enable disable"))
        {
            return Err(not_for_models("this `repo` command"));
        }
        let is_outside = |folder: &PathBuf| {
            !folder.canonicalize().is_ok_and(|real| real.starts_with(&self.skills.real_project))
        };
        let acts = plain
            .iter()
            .any(|word| among(word, "run exec sandbox read activate mcp proxy tool show verify --verify"));
        if acts
            && !plain.contains(&"--project")
            && (command.is_lost || command.folders.iter().any(is_outside))
        {
            return Err(not_for_models(
                "running skillbridge outside the project, and so without its policy,",
            ));
        }
        // The folder's own commands would be a skill's code, run as the user's.
        if has("repo", "verify --verify")
            && command.folders.iter().any(|folder| self.skills.holding(folder).is_some())
        {
            return Err(not_for_models("verifying a command within a skill"));
        }
        self.refuse_borrowed_script(args, &command.folders)
    }

    /// The words before `--`, without the values of flags. Each flag that grants must be the hook's own.
    fn plain_words<'w>(
        &self,
        args: &[&'w Word],
        Simple { folders, is_lost, .. }: &Simple,
    ) -> Result<Vec<&'w str>, Objection> {
        let (mut words, mut plain) = (args.iter().take_while(|word| word.choices() != ["--"]), Vec::new());
        while let Some(word) = words.next() {
            // A glob or a brace can spell anything, unless a folder is part of it.
            let is_open = |text: &String| {
                text.contains(['{', '*', '?', '['])
                    && !text.contains(' ')
                    && !text.split(['{', '*', '?', '[']).next().is_some_and(|start| start.contains('/'))
            };
            if !word.is_known() || word.choices().iter().any(is_open) {
                return Err(not_for_models("a word before `--` that only the shell can work out"));
            }
            for text in word.choices() {
                let (name, attached) =
                    text.split_once('=').map_or((&**text, None), |(name, value)| (name, Some(value)));
                plain.push(name);
                let takes_next = attached.is_none()
                    && word.choices().len() == 1
                    && (name == "--arg" || (is_grant(name) && !among(name, SWITCHES)));
                let next = takes_next.then(|| words.next()).flatten();
                let value =
                    attached.or(next.filter(|next| next.choices().len() == 1).map(|next| next.text()));
                let is_own = |folder: &PathBuf| {
                    let same = |flag: &Flag| {
                        Flag { name: flag.name, value: value.map(Into::into) }.within(folder) == *flag
                    };
                    self.flags.iter().any(|flag| flag.name == name && same(flag))
                };
                let is_adrift = *is_lost
                    && among(name, PATH_FLAGS)
                    && !value.is_some_and(|path| Path::new(path).is_absolute());
                if is_grant(name) && (is_adrift || !folders.iter().all(is_own)) {
                    return Err(not_for_models(&format!("`{name}`")));
                }
            }
        }
        Ok(plain)
    }

    /// `sandbox` must be run for the very skill whose script it starts, and `repo override` can name none.
    fn refuse_borrowed_script(&self, args: &[&Word], folders: &[PathBuf]) -> Result<(), Objection> {
        let mut claimed = None;
        for (previous, word) in args
            .iter()
            .zip(args.iter().skip(1))
            .skip_while(|(word, _)| !among(word.text(), "sandbox override"))
        {
            for Code { skill, path } in
                self.code_in(word, folders).into_iter().chain(self.code_within(word, folders))
            {
                if claimed.is_none() && (previous.text() == "--skill" || word.text().starts_with("--skill="))
                {
                    claimed = skill.canonicalize().ok();
                } else if claimed != skill.canonicalize().ok()
                    && !is_grant(previous.text())
                    && (claimed.is_none() || path.is_file())
                {
                    return Err("this runs a skill's script without that skill's checks; run the script plainly, and it will be sandboxed".into());
                }
            }
        }
        Ok(())
    }
}

pub(super) fn not_for_models(what: &str) -> Objection {
    format!(
        "{what} could widen what skills may do, which is for the user alone. Ask them to run it themselves"
    )
}

fn is_grant(flag: &str) -> bool {
    [PATH_FLAGS, VALUE_FLAGS, SWITCHES].iter().any(|list| among(flag, list))
}
