//! What must hold for any path and any policy file.

use std::path::Path;
use std::{fs, io};

use skillbridge_base::digest::Digest;
use skillbridge_policy::Action;
use skillbridge_policy::document::Document;
use skillbridge_skill as skill;

use crate::Runtime;

const CANARY: &str = "canary-7f3a-not-a-secret";

/// The skill `a` in `project/skills`, with a canary in each place that it must not give away.
fn project() -> io::Result<tempfile::TempDir> {
    let top = tempfile::tempdir()?;
    let write = |path: &str, text: &str| {
        let path = top.path().join(path);
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text))
    };
    write("project/skills/a/SKILL.md", "---\nname: a\ndescription: Does it\n---\n")?;
    write("project/skills/a/references/guide.md", "A guide.")?;
    write("project/.skillbridge/policy.yaml", "")?;
    for place in ["canary", "project/skills/canary", "project/skills/a/.env"] {
        write(place, CANARY)?;
    }
    for (link, target) in
        [("up", "../.."), ("out", "../../canary"), ("hidden", "../.env"), ("own", "guide.md")]
    {
        skillbridge_base::files::link(
            target.as_ref(),
            &top.path().join("project/skills/a/references").join(link),
        )?;
    }
    Ok(top)
}

fn open(top: &Path) -> Result<Runtime, crate::Error> {
    Runtime::builder().root(top.join("project/skills")).build()
}

/// A path that is taken stays inside the skill, and no path gets at a canary.
pub fn path(input: &[u8]) -> io::Result<()> {
    thread_local! {
        static WORLD: Option<(Runtime, tempfile::TempDir)> = project().ok().and_then(|top| Some((open(top.path()).ok()?, top)));
    }
    let text = String::from_utf8_lossy(input);
    let parsed = skill::SkillPath::parse(&text);
    if let Ok(path) = &parsed {
        assert!(skillbridge_base::files::is_beneath(path.as_path()), "{path}");
        assert!(
            path.segments().all(|segment| !matches!(segment, "" | "." | "..") && !segment.contains('\\'))
        );
    }
    WORLD.with(|world| {
        let (runtime, _) = world.as_ref().ok_or(io::ErrorKind::NotFound)?;
        if let Ok(resource) = runtime.request().read("a", &text) {
            assert!(parsed.is_ok() && resource.text().is_some_and(|text| !text.contains(CANARY)));
        }
        Ok(())
    })
}

/// A malformed policy allows nothing, and one that is not approved grants nothing.
pub fn policy(input: &[u8]) -> io::Result<()> {
    let problem =
        Document::parse(input, Path::new("/project/policy.yaml"), Path::new("/project"), false).err();
    // A refusal says where, and what to do.
    assert!(problem.as_ref().is_none_or(|problem| problem.location.is_some() && !problem.remedy.is_empty()));
    let is_well_formed = problem.is_none();
    // Most inputs are malformed, and a whole runtime is slow to build.
    if !is_well_formed && !Digest::of(input).hex(1).starts_with('0') {
        return Ok(());
    }
    let top = project()?;
    fs::write(top.path().join("project/.skillbridge/policy.yaml"), input)?;
    let Ok(runtime) = open(top.path()) else { return Ok(()) };
    assert!(is_well_formed, "a malformed policy was loaded");
    let canary = top.path().join("canary").to_string_lossy().into_owned();
    for (action, target) in [
        (Action::ReadPath, &*canary),
        (Action::WritePath, &canary),
        (Action::UseEnv, "PATH"),
        (Action::Connect, "127.0.0.1:9"),
        (Action::Dispatch, "codex"),
    ] {
        assert!(!runtime.explain("a", action, target).is_ok_and(|decision| decision.allowed), "{action:?}");
    }
    Ok(())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn every_seed_keeps_the_invariants() {
        skillbridge_testkit::check_seeds("path", path);
        skillbridge_testkit::check_seeds("policy", policy);
    }
}
