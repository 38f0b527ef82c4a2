//! What must hold for any input. The targets in `fuzz/` call these, and so does a test, on their seeds.
//! Each panics if an invariant breaks, and gives an error only if it cannot set itself up.

use std::path::Path;
use std::{fs, io};

use crate::base::digest::Digest;
use crate::{Action, Runtime, audit, hook, install, policy, proxy, runtime, scan, skill};

type Check = fn(&[u8]) -> io::Result<()>;

const CANARY: &str = "canary-7f3a-not-a-secret";
const CHECKS: [(&str, Check); 10] = [
    ("archive", install::fuzz::archive),
    ("audit", audit::fuzz::log),
    ("calls", proxy::fuzz::calls),
    ("egress", runtime::fuzz::request),
    ("frontmatter", skill::fuzz::frontmatter),
    ("hook", hook::fuzz::input),
    ("path", path),
    ("policy", policy),
    ("scanner", scan::fuzz::file),
    ("sse", proxy::fuzz::events),
];

/// Runs the check of that name.
pub fn check(name: &str, input: &[u8]) {
    let outcome = CHECKS.iter().find(|(own, _)| *own == name).map(|(_, check)| check(input));
    assert!(matches!(outcome, Some(Ok(()))), "{name} could not run: {outcome:?}");
}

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
        crate::base::files::link(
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
fn path(input: &[u8]) -> io::Result<()> {
    thread_local! {
        static WORLD: Option<(Runtime, tempfile::TempDir)> = project().ok().and_then(|top| Some((open(top.path()).ok()?, top)));
    }
    let text = String::from_utf8_lossy(input);
    let parsed = skill::SkillPath::parse(&text);
    if let Ok(path) = &parsed {
        assert!(crate::base::files::is_beneath(path.as_path()), "{path}");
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
fn policy(input: &[u8]) -> io::Result<()> {
    let is_well_formed = policy::fuzz::is_well_formed(input);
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
    /// Among the seeds is each input that once broke an invariant.
    #[test]
    fn every_seed_keeps_the_invariants() {
        for (name, _) in super::CHECKS {
            let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/seeds").join(name);
            let seeds: Vec<_> =
                std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
            assert!(!seeds.is_empty(), "{name}");
            for seed in seeds {
                eprintln!("{}", seed.display());
                super::check(name, &std::fs::read(seed).unwrap());
            }
        }
    }
}
