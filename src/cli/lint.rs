//! `lint` and `validate`.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use serde_json::json;
use skillbridge_base::files;
use skillbridge_base::words::count;
use skillbridge_lint::{self as lint, Base, Level, Options, Profile, Report, WaiverFile};
use skillbridge_policy::project_file;
use skillbridge_runtime::{Error, Runtime, RuntimeBuilder};

use super::args::{Global, Roots};
use super::exit::{Outcome, exit_code, success_if};
use super::output::{BOLD, Output, Stream, members};
use super::{diagnostics, models};

#[derive(Args)]
pub(super) struct Lint {
    #[command(flatten)]
    roots: Roots,
    /// How severely issues are rated
    #[arg(long, value_enum, default_value_t)]
    profile: Profile,
    /// The lowest severity that makes the command exit 1
    #[arg(long, value_enum, default_value = "error")]
    fail_on: FailOn,
    /// Also print the issues of severity `info`
    #[arg(long)]
    show_info: bool,
    /// Also list what is waived; SARIF then has it as suppressed results
    #[arg(long)]
    show_waived: bool,
    /// Report only what is new since this commit, under the policy of that commit
    #[arg(long, value_name = "REF", conflicts_with = "write_waivers")]
    base: Option<String>,
    /// The form of the report [default: text]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Also run each script briefly, among decoys and with no network, and report what it tries to access
    #[arg(long)]
    observe: bool,
    /// Also have a model compare each skill's stated purpose with its files, which are sent to it
    #[arg(long)]
    judge: bool,
    /// Accept today's errors and warnings, each with a waiver of its own, in the project's policy or in FILE
    #[arg(long, value_name = "FILE", num_args = 0..=1, require_equals = true)]
    write_waivers: Option<Option<PathBuf>>,
    /// The reason to write in each waiver
    #[arg(
        long,
        value_name = "TEXT",
        requires = "write_waivers",
        default_value = "Present when lint was adopted"
    )]
    reason: String,
    /// The last day on which the written waivers hold, such as 2027-06-30
    #[arg(long, value_name = "DATE", requires = "write_waivers")]
    expires: Option<jiff::civil::Date>,
    #[command(flatten)]
    judge_at: models::Judge,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    /// As a compiler prints it, with the line and the remedy
    Text,
    /// The same as --json
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// Annotations for GitHub Actions
    Github,
    /// A table, for a job's summary or a comment
    Markdown,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum FailOn {
    Error,
    Warning,
    Info,
    Never,
}

impl FailOn {
    pub(super) fn level(self) -> Option<Level> {
        match self {
            Self::Error => Some(Level::Error),
            Self::Warning => Some(Level::Warning),
            Self::Info => Some(Level::Info),
            Self::Never => None,
        }
    }
}

impl Lint {
    pub(super) fn asks_for_json(&self) -> bool {
        self.format == Some(Format::Json)
    }
}

pub(super) fn run(args: &Lint, global: &Global, out: &mut Output) -> Outcome {
    let roots: Vec<_> =
        args.roots.paths.iter().map(|root| out.path(&out.base.join(root)).display().to_string()).collect();
    match lint_and_waive(args, global, &roots, out) {
        Ok((runtime, report)) => {
            print(args, &runtime, &report, out);
            Ok(success_if(report.ok))
        }
        Err(error) => {
            out.error(&error, members(&json!({ "skillRoot": roots.first() })));
            Ok(exit_code(&error, false))
        }
    }
}

fn print(args: &Lint, runtime: &Runtime, report: &Report, out: &mut Output) {
    out.warn_all(&report.notices);
    let from = if args.show_info || args.fail_on == FailOn::Info { Level::Info } else { Level::Warning };
    let cwd = out.base.clone();
    let placed = || report.placed(from, args.show_waived, &cwd);
    match args.format {
        Some(Format::Sarif) => out.json(&lint::sarif(report, &placed(), &runtime.rules())),
        Some(Format::Github) => out.lines(lint::annotations(report, &placed())),
        Some(Format::Markdown) => out.lines(lint::markdown(report, &placed())),
        _ if out.is_json() => out.json(report),
        _ => diagnostics::print(report, from, args.show_waived, out),
    }
}

