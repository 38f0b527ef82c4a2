//! `repo override` and `repo profile`.

use serde_json::json;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::{excerpt, fold};
use skillbridge_repo::{Command, Override, Question, Repository};
use skillbridge_runtime::Error;

use super::args::{Override as Change, Profile};
use super::opened::Opened;
use super::{print, verify};
use crate::cli::args::Global;
use crate::cli::exit::{Outcome, SUCCESS, success_if};
use crate::cli::output::Output;

pub(super) fn overrides(change: &Change, opened: &Opened, global: &Global, out: &mut Output) -> Outcome {
    let repository = &opened.repository;
    let none = || {
        Error::NotFound(Problem::new(
            "repo.override_not_found", "there is no such override", "see `skillbridge repo override list`",
        ))
    };
    let find = |question: Question| {
        repository.overrides()?.into_iter().find(|one| one.answers(question)).ok_or_else(none)
    };
    let (shown, verb) = match change {
        Change::List => (repository.overrides()?, None),
        Change::Show(asked) => (vec![find(opened.question(asked)?)?], None),
        Change::Verify(args) => {
            return find(opened.question(&args.asked)?)
                .and_then(|_| verify::verify(args, opened, global, out));
        }
        Change::Remove(asked) => {
            (vec![repository.set_override(opened.question(asked)?, None)?.ok_or_else(none)?], Some("Removed"))
        }
        Change::Set { asked, cwd, command } => {
            let question = opened.question(asked)?;
            repository.set_override(
                question,
                Some((Command::of(command), cwd.as_ref().unwrap_or(&question.component.path))),
            )?;
            (vec![find(question)?], Some("Set"))
        }
    };
    if out.is_json() {
        opened.json(true, &json!({ "overrides": shown }), out);
        return Ok(SUCCESS);
    }
    for Override { capability, component, environment, working_directory, command } in &shown {
        out.line(format_args!(
            "{capability}/{component}/{environment}  {} @ {working_directory}",
            json!(command.words())
        ));
    }
    if let Some(verb) = verb {
        out.line(format_args!("{verb}. Run `skillbridge repo refresh` to bring the lock up to date."));
    } else if shown.is_empty() {
        out.line("There are no overrides.");
    }
    Ok(SUCCESS)
}

pub(super) fn profiles(command: &Profile, opened: &Opened, out: &mut Output) -> Outcome {
    let repository = &opened.repository;
    let known = |name: Option<&str>| {
        let mut known = Repository::built_in_profiles(name);
        let enabled = repository
            .profiles()?
            .into_iter()
            .filter(|(skill, _)| name.is_none_or(|name| fold(name) == *skill) || known.contains_key(skill));
        known.extend(enabled.collect::<Vec<_>>());
        Ok::<_, Error>(known)
    };
    let shown = match command {
        Profile::List => known(None)?,
        Profile::Show { name } => {
            Some(known(Some(name))?).filter(|found| !found.is_empty()).ok_or_else(|| {
                Error::NotFound(Problem::new(
                    "repo.profile_not_found",
                    format!("there is no profile `{}`", excerpt(name)),
                    "see `skillbridge repo profile list`",
                ))
            })?
        }
        Profile::Enable { name, needs, environment, skills } => repository.enable_profiles(
            name,
            (!needs.is_empty()).then_some((needs, *environment)),
            &skills.skill_dir,
        )?,
        Profile::Disable { name } => repository.disable_profiles(name)?,
        Profile::Validate(skills) => {
            let drift = repository.compare_profiles(Some(&skills.skill_dir))?;
            if out.is_json() {
                opened.json(drift.is_empty(), &json!({ "drift": drift }), out);
            } else {
                print::drift("STALE", &drift, out);
                let all = repository.profiles()?.len();
                out.line(format_args!("{} of {all} profiles are valid.", all - drift.len()));
            }
            return Ok(success_if(drift.is_empty()));
        }
    };
    let enabled = repository.profiles()?;
    if out.is_json() {
        let rows = shown.iter().map(|(skill, profile)| json!({ "skill": skill, "enabled": enabled.contains_key(skill), "capabilities": profile.capabilities, "environment": profile.environment }));
        opened.json(true, &json!({ "profiles": rows.collect::<Vec<_>>() }), out);
    } else {
        for (skill, profile) in &shown {
            let needs: Vec<_> = profile.capabilities.iter().map(ToString::to_string).collect();
            out.line(format_args!(
                "{:8}  {skill}: {} ({})",
                if enabled.contains_key(skill) { "enabled" } else { "disabled" },
                needs.join(", "),
                profile.environment
            ));
        }
    }
    Ok(SUCCESS)
}
