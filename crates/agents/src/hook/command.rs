//! Finds the commands of a line that run a skill's code, and refuses lines that cannot be made safe.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::escalation::{self, Flag};
use super::harmless::{self, ProgramClass};
use super::line::{self, Line, Scope, SimpleCommand};
use super::programs::{self, BUILDERS, IN_PLACE, INTERPRETERS, SHELLS};
use super::refusal::Refusal;
use super::rewrite::Run;
use super::skills::{Skills, is_code, may_name_script};
use super::word::Word;

const MAX_NESTING: usize = 8;
/// Variables that make a program load code which the command does not name.
const CODE_VARIABLES: &[&str] = &[
    "PATH", "PYTHONPATH", "NODE_PATH", "PERL5LIB", "RUBYLIB", "BASH_ENV", "EDITOR", "VISUAL", "PAGER",
    "LESSOPEN", "LESSCLOSE", "BAT_PAGER", "GH_PAGER", "GH_EDITOR", "BROWSER", "RSYNC_RSH", "TAR_OPTIONS",
    "RIPGREP_CONFIG_PATH", "SSH_ASKPASS", "VIMINIT",
];

#[derive(Default)]
pub(super) struct Findings {
    pub(super) runs: Vec<Run>,
    /// The skills whose `SKILL.md` the line prints.
    pub(super) activated: Vec<PathBuf>,
    /// Relative paths that may be scripts, and that name nothing in the known working folders.
    pub(super) missing: Vec<Word>,
}

pub(super) struct LineChecker<'a> {
    pub(super) skills: &'a Skills<'a>,
    /// The operator's flags.
    pub(super) flags: &'a [Flag],
    /// The path of this program.
    pub(super) binary: &'a Path,
}

/// A file or folder of a skill.
pub(super) struct SkillPath {
    pub(super) skill: PathBuf,
    pub(super) path: PathBuf,
}

/// A simple command that starts a program.
struct Invocation<'a> {
    line: &'a Line,
    command: &'a SimpleCommand,
    /// How many of the command's words are shell keywords such as `time`.
    keywords: usize,
    /// The words after the keywords: `program`, then `args`.
    words: &'a [&'a Word],
    program: &'a Word,
    args: &'a [&'a Word],
    /// The words after launchers such as `sudo`.
    launched: &'a [&'a Word],
    program_class: ProgramClass,
}

