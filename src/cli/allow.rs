//! `allow`, and the command that a refused run proposes.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;
use skillbridge_authoring::allow::{self, Entry};
use skillbridge_base::files;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::shell_word;
use skillbridge_policy::Action;
use skillbridge_runtime::{Error, Runtime, is_confined};
use skillbridge_skill::Trust;
use skillbridge_skill::ledger::{Allowed, Refused, Want};

use super::args::{Global, skill_at};
use super::by_name;
use super::exit::{FAILURE, Outcome, SUCCESS};
use super::output::{BOLD, GOOD, Output, PLAIN, Stream, WARNING};

const MAX_SHOWN_CHANGES: usize = 40;

#[derive(Args)]
pub(super) struct Allow {
    /// The skill's name or folder [default: the guard that is running; else the skill that was last refused something]
    skill: Option<PathBuf>,
    /// Let its scripts run
    #[arg(long)]
    enable_scripts: bool,
    /// Give it this trust
    #[arg(long, value_name = "LEVEL", value_parser = trust)]
    trust: Option<Trust>,
    /// Let this file of it run, although it is outside scripts/
    #[arg(long, value_name = "FILE")]
    script: Vec<String>,
    /// Install this Python package for it alone, as a wheel and in the sandbox
    #[arg(long, value_name = "NAME")]
    package: Vec<String>,
    /// Let pip reach this host too, where the index keeps its files
    #[arg(long, value_name = "HOST")]
    index_host: Vec<String>,
    /// Let it read this file or folder
    #[arg(long, value_name = "PATH", alias = "read")]
    allow_read: Vec<PathBuf>,
    /// Let it read and write this file or folder
    #[arg(long, value_name = "PATH", alias = "write")]
    allow_write: Vec<PathBuf>,
    /// Let it reach this host
    #[arg(long, value_name = "HOST", alias = "host")]
    allow_host: Vec<String>,
    /// Let it serve this machine on this port
    #[arg(long, value_name = "PORT", alias = "listen", value_parser = clap::value_parser!(u16).range(1..))]
    allow_listen: Vec<u16>,
    /// Give it this variable of your environment. For a token it gets a placeholder, bound to its hosts
    #[arg(long, value_name = "NAME", alias = "env")]
    allow_env: Vec<String>,
    /// Give it the values of tokens, which it needs to sign with them or to send them in a body
    #[arg(long)]
    plain_secrets: bool,
    /// Give the changed skill what its earlier version was allowed
    #[arg(long)]
    carry_over: bool,
    /// The running guard, by its id or its agent's name [default: the one in this folder, or the only one]
    #[arg(long, value_name = "ID", conflicts_with = "skill")]
    guard: Option<String>,
    /// Keep what a guard is given in your policy, for later runs of the same agent
    #[arg(long, conflicts_with = "skill")]
    always: bool,
}

fn trust(text: &str) -> Result<Trust, &'static str> {
    serde_json::from_value(text.to_lowercase().into())
        .map_err(|_| "one of untrusted, community, local, trusted")
}

impl Allow {
    fn named(&self) -> Vec<Want> {
        let real = |path: &PathBuf| files::real(path);
        (self.enable_scripts.then_some(Want::Scripts).into_iter())
            .chain(self.trust.map(Want::Trust))
            .chain(self.script.iter().cloned().map(Want::Script))
            .chain(self.package.iter().cloned().map(Want::Package))
            .chain(self.allow_read.iter().map(real).map(Want::Read))
            .chain(self.allow_write.iter().map(real).map(Want::Write))
            .chain(self.allow_host.iter().cloned().map(Want::Host))
            .chain(self.allow_listen.iter().copied().map(Want::Listen))
            .chain(self.allow_env.iter().cloned().map(Want::Env))
            .collect()
    }
}

/// The command that supplies these to the skill at a canonical place.
pub(super) fn command(place: &Path, name: &str, wants: &[Want]) -> String {
    let is_known_by_name =
        !name.starts_with('-') && find(name.as_ref()).is_ok_and(|found| files::real(&found) == place);
    let skill = if is_known_by_name { name.into() } else { place.to_string_lossy() };
    let flags: String = wants.iter().map(|want| format!(" {}", want.flag())).collect();
    format!("skillbridge allow {}{flags}", shell_word(&skill))
}

fn find(skill: &Path) -> Result<PathBuf, Error> {
    if skill.components().count() > 1 || skill.is_absolute() || skillbridge_skill::is_skill_folder(skill) {
        return Ok(skill.into());
    }
    let name = skill.to_string_lossy();
    let refused = Refused::all().into_iter().filter(|record| record.name == name).map(|record| record.path);
    let mut places: Vec<_> =
        by_name::find(&name).map(|path| files::real(&path)).into_iter().chain(refused).collect();
    places.sort();
    places.dedup();
    match places.as_slice() {
        [place] => Ok(place.clone()),
        [] => Err(Error::NotFound(Problem::new(
            "skill.not_found",
            format!("no skill `{name}` is installed or has been refused anything"),
            "name its folder",
        ))),
        several => {
            let list: Vec<_> = several.iter().map(|place| place.to_string_lossy()).collect();
            let message = format!("`{name}` fits several skills: {}", list.join(", "));
            Err(Error::NotFound(Problem::new("skill.ambiguous", message, "name its folder")))
        }
    }
}

