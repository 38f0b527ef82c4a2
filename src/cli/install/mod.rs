//! The commands that use a store.

mod args;

mod describe;

use std::io::{self, IsTerminal};
use std::path::Path;

use serde_json::{Map, Value, json};
use skillbridge_base::words::{count, one_line, shell_word};
use skillbridge_install::{
    InstallOptions, Installed, Package, Status, Store, StoreBuilder, Updated, location,
};
use skillbridge_runtime::Error;

pub(super) use self::args::{Find, Install, Named, Place, Preview, Tool, Update, Verify};
use super::args::Global;
use super::exit::{FAILURE, Outcome, SUCCESS, exit_code, success_if};
use super::output::{BAD, BOLD, GOOD, Output, Stream, error_members, members, with_ok};
use super::{run, sign};

fn open(builder: StoreBuilder, out: &mut Output) -> Result<Store, Error> {
    let store = builder.build()?;
    out.warn_all(&store.notices());
    Ok(store)
}

pub(super) fn find(args: &Find, global: &Global, out: &mut Output) -> Outcome {
    // The project's own store plays no part.
    let store = args.registries.apply(Store::builder().runtime(global.builder([])).folder(".")).build()?;
    let found = store.find(&args.query.join(" "))?;
    if out.is_json() {
        out.json(&json!({ "ok": true, "results": found.results, "failures": found.failures }));
        return Ok(SUCCESS);
    }
    let program = if out.is_skill { "skill" } else { "skillbridge" };
    for result in &found.results {
        let label = match &result.slug {
            Some(slug) if result.source == "skills-sh" => format!("[skills.sh] {slug}"),
            Some(slug) => format!("[ClawHub] {slug}"),
            None => format!("[GitHub] {}/{}", result.owner, result.repo),
        };
        out.print(Stream::Out, BOLD, &label, format_args!(" - {}", one_line(&result.description)));
        out.line(format_args!("  {program} install {}", shell_word(&result.install)));
    }
    if found.results.is_empty() {
        out.line("No skills found");
    }
    out.warn_all(&found.failures);
    Ok(SUCCESS)
}

pub(super) fn preview(args: &Preview, global: &Global, out: &mut Output) -> Outcome {
    let store = open(args.registries.apply(args.place.builder(global)), out)?;
    let preview = store.preview(&args.source, &args.choice.options())?;
    if out.is_json() {
        out.json(&json!({ "ok": true, "skills": preview.skills().collect::<Vec<_>>(), "errors": preview.errors() }));
        return Ok(SUCCESS);
    }
    out.warn_all(preview.warnings());
    for (number, package) in preview.skills().enumerate() {
        if number > 0 {
            out.line("");
        }
        describe::previewed(package, out);
    }
    for error in preview.errors().iter() {
        out.problem(Stream::Err, BAD, "error", error);
    }
    Ok(SUCCESS)
}

pub(super) fn install(args: &Install, global: &Global, out: &mut Output) -> Outcome {
    if let Some(folder) = &args.set_skills_dir {
        return set_skills_dir(folder, out);
    }
    let store = open(args.registries.apply(args.place.builder(global)), out)?;
    let mut options = args.dependencies.apply(args.choice.options());
    if let Some(trust) = args.trust {
        options = options.trust(trust);
    }
    let preview = match &args.source {
        Some(source) => store.preview_to_install(source, &options)?,
        None => store.preview_restore(&options)?,
    };
    let mut json = Map::new();
    if out.is_json() {
        json = members(
            &json!({ "skills": preview.skills().collect::<Vec<_>>(), "warnings": preview.warnings() }),
        );
    } else {
        preview.skills().for_each(|package| describe::candidate(package, out));
        out.warn_all(preview.warnings());
    }
    let refused =
        preview.skills().filter(|package| !package.decision.allowed).map(|package| package.name.clone());
    let refused: Vec<_> = refused.collect();
    let is_one_of_several = preview.skills().count() + preview.errors().len() > 1;
    let installed = match store.install_previewed(preview) {
        Ok(installed) => installed,
        Err(error) if out.is_json() => {
            out.error(&error, json);
            return Ok(if out.is_skill { FAILURE } else { exit_code(&error, false) });
        }
        Err(error) => {
            if is_one_of_several {
                let names = if refused.is_empty() {
                    String::new()
                } else {
                    format!("; refused: {}", refused.join(", "))
                };
                out.line(format_args!("None was installed{names}. --skill NAME takes only some."));
            }
            return Err(error);
        }
    };
    report_installed(args, &store, &installed, json, out);
    Ok(SUCCESS)
}