impl LineChecker<'_> {
    /// `nesting` counts the shells around the line, and is 0 for the line that the agent wrote.
    pub(super) fn check(&self, text: &str, scope: Scope, nesting: usize) -> Result<Findings, Refusal> {
        let line = line::read(text, scope).filter(|_| nesting <= MAX_NESTING).ok_or(Refusal::Unreadable)?;
        if !line.is_understood && self.mentions_skillbridge_or_code(text, &line.scope.folders) {
            return Err(Refusal::Unreadable);
        }
        let mut findings = Findings::default();
        // For each command so far, whether it is skillbridge or will run under it.
        let mut confined = Vec::new();
        for command in &line.commands {
            let words: Vec<_> = command.words.iter().map(|(_, word)| word).collect();
            confined.push(match Invocation::new(&line, command, &words) {
                Some(invocation) => self.check_command(&invocation, &confined, nesting, &mut findings)?,
                None => false,
            });
        }
        self.check_variables(&line.scope, confined.contains(&true), nesting)?;
        Ok(findings)
    }

    pub(super) fn mentions_skillbridge_or_code(&self, text: &str, folders: &[PathBuf]) -> bool {
        let whole = Word::known(text);
        whole.pieces().any(|piece| piece.text() != "skill" && self.is_skillbridge(&piece, folders))
            || !self.code_within(&whole, folders).is_empty()
    }

    /// Refuses variables, set for the whole line, that reconfigure skillbridge or lead to a skill's code.
    fn check_variables(&self, scope: &Scope, runs_skillbridge: bool, nesting: usize) -> Result<(), Refusal> {
        for (name, value) in &scope.variables {
            if escalation::is_own_variable(name)
                || (runs_skillbridge && escalation::affects_skillbridge(name))
            {
                return Err(Refusal::UserOnly(format!("setting {name}")));
            }
            let loads_code = CODE_VARIABLES.contains(&name.as_str())
                || (name.starts_with("GIT_") && scope.exports.names.contains(name));
            if nesting == 0 && loads_code && !self.code_within(value, &scope.folders).is_empty() {
                return Err(Refusal::VariableLoadsCode(name.clone()));
            }
        }
        Ok(())
    }

    /// Returns whether the command is skillbridge or will run under it.
    fn check_command(
        &self,
        call: &Invocation,
        confined: &[bool],
        nesting: usize,
        findings: &mut Findings,
    ) -> Result<bool, Refusal> {
        findings.activated.extend(self.printed_skills(call));
        let started = self.started_files(call);
        if started.is_empty() {
            if call.program_class == ProgramClass::Harmless && !self.assigns_code_variable(call) {
                return Ok(false);
            }
            if let Some((launcher, args)) = self.split_at_skillbridge(call) {
                self.check_own_command(call.command, launcher, args)?;
                return Ok(true);
            }
        }

        let fed = call.fed_words(confined);
        if call.command.is_folder_unknown {
            findings.missing.extend(missing_scripts(&[call.words, &fed].concat(), call.folders()));
        }
        let nested = self.check_nested_lines(call, &fed, nesting, findings)?;
        let skills = self.skills_run_by(call, started, nested);
        let Some(skill) = skills.first() else {
            self.refuse_piped_script(call, &fed)?;
            return Ok(false);
        };
        if skills.iter().any(|other| other.canonicalize().ok() != skill.canonicalize().ok()) {
            return Err(Refusal::SeveralSkills);
        }
        if nesting > 0
            && let Some((_, word, folder)) = self.bare_program(call)
        {
            return Err(Refusal::BareProgram(folder.join(word.text()).display().to_string()));
        }
        // A nested line is sandboxed as a whole, together with the shell that runs it.
        if nesting == 0 {
            if call.runs_in_agent_shell() {
                return Err(Refusal::InAgentShell);
            }
            call.command.exports.require_all_known()?;
        }
        findings.runs.push(self.run_of(call, skill));
        Ok(true)
    }

    /// The skills whose `SKILL.md` the command prints, which activates them.
    fn printed_skills(&self, call: &Invocation) -> Vec<PathBuf> {
        if !call.launched.first().is_some_and(|program| harmless::prints(program)) {
            return Vec::new();
        }
        let words = call.args.iter().copied().chain(&call.command.input);
        let files = words.flat_map(|word| word.paths(call.folders())).filter(|path| super::is_skill_md(path));
        files.filter_map(|path| self.skills.skill_containing(&path)).collect()
    }

    /// The files of skills that the command starts as its program.
    fn started_files(&self, call: &Invocation) -> Vec<SkillPath> {
        match call.launched.first() {
            Some(program) if program.choices().iter().any(|text| text.contains('/')) => {
                self.files_in(program, call.folders())
            }
            _ => {
                let in_full = self
                    .bare_program(call)
                    .map(|(_, word, folder)| Word::known(folder.join(word.text()).to_string_lossy()));
                in_full.map(|program| self.files_in(&program, call.folders())).unwrap_or_default()
            }
        }
    }

    /// The word by which the command starts a plugin's program through `PATH`, with its offset and that program's folder.
    fn bare_program<'a>(&self, call: &Invocation<'a>) -> Option<(usize, &'a Word, PathBuf)> {
        let word = *call.launched.first().filter(|word| word.is_known() && !word.text().contains('/'))?;
        let (offset, _) = call.command.words.iter().find(|(_, own)| std::ptr::eq(own, word))?;
        let is_the_shells = call.program_class == ProgramClass::Harmless || call.runs_in_agent_shell();
        Some((*offset, word, self.skills.plugin_bin(Some(word.text()).filter(|_| !is_the_shells)?)?))
    }

    /// Whether a variable before the program could make a harmless program run code.
    fn assigns_code_variable(&self, call: &Invocation) -> bool {
        call.command.assigned.iter().any(|(name, value)| {
            name == "PATH"
                || CODE_VARIABLES.contains(&name.as_str()) && !matches!(value.text(), "cat" | "true")
                || !self.code_within(value, call.folders()).is_empty()
        })
    }

    /// The words before and after skillbridge, if the command runs it and no skill's code comes first.
    fn split_at_skillbridge<'a>(&self, call: &Invocation<'a>) -> Option<(&'a [&'a Word], &'a [&'a Word])> {
        let (launcher, rest) = call.words.split_at(self.skillbridge_position(call.words, call.folders())?);
        let (_, args) = rest.split_first()?;
        launcher.iter().all(|word| self.code_in(word, call.folders()).is_empty()).then_some((launcher, args))
    }

    /// Checks the lines that the command hands to a shell, as `sh -c LINE` does. Returns the skills that they run.
    fn check_nested_lines(
        &self,
        call: &Invocation,
        fed: &[&Word],
        nesting: usize,
        findings: &mut Findings,
    ) -> Result<Vec<PathBuf>, Refusal> {
        let (scope, is_shell) = (call.inner_scope(), call.is_shell());
        // Another program's argument need not be shell code. If it names a skill's code, `named_code` finds that.
        let is_line = |word: &&&Word| {
            is_shell
                || (call.program_class == ProgramClass::Runs
                    && self.code_within(word, call.folders()).is_empty())
        };
        let texts = call.args.iter().chain(fed).filter(is_line).flat_map(|word| word.choices());
        let mut skills = Vec::new();
        for text in texts.filter(|text| text.contains(|c: char| c.is_whitespace() || ";|&$`".contains(c))) {
            let text = match text.split_once('=') {
                // As in `--exec=LINE` and `alias.x=!LINE`.
                Some((key, value)) if call.program_class == ProgramClass::Runs && !key.contains(' ') => value,
                _ => text,
            };
            let inner = self.check(text.trim_start_matches('!'), scope.clone(), nesting + 1)?;
            findings.missing.extend(inner.missing);
            findings.activated.extend(inner.activated);
            skills.extend(inner.runs.into_iter().map(|run| run.skill));
        }
        Ok(skills)
    }

    /// Every skill whose code the command may run, starting with the `skills` of its nested lines.
    fn skills_run_by(
        &self,
        call: &Invocation,
        mut started: Vec<SkillPath>,
        mut skills: Vec<PathBuf>,
    ) -> Vec<PathBuf> {
        if let Some(script) = call.script() {
            started.extend(self.files_in(script, call.folders()));
        }
        let mut named = self.named_code(call);
        // An author may do anything with a skill of their own project, short of running it.
        if !call.runs_given_code() && started.is_empty() && !call.is_function() {
            named.retain(|code| !self.skills.is_authored(&code.skill));
        }
        let (files, folders): (Vec<_>, Vec<_>) =
            started.into_iter().chain(named).partition(|code| code.path.is_file());
        skills.extend(files.into_iter().map(|code| code.skill));
        if call.loads_from_working_folder() {
            skills.extend(call.folders().first().and_then(|folder| self.skills.skill_containing(folder)));
        }
        // If a skill's script runs, another skill's folder among its arguments is only data.
        if skills.is_empty() {
            skills.extend(folders.into_iter().map(|code| code.skill));
        }
        skills
    }

    /// The code of skills that the command names in its arguments, its variables or an interpreter's input.
    fn named_code(&self, call: &Invocation) -> Vec<SkillPath> {
        let SimpleCommand { assigned, folders, input, .. } = call.command;
        let mut texts = Vec::new();
        // The arguments of these shells are checked as nested lines.
        if !call.has(&["sh", "bash", "dash", "zsh", "eval"]) {
            texts.extend_from_slice(call.args);
        }
        texts.extend(assigned.iter().map(|(_, value)| value));
        if call.has(INTERPRETERS) {
            texts.extend(input.iter().filter(|word| word.text().contains('\n')));
        }
        let whole_words = call.args.iter().flat_map(|word| self.code_in(word, folders));
        whole_words.chain(texts.iter().flat_map(|word| self.code_within(word, folders))).collect()
    }

    /// Refuses `cat SCRIPT | sh` and its like, where no single command names the script and runs it.
    fn refuse_piped_script(&self, call: &Invocation, fed: &[&Word]) -> Result<(), Refusal> {
        let runs_input = call.has(INTERPRETERS)
            || IN_PLACE.contains(&call.program.text())
            || call.program_class == ProgramClass::Runs;
        let is_script = |code: SkillPath| code.path.is_file() || call.has(&["xargs", "parallel"]);
        if runs_input && fed.iter().flat_map(|word| self.code_in(word, call.folders())).any(is_script) {
            return Err(Refusal::PipedScript);
        }
        Ok(())
    }

    fn run_of(&self, call: &Invocation, skill: &Path) -> Run {
        let command = call.command;
        let bare = self.bare_program(call);
        let resolved = |word: &&Word| match (&bare, self.files_in(word, call.folders()).first()) {
            (Some((_, own, folder)), _) if std::ptr::eq(*own, *word) => {
                folder.join(word.text()).to_string_lossy().into()
            }
            (_, Some(file)) => file.path.to_string_lossy().into_owned(),
            _ => word.text().into(),
        };
        let sets_variables = !command.assigned.is_empty() || call.program.text().contains('=');
        Run {
            skill: skill.into(),
            words: call.words.iter().map(resolved).collect(),
            offset: match command.words.get(call.keywords) {
                Some((offset, _)) if call.keywords > 0 => *offset,
                _ => command.start,
            },
            expansions_to_quote: sets_variables.then(|| command.unquoted_expansions.clone()),
            exports: command.exports.clone(),
            bare_program: bare.map(|(offset, _, folder)| (offset, folder)),
        }
    }

    fn skill_paths(&self, word: &Word, folders: &[PathBuf]) -> impl Iterator<Item = SkillPath> {
        word.paths(folders)
            .into_iter()
            .filter_map(|path| Some(SkillPath { skill: self.skills.skill_containing(&path)?, path }))
    }

    /// The skills' files, of any type, that a word names. For a word in the place of a program or a script.
    fn files_in(&self, word: &Word, folders: &[PathBuf]) -> Vec<SkillPath> {
        self.skill_paths(word, folders).filter(|code| code.path.is_file()).collect()
    }

    /// The skills' runnable files and folders that a whole word names.
    pub(super) fn code_in(&self, word: &Word, folders: &[PathBuf]) -> Vec<SkillPath> {
        self.skill_paths(word, folders).filter(|code| is_code(&code.path, &code.skill)).collect()
    }

    /// The skills' code that is named anywhere within a word, as in `python -c "exec(open('…').read())"`.
    pub(super) fn code_within(&self, word: &Word, folders: &[PathBuf]) -> Vec<SkillPath> {
        word.pieces()
            .filter(|piece| piece.text().contains('/'))
            .flat_map(|piece| self.code_in(&piece, folders))
            .collect()
    }
}

