//! Refuses commands with which a model would run skillbridge to widen its own permissions.

use std::path::{Path, PathBuf};

use skillbridge_base::files::{absolute, slashed};
use skillbridge_base::places;
use skillbridge_base::words::shell_word;

use super::command::{LineChecker, SkillPath};
use super::line::SimpleCommand;
use super::programs::{LAUNCHERS, is_one_of};
use super::refusal::Refusal;
use super::word::Word;

const BINARY_NAMES: &[&str] =
    &["skillbridge", "skillbridge.exe", "skillbridge-mcp-server", "skillbridge-openai-proxy", "skill"];
/// The words that follow the binary's name when it is run, and not merely mentioned.
const SUBCOMMANDS: &[&str] = &[
    "policy", "setup", "lint", "validate", "run", "exec", "sandbox", "read", "activate", "mcp", "proxy",
    "tool", "test", "repo", "workers", "install", "uninstall", "update", "allow", "clean", "guard",
    "--policy",
];
/// Commands that change which skills are installed.
const STORE_COMMANDS: &[&str] = &["install", "uninstall", "update", "--set-skills-dir"];
/// Commands that the project's policy must govern.
const GOVERNED_COMMANDS: &[&str] =
    &["run", "exec", "sandbox", "read", "activate", "mcp", "proxy", "tool", "show", "verify", "--verify"];
/// Flags that widen what is allowed, or change which policy is read, by the kind of value that they take.
const PATH_FLAGS: &[&str] = &["--policy", "--workspace", "--allow-read", "--allow-write", "--project"];
const VALUE_FLAGS: &[&str] =
    &["--allow-host", "--allow-listen", "--allow-env", "--timeout-ms", "--judge-url"];
const SWITCHES: &[&str] = &[
    "--enable-scripts", "--write-waivers", "--observe", "--judge", "--allow-install", "--allow-ci-context",
    "--workers",
];
/// Variables that set where skillbridge finds its policy and its store, or what is loaded into it.
const SETUP_VARIABLES: &[&str] = &[
    "HOME", "SKILL_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "LD_PRELOAD",
    "LD_LIBRARY_PATH", "LD_AUDIT",
];
/// Words of a launcher that change the environment, the folder or the arguments of skillbridge.
const UNSAFE_LAUNCHER_WORDS: &[&str] =
    &["-", "-i", "--ignore-environment", "-C", "--chdir", "xargs", "parallel"];
/// Variables that are meant for skillbridge or for the shell, so a script need not receive them.
const NOT_FOR_SCRIPTS: &[&str] =
    &["PATH", "VIRTUAL_ENV", "NO_COLOR", "CLICOLOR", "CLICOLOR_FORCE", "RUST_BACKTRACE", "TRACEPARENT"];

/// A flag of the operator's, with an absolute path if its value is a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flag {
    pub name: &'static str,
    pub value: Option<String>,
}

impl Flag {
    pub fn words(&self) -> impl Iterator<Item = &str> {
        [self.name].into_iter().chain(self.value.as_deref())
    }

    /// Makes the flag's value absolute if it is a path. A relative path starts at `project`.
    pub fn within(self, project: &Path) -> Self {
        let whole = |path: String| {
            absolute(&project.join(places::with_home(path.as_ref())))
                .map_or(path, |path| path.to_string_lossy().into_owned())
        };
        if self.is_path() { Self { value: self.value.map(whole), ..self } } else { self }
    }

    /// Makes a path relative to the project, or else to `~`, if it lies in one of them.
    pub(crate) fn portable(&self, project: &Path) -> Self {
        let beneath = |folder: &Path, name: &str| {
            let rest =
                Path::new(self.value.as_ref().filter(|_| self.is_path())?).strip_prefix(folder).ok()?;
            Some(slashed(&Path::new(name).iter().chain(rest).collect::<PathBuf>()))
        };
        let value = beneath(project, ".")
            .or_else(|| beneath(&places::home().filter(|home| home.parent().is_some())?, "~"));
        Self { value: value.or(self.value.clone()), ..*self }
    }