pub(super) fn run(args: &Allow, global: &Global, out: &mut Output) -> Outcome {
    if is_confined() {
        return Err(Error::usage(
            "`allow` cannot be run from a sandbox", "run it yourself, in another terminal",
        ));
    }
    #[cfg(target_os = "linux")]
    if args.skill.is_none() {
        let asked = super::guard::allow::Asked {
            guard: args.guard.as_deref(),
            is_lasting: args.always,
            wants: args.named(),
        };
        if let Some(outcome) = super::guard::allow::run(asked, out) {
            return outcome;
        }
    }
    let root = match &args.skill {
        Some(skill) => find(skill)?,
        None => Refused::all().into_iter().next().map(|record| record.path).ok_or_else(|| {
            Error::NotFound(Problem::new(
                "skill.not_found", "no skill has been refused anything", "name a skill",
            ))
        })?,
    };
    let runtime = global.builder([&root]).build()?;
    let (skill, state) = (skill_at(&root, &runtime)?, runtime.state());
    let (subject, _) = state.find(&skill)?;
    let (place, name) = (subject.skill.folder.place(), &subject.skill.ids.declared);
    let mut entry = Entry::read(&subject).map_err(Error::Policy)?;
    let (before, mut record) = (Allowed::read(&place), allow::record_of(&subject));
    let (current, earlier): (Vec<_>, Vec<_>) =
        before.iter().partition(|before| before.digest == record.digest);
    if let Some(current) = current.first() {
        (record.packages, record.environment) = (current.packages.clone(), current.environment.clone());
    }

    if !out.is_json() {
        // Any skill can take a name, so the user is shown which one this is.
        out.print(Stream::Err, BOLD, name, format_args!(" in {}", place.display()));
    }
    let mut granted = args.named();
    if !args.plain_secrets {
        entry.bind_secrets(&mut granted, &subject);
    }
    for want in &granted {
        if let Some(why) = runtime.why_not_allowed(&skill, want)? {
            let message = format!("`allow` does not let `{name}` {want}");
            return Err(Error::Usage(Problem::new("grant.invalid", message, why)));
        }
    }
    // A command line that names what to grant is complete, and asks nothing more.
    let asks = granted.is_empty() && !args.carry_over && io::stdin().is_terminal() && !out.is_json();
    let is_grantable = |want: &Want| runtime.why_not_allowed(&skill, want).is_ok_and(|why| why.is_none());
    let packages = earlier.iter().flat_map(|earlier| earlier.packages.iter().cloned().map(Want::Package));
    let undecided = before.iter().flat_map(|before| before.lapsed.iter().cloned());
    let mut lapsed: Vec<_> =
        entry.lapsed.iter().cloned().chain(packages).chain(undecided).filter(is_grantable).collect();
    let mut changes = before.as_ref().map(|before| before.changes.clone()).unwrap_or_default();
    changes.extend(earlier.iter().flat_map(|earlier| allow::changes(earlier, &record)));
    if !lapsed.is_empty() {
        show_lapse(name, &changes, &lapsed, out);
        if args.carry_over || (asks && out.confirm("Carry that over to the changed skill?")) {
            granted.append(&mut lapsed);
        } else if !granted.is_empty() {
            (record.lapsed, record.changes) = (lapsed.clone(), changes.clone());
            out.print(Stream::Err, PLAIN, "", "That is not carried over without --carry-over.");
        }
    }
    let refused = Refused::read(&place).filter(|refused| refused.digest == record.digest);
    let mut offered = refused.as_ref().map(|refused| refused.wants.clone()).unwrap_or_default();
    if granted.is_empty() {
        offered.extend(foreseen(&runtime, &skill, refused.is_none()));
    }
    offered.retain(|want| !entry.has(want));
    if !args.plain_secrets {
        entry.bind_secrets(&mut offered, &subject);
    }
    let mut left = Vec::new();
    for want in offered.into_iter().filter(is_grantable) {
        let is_installed = matches!(&want, Want::Package(package) if record.packages.contains(package));
        if is_installed || granted.iter().any(|own| own.flag() == want.flag()) || left.contains(&want) {
            continue;
        }
        if asks && out.confirm(&format!("May `{name}` {want}?")) {
            granted.push(want)
        } else {
            left.push(want)
        }
    }

    if !granted.is_empty() {
        granted.iter().for_each(|want| entry.add(want));
        let policy = entry.policy().map_err(Error::Policy)?;
        install_packages(
            &runtime,
            (name, &subject.skill.folder.canonical),
            &granted,
            &mut record,
            &args.index_host,
        )?;
        let unwritable = |error: io::Error| {
            Error::Store(Problem::new(
                "policy.unwritable",
                format!("cannot save the grant: {error}"),
                "make the folder writable",
            ))
        };
        record
            .write(&place)
            .and_then(|()| files::replace(&entry.user.file, policy.as_bytes()))
            .map_err(unwritable)?;
        let replaced = before.and_then(|before| before.environment?.folder());
        let in_use = record.environment.as_ref().and_then(|environment| environment.folder());
        // What stays of these two only takes space, or is offered again.
        let _ = replaced.filter(|folder| Some(folder) != in_use.as_ref()).map(std::fs::remove_dir_all);
        let _ = refused.map(|mut refused| {
            refused.wants.retain(|want| left.iter().any(|own| own.flag() == want.flag()));
            refused.write()
        });
    }
    report(
        &Report {
            name,
            place: &place,
            file: &entry.user.file,
            granted: &granted,
            left: &left,
            lapsed: &lapsed,
            changes: &changes,
        },
        out,
    )
}