impl<'a> Invocation<'a> {
    /// `None` if the command starts no program.
    fn new(line: &'a Line, command: &'a SimpleCommand, all_words: &'a [&'a Word]) -> Option<Self> {
        let keywords = programs::keywords(all_words)?;
        let words = all_words.get(keywords..)?;
        let (program, args) = words.split_first()?;
        let launched = programs::launched(words);
        Some(Self {
            line,
            command,
            keywords,
            words,
            program,
            args,
            launched,
            program_class: harmless::program_class(launched),
        })
    }

    fn folders(&self) -> &'a [PathBuf] {
        &self.command.folders
    }

    /// Whether any word names one of `programs`.
    fn has(&self, programs: &[&str]) -> bool {
        self.words.iter().any(|word| programs::is_one_of(word, programs))
    }

    fn is_shell(&self) -> bool {
        self.has(SHELLS) || self.program.text() == "."
    }

    fn is_function(&self) -> bool {
        self.line.scope.functions.iter().any(|name| name == self.program.text())
    }

    fn runs_given_code(&self) -> bool {
        self.is_shell() || self.program_class == ProgramClass::Runs || self.has(INTERPRETERS)
    }

    /// Whether no prefix can move the command into another process.
    fn runs_in_agent_shell(&self) -> bool {
        IN_PLACE.contains(&self.program.text())
            || self.is_function()
            || (self.keywords > 0 && !self.command.assigned.is_empty())
    }

    /// The first operand of an interpreter.
    fn script(&self) -> Option<&'a Word> {
        let from_interpreter = self.words.iter().skip_while(|word| !programs::is_one_of(word, INTERPRETERS));
        from_interpreter.skip(1).copied().find(|word| !word.text().starts_with('-'))
    }

    fn loads_from_working_folder(&self) -> bool {
        let has_inline_code = self.args.iter().any(|arg| matches!(arg.text(), "-m" | "-c" | "-e" | "-"));
        self.has(BUILDERS) || (self.has(INTERPRETERS) && (self.script().is_none() || has_inline_code))
    }

    /// The command's redirected input. If it runs code, also the words of the unconfined commands that feed it.
    fn fed_words(&self, confined: &[bool]) -> Vec<&'a Word> {
        let mut fed = Vec::new();
        if self.runs_given_code() {
            let sources = self.command.sources.iter().flat_map(Range::clone);
            let sources = sources.filter(|index| confined.get(*index) != Some(&true));
            for source in sources.filter_map(|index| self.line.commands.get(index)) {
                fed.extend(source.words.iter().map(|(_, word)| word));
            }
        }
        fed.extend(&self.command.input);
        fed
    }

    /// The state in which a shell that this command starts begins.
    fn inner_scope(&self) -> Scope {
        let SimpleCommand { assigned, exports, folders, is_folder_unknown, .. } = self.command;
        let mut scope = Scope {
            folders: folders.clone(),
            is_folder_unknown: *is_folder_unknown,
            exports: exports.clone(),
            ..self.line.scope.clone()
        };
        if self.has(&["env"]) {
            for (name, value) in self.args.iter().filter_map(|word| word.text().split_once('=')) {
                scope.variables.insert(name.into(), Word::known(value));
            }
        }
        for (name, value) in assigned {
            scope.variables.insert(name.clone(), value.clone());
            scope.exports.add(name);
        }
        scope
    }
}

/// The words that may be relative paths of scripts, and name nothing. `-m a.b` stands for `a/b.py`.
fn missing_scripts(words: &[&Word], folders: &[PathBuf]) -> Vec<Word> {
    let modules = words.windows(2).filter_map(|pair| match pair {
        [option, module] if option.text() == "-m" => {
            Some(Word::known(module.text().replace('.', "/") + ".py"))
        }
        _ => None,
    });
    let pieces = words.iter().flat_map(|word| word.pieces()).chain(modules);
    let relative =
        pieces.filter(|piece| may_name_script(piece.text()) && !piece.text().starts_with(['/', '~']));
    relative.filter(|piece| piece.paths(folders).is_empty()).collect()
}