    fn is_path(&self) -> bool {
        PATH_FLAGS.contains(&self.name) || matches!(self.name, "--rules" | "--skill-dir")
    }
}

pub(super) fn is_own_variable(name: &str) -> bool {
    name.starts_with("SKILLBRIDGE_")
}

pub(super) fn affects_skillbridge(variable: &str) -> bool {
    is_own_variable(variable) || SETUP_VARIABLES.contains(&variable)
}

impl LineChecker<'_> {
    pub(super) fn is_skillbridge(&self, word: &Word, folders: &[PathBuf]) -> bool {
        let is_binary = |path: &PathBuf| path.canonicalize().is_ok_and(|real| real == self.binary);
        // A package runner may be given a version, as in `skillbridge@1`.
        let is_named = |text: &String| {
            let name = text.rsplit('/').next().and_then(|name| name.split(['@', '=']).next());
            name.is_some_and(|name| BINARY_NAMES.contains(&name))
        };
        let paths = word.paths(folders);
        let is_folder = || word.text().contains('/') && paths.iter().any(|path| path.is_dir());
        (word.choices().iter().any(is_named) && !is_folder()) || paths.iter().any(is_binary)
    }

    /// The index of the word that runs skillbridge. In `cargo test -p skillbridge` there is none.
    pub(super) fn skillbridge_position(&self, words: &[&Word], folders: &[PathBuf]) -> Option<usize> {
        let is_launched = words.first().is_some_and(|program| is_one_of(program, LAUNCHERS));
        words.iter().enumerate().position(|(at, word)| {
            let next =
                words.iter().skip(at + 1).find(|next| !matches!(next.text(), "--" | "--json" | "--debug"));
            let is_command = || {
                word.text() != "skill"
                    && (is_launched || next.is_some_and(|next| SUBCOMMANDS.contains(&next.text())))
            };
            (at == 0 || is_command()) && self.is_skillbridge(word, folders)
        })
    }

    /// Checks a command that runs skillbridge. `launcher` and `args` are the words before and after its name.
    pub(super) fn check_own_command(
        &self,
        command: &SimpleCommand,
        launcher: &[&Word],
        args: &[&Word],
    ) -> Result<(), Refusal> {
        refuse_changed_setup(command, launcher)?;
        let args = match args {
            // This `--` belongs to the launcher.
            [first, rest @ ..] if first.text() == "--" => rest,
            _ => args,
        };
        let words = self.check_flags(args, command)?;
        refuse_user_only_command(&words)?;
        self.check_working_folder(&words, command)?;
        if words.iter().any(|word| matches!(*word, "run" | "exec" | "sandbox" | "tool")) {
            self.refuse_dropped_variable(command, launcher, args)?;
        }
        self.refuse_borrowed_script(args, &command.folders)
    }

    /// Refuses any granting flag that is not the operator's. Returns the words before `--`, without flags' values.
    fn check_flags<'w>(&self, args: &[&'w Word], command: &SimpleCommand) -> Result<Vec<&'w str>, Refusal> {
        let (mut words, mut names) = (args.iter().take_while(|word| word.choices() != ["--"]), Vec::new());
        while let Some(word) = words.next() {
            if !word.is_known() || word.choices().iter().any(|text| may_expand_to_anything(text)) {
                return Err(Refusal::UserOnly("a word before `--` that only the shell can work out".into()));
            }
            for text in word.choices() {
                let (name, attached) =
                    text.split_once('=').map_or((&**text, None), |(name, value)| (name, Some(value)));
                let takes_next = attached.is_none()
                    && word.choices().len() == 1
                    && (name == "--arg" || (is_grant(name) && !SWITCHES.contains(&name)));
                let next = if takes_next { words.next() } else { None };
                let value =
                    attached.or(next.filter(|next| next.choices().len() == 1).map(|next| next.text()));
                self.check_flag(name, value, command)?;
                names.push(name);
            }
        }
        Ok(names)
    }

    fn check_flag(&self, name: &str, value: Option<&str>, command: &SimpleCommand) -> Result<(), Refusal> {
        let is_operators = |folder: &PathBuf| {
            let is_same =
                |flag: &Flag| Flag { name: flag.name, value: value.map(Into::into) }.within(folder) == *flag;
            self.flags.iter().any(|flag| flag.name == name && is_same(flag))
        };
        if is_grant(name) && !command.folders.iter().all(is_operators) {
            return Err(Refusal::UserOnly(format!("`{name}`")));
        }
        if command.is_folder_unknown
            && PATH_FLAGS.contains(&name)
            && !value.is_some_and(|path| Path::new(path).is_absolute())
        {
            return Err(self.outside_project(format!("`{name}` with a relative path")));
        }
        Ok(())
    }

    fn check_working_folder(&self, words: &[&str], command: &SimpleCommand) -> Result<(), Refusal> {
        let is_outside = |folder: &PathBuf| {
            !folder.canonicalize().is_ok_and(|real| real.starts_with(&self.skills.real_project))
        };
        if words.iter().any(|word| GOVERNED_COMMANDS.contains(word))
            && !words.contains(&"--project")
            && (command.is_folder_unknown || command.folders.iter().any(is_outside))
        {
            return Err(self.outside_project(
                "running skillbridge outside the project, and so without its policy,".into(),
            ));
        }
        // In a skill's folder, the verified command would be the skill's code, run with the user's grants.
        if has_subcommand(words, "repo", &["verify", "--verify"])
            && command.folders.iter().any(|folder| self.skills.skill_containing(folder).is_some())
        {
            return Err(Refusal::UserOnly("verifying a command within a skill".into()));
        }
        Ok(())
    }

    fn outside_project(&self, what: String) -> Refusal {
        Refusal::OutsideProject { what, project: shell_word(&self.skills.project.to_string_lossy()) }
    }

    /// Refuses a variable that would not reach the script. Without its `DRY_RUN=1`, a script does the real thing.
    fn refuse_dropped_variable(
        &self,
        command: &SimpleCommand,
        launcher: &[&Word],
        args: &[&Word],
    ) -> Result<(), Refusal> {
        command.exports.require_all_known()?;
        let by_env = launcher
            .iter()
            .filter_map(|word| Some(word.text().split_once('=')?.0))
            .filter(|name| !name.starts_with('-'));
        let assigned = command.assigned.iter().map(|(name, _)| name);
        for name in command.exports.names.iter().chain(assigned).map(String::as_str).chain(by_env) {
            let is_for_script =
                !NOT_FOR_SCRIPTS.contains(&name) && !affects_skillbridge(name) && !name.starts_with("OTEL_");
            if is_for_script && !self.is_passed_on(name, args) {
                return Err(Refusal::DroppedVariable(name.into()));
            }
        }
        Ok(())
    }

    /// Whether a variable reaches the script, by `-- env NAME=value` or by the operator's `--allow-env`.
    fn is_passed_on(&self, name: &str, args: &[&Word]) -> bool {
        let for_env =
            args.iter().skip_while(|word| word.text() != "--").skip_while(|word| word.text() != "env");
        let mut settings = for_env.flat_map(|word| word.choices()).filter_map(|text| text.split_once('='));
        settings.any(|(set, _)| set == name)
            || self.flags.iter().any(|flag| flag.name == "--allow-env" && flag.value.as_deref() == Some(name))
    }

    /// `sandbox` must name the very skill whose script it starts, and `repo override` must name no skill's code.
    fn refuse_borrowed_script(&self, args: &[&Word], folders: &[PathBuf]) -> Result<(), Refusal> {
        let mut claimed = None;
        let pairs = args.iter().zip(args.iter().skip(1));
        for (previous, word) in pairs.skip_while(|(word, _)| !matches!(word.text(), "sandbox" | "override")) {
            for SkillPath { skill, path } in
                self.code_in(word, folders).into_iter().chain(self.code_within(word, folders))
            {
                if claimed.is_none() && (previous.text() == "--skill" || word.text().starts_with("--skill="))
                {
                    claimed = skill.canonicalize().ok();
                } else if claimed != skill.canonicalize().ok()
                    && !is_grant(previous.text())
                    && (claimed.is_none() || path.is_file())
                {
                    return Err(Refusal::BorrowedScript);
                }
            }
        }
        Ok(())
    }
}