/// Lints, and with `--write-waivers` writes them and lints again.
fn lint_and_waive(
    args: &Lint,
    global: &Global,
    roots: &[String],
    out: &mut Output,
) -> Result<(Runtime, Report), Error> {
    if global.json && matches!(args.format, Some(Format::Text | Format::Github | Format::Markdown)) {
        return Err(Error::usage(
            "--json and this --format ask for different output",
            "leave out one of them",
        ));
    }
    if let Some(reference) = &args.base {
        return lint_change(args, global, reference, roots, out);
    }
    let builder = global.builder(&args.roots.paths);
    let Some(flag_value) = &args.write_waivers else { return lint(args, builder, roots, out) };

    let named = flag_value.as_ref().or(global.policy.first());
    let file = named.map_or_else(|| project_file(&out.base), |file| out.base.join(file));
    let file = files::absolute(&file).unwrap_or(file);
    // A file that only `--write-waivers` names is loaded too, so that its waivers are not written again.
    let is_extra = flag_value.is_some() && !global.policy.iter().any(|policy| out.base.join(policy) == file);
    let with_file =
        || if is_extra && file.exists() { builder.clone().policy(&file) } else { builder.clone() };

    let (runtime, report) = lint(args, with_file(), roots, out)?;
    match write_waivers(args, &report, &file, named.is_some(), out)? {
        0 => Ok((runtime, report)),
        _ => lint(args, with_file(), roots, out),
    }
}

/// Both commits are scanned with the earlier one's rules, so that a change cannot drop the rule that would report it.
fn lint_change(
    args: &Lint,
    global: &Global,
    reference: &str,
    roots: &[String],
    out: &Output,
) -> Result<(Runtime, Report), Error> {
    let absolute = |paths: &[PathBuf]| Vec::from_iter(paths.iter().map(|path| out.base.join(path)));
    let (paths, named) =
        (absolute(&args.roots.paths), [absolute(&global.policy), absolute(&global.rules)].concat());
    let found = global.builder(&paths).build()?.state();
    let base = Base::open(reference, &paths)?;
    let all = found.catalog.entries.iter().chain(&found.catalog.plugins).map(|entry| entry.folder.place());
    let is_elsewhere =
        |place: &PathBuf| !found.catalog.roots.iter().any(|root| place.starts_with(&root.canonical));
    base.check_out(
        &[paths.clone(), named.clone(), found.stack.key_files(), all.filter(is_elsewhere).collect()].concat(),
    )?;

    let earlier = |paths: &[PathBuf]| {
        let moved = absolute(paths).into_iter().map(|path| base.typed_path(&path).unwrap_or(path));
        Vec::from_iter(moved.filter(|path| path.exists()))
    };
    let with_old_rules = Global { rules: earlier(&global.rules), ..global.clone() };
    let (runtime, mut report) = lint(args, with_old_rules.builder(&paths), roots, out)?;
    let project = base.path(&out.base).filter(|folder| std::fs::create_dir_all(folder).is_ok());
    let then = |policy| Global { policy, ..with_old_rules.clone() }.builder(&earlier(&paths)).without_cache();
    let then = match then(earlier(&global.policy)).project(project.unwrap_or(out.base.clone())).build() {
        // The change may be the one that mends the policy. No earlier waiver counts then.
        Err(Error::Policy(_)) => then(Vec::new()).without_found_policy().build()?,
        built => built?,
    };
    base.compare(&mut report, &runtime, &then, &named, Options { profile: args.profile, ..Options::DEFAULT });
    Ok((runtime, report))
}

fn lint(
    args: &Lint,
    builder: RuntimeBuilder,
    roots: &[String],
    out: &Output,
) -> Result<(Runtime, Report), Error> {
    let runtime = models::conceal_keys(builder).without_cache().build()?;
    let no_model = || Error::usage("--judge needs a model", "pass --judge-url URL and --judge-model NAME");
    let judge = if args.judge { Some(args.judge_at.model()?.ok_or_else(no_model)?) } else { None };
    let options = Options {
        profile: args.profile,
        fail_on: args.fail_on.level(),
        observe: args.observe,
        judge: judge.as_ref(),
    };
    let mut report = lint::lint(&runtime, roots, options)?;
    for skill in report.skills.iter_mut().chain(&mut report.plugins) {
        skill.path = out.path(&skill.path);
    }
    Ok((runtime, report))
}

fn write_waivers(
    args: &Lint,
    report: &Report,
    path: &Path,
    is_named: bool,
    out: &mut Output,
) -> Result<usize, Error> {
    let shown_as = &out.path(path);
    let file = WaiverFile { path, shown_as, is_named, reason: &args.reason, expires: args.expires };
    let written = file.waive_all(report)?;
    let next = match (written, is_named) {
        (0, _) => "",
        (_, true) => "; review them, and give the file to lint with --policy",
        (_, false) => "; review them. The gate honours them after `skillbridge policy approve`",
    };
    let text = format!(" {} to {}{next}", count(written, "waiver"), shown_as.display());
    out.print(Stream::Err, BOLD, "wrote", text);
    Ok(written)
}