/// What a run is going to lack, as far as that can be told without one.
fn foreseen(runtime: &Runtime, skill: &str, has_not_run: bool) -> Vec<Want> {
    let script =
        runtime.info(skill).ok().and_then(|info| info.scripts.into_iter().next()).filter(|_| has_not_run);
    let denial = script.and_then(|script| runtime.explain(skill, Action::RunScript, &script).ok());
    let mut wants = denial.map(|denial| runtime.wants_of(skill, &denial)).unwrap_or_default();
    let workspace = std::env::current_dir().ok().filter(|_| !wants.is_empty()).map(Want::Write);
    wants.extend(runtime.request().missing_packages(skill).into_iter().chain(workspace));
    wants
}

fn install_packages(
    runtime: &Runtime,
    skill: (&str, &Path),
    granted: &[Want],
    record: &mut Allowed,
    index_hosts: &[String],
) -> Result<(), Error> {
    let packages =
        granted.iter().filter_map(|want| if let Want::Package(name) = want { Some(name) } else { None });
    let new: Vec<_> = packages.filter(|name| !record.packages.contains(name)).cloned().collect();
    if !new.is_empty() {
        record.packages.extend(new);
        let installed = skillbridge_install::install_packages(
            &mut runtime.request(),
            skill,
            &record.packages,
            index_hosts,
        );
        record.environment = Some(installed?);
    }
    Ok(())
}

fn show_lapse(name: &str, changes: &[String], lapsed: &[Want], out: &mut Output) {
    out.print(Stream::Err, WARNING, "changed", format_args!(": `{name}` is not the skill that you allowed"));
    for change in changes.iter().take(MAX_SHOWN_CHANGES) {
        out.print(Stream::Err, PLAIN, "", format_args!("  {change}"));
    }
    if let Some(more) = changes.len().checked_sub(MAX_SHOWN_CHANGES).filter(|more| *more > 0) {
        out.print(Stream::Err, PLAIN, "", format_args!("  and {more} more, which --json lists"));
    }
    out.print(Stream::Err, PLAIN, "", "Its earlier version could:");
    lapsed.iter().for_each(|want| out.print(Stream::Err, PLAIN, "", format_args!("  {want}")));
}

struct Report<'a> {
    name: &'a str,
    place: &'a Path,
    file: &'a Path,
    granted: &'a [Want],
    left: &'a [Want],
    lapsed: &'a [Want],
    changes: &'a [String],
}

fn report(
    &Report { name, place, file, granted, left, lapsed, changes }: &Report,
    out: &mut Output,
) -> Outcome {
    let is_done = !granted.is_empty() || (left.is_empty() && lapsed.is_empty());
    if out.is_json() {
        out.json(&json!({
            "ok": is_done, "skill": name, "policy": file.to_string_lossy(),
            "granted": granted, "refused": left, "lapsed": lapsed, "changes": changes,
        }));
        return Ok(if is_done { SUCCESS } else { FAILURE });
    }
    granted
        .iter()
        .for_each(|want| out.print(Stream::Out, GOOD, "allowed", format_args!(": `{name}` may {want}")));
    if !granted.is_empty() {
        out.line(format_args!("This is in {}, and holds until the skill changes.", file.display()));
    }
    left.iter().for_each(|want| out.print(Stream::Out, WARNING, "not allowed", format_args!(": to {want}")));
    if !is_done {
        let carry_over = if lapsed.is_empty() { "" } else { " --carry-over" };
        out.print(
            Stream::Out,
            BOLD,
            "to allow",
            format_args!(": {}{carry_over}", command(place, name, left)),
        );
    } else if granted.is_empty() {
        out.line(format_args!("`{name}` lacks nothing that `allow` can supply."));
    }
    Ok(if is_done { SUCCESS } else { FAILURE })
}