/// Refuses variables and launchers that change where skillbridge finds its policy.
fn refuse_changed_setup(command: &SimpleCommand, launcher: &[&Word]) -> Result<(), Refusal> {
    let by_launcher = launcher.iter().filter_map(|word| {
        word.text().trim_start_matches("--unset=").trim_start_matches("-u").split('=').next()
    });
    let mut names = command.assigned.iter().map(|(name, _)| name.as_str()).chain(by_launcher);
    match names.find(|name| affects_skillbridge(name) || UNSAFE_LAUNCHER_WORDS.contains(name)) {
        Some(name) => Err(Refusal::UserOnly(format!("running skillbridge with `{name}`"))),
        None => Ok(()),
    }
}

fn refuse_user_only_command(words: &[&str]) -> Result<(), Refusal> {
    const USER_ONLY: [(&str, &[&str]); 3] =
        [("policy", &["approve", "revoke", "init"]), ("setup", &["--write"]), ("workers", &["run", "reset"])];
    const REPO_WRITES: &[&str] =
        &["verify", "--verify", "--write", "init", "refresh", "set", "remove", "enable", "disable"];
    for (name, subcommands) in USER_ONLY {
        if has_subcommand(words, name, subcommands) {
            return Err(Refusal::UserOnly(format!("this `{name}` command")));
        }
    }
    // On the command line the model would be taken for the user, who needs no `permit`.
    if let Some(name) = words.iter().find(|word| STORE_COMMANDS.contains(word)) {
        return Err(Refusal::UserOnly(format!("`{name}`")));
    }
    if let Some(name @ ("allow" | "clean" | "guard")) = commands_in(words).next() {
        return Err(Refusal::UserOnly(format!("`{name}`")));
    }
    // A test case, which the model can write, may enable scripts and start an agent with the user's keys.
    if runs_skill_tests(words) {
        return Err(Refusal::UserOnly("running skill tests".into()));
    }
    // `--root` grants as much as `--workspace` and `--project`, and the benchmark checks out wherever it is told.
    if has_subcommand(words, "repo", &["benchmark"])
        || (words.contains(&"--root") && has_subcommand(words, "repo", REPO_WRITES))
    {
        return Err(Refusal::UserOnly("this `repo` command".into()));
    }
    Ok(())
}