/// `json` has the members that describe the source.
fn report_installed(
    args: &Install,
    store: &Store,
    installed: &[Package],
    json: Map<String, Value>,
    out: &mut Output,
) {
    let mut all_notes = Vec::new();
    for (package, number) in installed.iter().zip(1..) {
        let notes = describe::notes(
            package,
            args.dependencies.deps,
            &args.place.flags(),
            !out.is_json() && number < installed.len(),
        );
        if !out.is_json() {
            out.print(Stream::Out, GOOD, "Installed", format_args!(" {}", package.name));
            describe::kept(package.kept.as_deref(), out);
            for note in notes.iter() {
                out.print(Stream::Out, BOLD, "  note", format_args!(": {note}"));
            }
        }
        all_notes.extend(notes.into_iter().map(|note| json!({ "skill": package.name, "note": note })));
    }
    if out.is_json() {
        let mut all =
            members(&json!({ "ok": true, "lock": store.lock_file().to_string_lossy(), "notes": all_notes }));
        all.extend(json);
        all.insert("skills".into(), json!(installed));
        out.json(&all);
    } else if installed.is_empty() {
        out.line("Every locked skill is in place");
    }
}

fn set_skills_dir(folder: &Path, out: &mut Output) -> Outcome {
    let saved = location::set_skills_dir(&out.base, folder).map_err(Error::Store)?;
    if out.is_json() {
        out.json(&json!({ "ok": true, "skillsDir": saved.to_string_lossy() }));
    } else {
        out.print(Stream::Out, GOOD, "Saved", format_args!(" {} in .skillrc", saved.display()));
    }
    Ok(SUCCESS)
}

pub(super) fn update(args: &Update, global: &Global, out: &mut Output) -> Outcome {
    let store = open(args.registries.apply(args.place.builder(global)), out)?;
    let options =
        args.names.iter().fold(args.dependencies.apply(InstallOptions::new()), InstallOptions::skill);
    let (can_ask, mut shown) = (!args.yes && !out.is_json() && io::stdin().is_terminal(), Vec::new());
    let all = store.update(&options, |update| {
        if can_ask {
            describe::update(update, out);
            shown.push(update.package.skill.path.clone());
        }
        args.yes || (can_ask && out.confirm("Update?"))
    })?;
    let ok = all.iter().all(|one| one.error.is_none());
    if out.is_json() {
        let mut json =
            members(&json!({ "ok": ok, "skills": all.iter().map(update_as_json).collect::<Vec<_>>() }));
        json.extend(all.iter().find_map(|one| one.error.as_ref()).map(error_members).unwrap_or_default());
        out.json(&json);
        return Ok(success_if(ok));
    }
    for Updated { name, update, error, .. } in &all {
        if let Some(update) = update
            && !shown.contains(&update.package.skill.path)
        {
            describe::update(update, out);
        }
        match (error, update) {
            (Some(error), _) => {
                out.print(Stream::Out, BAD, "Kept", format_args!(" {name} as it was"));
                out.error(error, Map::new());
            }
            (_, Some(update)) => {
                out.print(Stream::Out, GOOD, "Updated", format_args!(" {name}"));
                describe::kept(update.package.kept.as_deref(), out);
            }
            _ => out.line(format_args!("{name} has nothing new")),
        }
    }
    Ok(success_if(ok))
}

fn update_as_json(Updated { name, update, error, .. }: &Updated) -> Map<String, Value> {
    let status = match (error, update) {
        (Some(_), _) => "failed",
        (_, Some(_)) => "updated",
        _ => "current",
    };
    let mut json = members(&json!({ "name": name, "status": status }));
    json.extend(members(update));
    json.extend(error.iter().flat_map(error_members));
    json
}