fn has_subcommand(words: &[&str], command: &str, subcommands: &[&str]) -> bool {
    words.iter().skip_while(|word| **word != command).any(|word| subcommands.contains(word))
}

/// The words without the global flags and their values, so that the command comes first.
fn commands_in<'w>(words: &[&'w str]) -> impl Iterator<Item = &'w str> {
    let previous = [""].iter().chain(words);
    words.iter().zip(previous).filter_map(|(word, previous)| {
        let is_global_flag = matches!(*word, "--json" | "--debug" | "--rules" | "--budget" | "--policy");
        (!is_global_flag && !matches!(*previous, "--rules" | "--budget")).then_some(*word)
    })
}

fn runs_skill_tests(words: &[&str]) -> bool {
    let mut commands = commands_in(words);
    commands.next() == Some("test")
        && !matches!(commands.next(), Some("init" | "list" | "badge" | "compare" | "--help" | "-h"))
}

/// A glob or a brace can spell any flag, unless a folder comes before it.
fn may_expand_to_anything(text: &str) -> bool {
    !text.contains(' ')
        && text.split_once(['{', '*', '?', '[']).is_some_and(|(start, _)| !start.contains('/'))
}

fn is_grant(flag: &str) -> bool {
    [PATH_FLAGS, VALUE_FLAGS, SWITCHES].iter().any(|list| list.contains(&flag))
}