pub(super) fn uninstall(args: &Named, global: &Global, out: &mut Output) -> Outcome {
    let removed = open(args.place.builder(global), out)?.remove(&args.name)?;
    if out.is_json() {
        let mut json = members(&json!({ "ok": true, "name": removed.name }));
        if let Some(copy) = removed.kept {
            json.insert("kept".into(), copy.to_string_lossy().into());
        }
        out.json(&json);
    } else {
        out.print(Stream::Out, GOOD, "Uninstalled", format_args!(" {}", removed.name));
        describe::kept(removed.kept.as_deref(), out);
    }
    Ok(SUCCESS)
}

pub(super) fn list(place: &Place, global: &Global, out: &mut Output) -> Outcome {
    let store = open(place.builder(global), out)?;
    let skills = store.list()?;
    if out.is_json() {
        out.json(&json!({ "ok": true, "store": store.folder().to_string_lossy(), "skills": skills }));
        return Ok(SUCCESS);
    }
    let folder = out.path(store.folder());
    let heading = if skills.is_empty() { "No skills installed" } else { "Installed skills" };
    out.print(Stream::Out, BOLD, heading, format_args!(" in {}", folder.display()));
    for Installed { name, description, status, .. } in &skills {
        let state = if *status == Status::Installed { String::new() } else { format!(" [{status}]") };
        out.line(format_args!("  {name} - {}{state}", one_line(description)));
    }
    Ok(SUCCESS)
}

pub(super) fn show(args: &Named, global: &Global, out: &mut Output) -> Outcome {
    let installed = open(args.place.builder(global), out)?.show(&args.name)?;
    if out.is_json() {
        let mut json = with_ok(installed.body.is_some(), &installed);
        if let (None, Some(problem)) = (&installed.body, &installed.problem) {
            json.extend(error_members(&Error::Store(problem.clone())));
        }
        out.json(&json);
    } else {
        describe::installed(&installed, out);
    }
    Ok(success_if(installed.body.is_some()))
}

pub(super) fn verify(place: &Place, global: &Global, out: &mut Output) -> Outcome {
    let skills = open(place.builder(global), out)?.verify()?;
    let drifted = skills.iter().filter(|skill| !skill.ok).count();
    // A skill that is as locked can still be revoked, or have a signature that fails.
    let has_drift = skills.iter().any(|skill| !skill.is_as_locked);
    let cause = skills.iter().filter(|skill| !skill.ok).find_map(|skill| skill.problem.as_ref());
    let code = cause.filter(|_| !has_drift).map_or("lock.drifted", |cause| cause.code);
    let verdict = format!(
        "{drifted} of {} {}",
        count(skills.len(), "skill"),
        if has_drift { "not as locked" } else { "failed" }
    );
    if out.is_json() {
        let mut json = members(&json!({ "ok": drifted == 0, "skills": skills }));
        if drifted > 0 {
            json.extend(members(&json!({ "error": verdict, "code": code })));
        }
        out.json(&json);
        return Ok(success_if(drifted == 0));
    }
    for skill in &skills {
        let (style, label) = if skill.ok {
            (GOOD, "ok")
        } else if skill.is_as_locked {
            (BAD, "failed")
        } else {
            (BAD, "drifted")
        };
        out.print(Stream::Out, style, label, format_args!(" {}", out.path(&skill.path).display()));
        skill.difference.files().for_each(|(kind, file)| out.line(format_args!("  {kind}: {file}")));
        sign::describe(skill.signature.as_ref(), out);
        if let Some(problem) = skill.problem.as_ref().filter(|own| !own.code.starts_with("signature.")) {
            out.line(format_args!("  {}; {}", problem.message, problem.remedy));
        }
    }
    match drifted {
        0 => out.line(format_args!("{} as locked", count(skills.len(), "skill"))),
        _ if !has_drift => out.line(verdict),
        _ => out.line(format_args!(
            "{verdict}; `skillbridge install{}` restores the locked files",
            place.flags()
        )),
    }
    Ok(success_if(drifted == 0))
}

pub(super) fn tool(args: &Tool, global: &Global, out: &mut Output) -> Outcome {
    let store = open(args.place.builder(global).runtime(args.grants.apply(global.builder([]))), out)?;
    let mut result = run::with_stdio(run::Input::UnlessTerminal, out, |streams| {
        store.stream_tool((&args.skill, &args.tool), &args.arguments, streams)
    })?;
    if out.is_skill && !out.is_json() && result.exit_code == Some(0) {
        result.stdout.push(b'\n');
    }
    run::report(Ok(result), Map::new(), members, out)
}
