//! Names the limit that a script ran into, or what it lacks, wherever that can be told.

use skillbridge_base::sandbox::{Access, Exit, Profile, Refusal};
use skillbridge_base::words::excerpt;
use skillbridge_gate::{
    Fault, Finished, MAX_HOURLY_USES, MAX_OPEN_CONNECTIONS, RunningJob, STDERR_TAIL_BYTES,
};
use skillbridge_policy::{Decision, Subject};

use crate::result::Hint;

const SIGXFSZ: i32 = 25;

/// Only the program learns that the kernel refused it memory, so this is told from its error output.
const OUT_OF_MEMORY: &[&str] = &[
    "memoryerror", "cannot allocate", "out of memory", "bad_alloc", "memory exhausted", "allocation failed",
    "memory allocation of",
];
const FILE_TOO_LARGE: &[&str] = &["file too large", "efbig", "file size limit exceeded"];

/// Python modules whose package has another name.
const PYTHON_PACKAGES: &[(&str, &str)] = &[
    ("PIL", "pillow"),
    ("bs4", "beautifulsoup4"),
    ("cv2", "opencv-python"),
    ("dateutil", "python-dateutil"),
    ("docx", "python-docx"),
    ("dotenv", "python-dotenv"),
    ("fitz", "pymupdf"),
    ("pptx", "python-pptx"),
    ("skimage", "scikit-image"),
    ("sklearn", "scikit-learn"),
    ("yaml", "pyyaml"),
];

const WITH_DEPS: &str =
    "If the skill declares it, `skillbridge install --skill NAME --deps` does that in the sandbox";

/// The end of a failed run's error output.
pub(crate) fn error_tail(finished: &Finished) -> std::borrow::Cow<'_, str> {
    let stderr = finished.streamed_stderr.as_ref().unwrap_or(&finished.stderr);
    let tail = stderr.get(stderr.len().saturating_sub(STDERR_TAIL_BYTES)..);
    String::from_utf8_lossy(tail.filter(|_| finished.exit != Exit::Code(0)).unwrap_or_default())
}

pub(crate) fn explain(finished: &Finished, job: &RunningJob, subject: Option<Subject>) -> Vec<Hint> {
    let (profile, failed, stderr) =
        (&job.layout.profile, finished.exit != Exit::Code(0), error_tail(finished));
    let mut hints = limits_reached(finished, profile, &stderr);
    let mut add = |kind, target: &str, hint: String| hints.push(Hint { kind, target: target.into(), hint });
    let traffic = &finished.traffic;
    if traffic.overflowed {
        let hint = format!(
            "a run may have {MAX_OPEN_CONNECTIONS} connections at one time, and make {MAX_HOURLY_USES} connections and requests an hour"
        );
        add("limit", "connections", hint);
    }
    // A script that succeeded may only have asked whether a server is up.
    for (host, fault) in
        traffic.faults.iter().filter(|(_, fault)| failed || !matches!(fault, Fault::Unreachable(_)))
    {
        add("network", host, fault.to_string());
    }
    let has_tried = traffic.faults.is_empty() && traffic.decisions.iter().any(|decision| decision.allowed);
    for name in traffic.unused_secrets.iter().filter(|_| failed && has_tried) {
        let hint = format!(
            "the script had only a placeholder for {name}, and sent it to none of its hosts in a credential header. \
             A key that signs requests, or goes into a body, a path or a database's login, needs the plain form of `secrets`"
        );
        add("network", name, hint);
    }

    if failed && !profile.tier.features().reports_refusals {
        let hint = format!(
            "the `{}` tier cannot tell what a module was refused; it has only the granted folders, and no network",
            profile.tier.name()
        );
        add("unobserved", "denials", hint);
    }
    let module = missing_module(&stderr)
        .map(|module| (module.into(), about_module(module, finished, profile, subject)));
    for (name, hint) in module.or_else(|| missing(&stderr)).into_iter().chain(misplaced(&stderr, profile)) {
        add("missing", &name, hint);
    }
    for name in job.layout.unset_variables.iter().filter(|_| failed) {
        add(
            "unset",
            name,
            format!("{name} is granted, but not set; if it is needed, set it where skillbridge starts"),
        );
    }
    hints
}

/// The limits under the policy's `scripts` key that the run ran into.
fn limits_reached(
    Finished { exit, truncated, refusals, .. }: &Finished,
    profile: &Profile,
    stderr: &str,
) -> Vec<Hint> {
    let (limits, stderr, mut hints) = (profile.limits, stderr.to_lowercase(), Vec::new());
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| stderr.contains(phrase));
    let mut add = |key: &str, what: String| {
        hints.push(Hint {
            kind: "limit",
            target: format!("scripts.{key}"),
            hint: format!("{what}; raise `scripts.{key}`"),
        });
    };
    if *exit == Exit::TimedOut {
        let millis = limits.timeout.as_millis();
        add("timeoutMs", format!("the script was killed after {millis} ms (--timeout-ms overrides this)"));
    }
    if *truncated {
        add("maxOutputBytes", format!("the script's output was cut at {} bytes", limits.output_bytes));
    }
    if refusals.contains(&Refusal::Memory) || says(OUT_OF_MEMORY) {
        add(
            "memoryMb",
            format!(
                "all the processes of a run may use {} MiB of memory together",
                limits.memory_bytes >> 20
            ),
        );
    }
    if refusals.contains(&Refusal::Disk) {
        add("maxDiskMb", format!("a run may add {} MiB to all files together", limits.disk_bytes >> 20));
    }
    let was_signalled = [Exit::Signal(SIGXFSZ), Exit::Code(128 + SIGXFSZ)].contains(exit);
    if was_signalled || refusals.contains(&Refusal::FileSize) || says(FILE_TOO_LARGE) {
        add("maxFileMb", format!("a file may grow to {} MiB", limits.file_bytes >> 20));
    }
    if refusals.contains(&Refusal::Processes) {
        add("maxProcesses", format!("a run may have {} processes at one time", limits.processes));
    }
    hints
}

/// The grants that policy has for a run and that the run goes without: those of an entry whose digest no
/// longer fits, and those that a ceiling cancelled.
pub(crate) fn withheld(subject: Option<Subject>, decisions: &[Decision]) -> Vec<Hint> {
    let lapsed = subject.and_then(|subject| subject.skill_policy.lapsed.as_ref());
    let lapsed = lapsed.map(|problem| ("digest".into(), format!("{problem}; {}", problem.remedy)));
    let cancelled = decisions.iter().filter(|decision| !decision.allowed).map(|decision| {
        let (action, remedy) = (decision.action.name(), decision.remedy.as_deref().unwrap_or_default());
        (decision.target.clone(), format!("{action} was cancelled, as {}; {remedy}", decision.reason))
    });
    lapsed
        .into_iter()
        .chain(cancelled)
        .map(|(target, hint)| Hint { kind: "withheld", target, hint })
        .collect()
}

/// A relative path among the arguments that the script complains of, and that is not where it started.
/// It asks nothing of the caller's own folder, which a model must not be able to probe.
fn misplaced(stderr: &str, profile: &Profile) -> Option<(String, String)> {
    let has_workspace = profile.named_above(&profile.cwd, Access::Write).is_some();
    let complaints: Vec<_> =
        stderr.lines().filter(|line| line.to_lowercase().contains("no such file")).collect();
    let is_meant = |arg: &&str| {
        let is_named = |line: &&str| line.split([' ', '\'', '"', ':', '`']).any(|word| word == *arg);
        !arg.is_empty() && !arg.starts_with(['-', '/']) && complaints.iter().any(is_named)
    };
    let path =
        profile.args.iter().filter_map(|arg| arg.to_str()).rfind(is_meant).filter(|_| !has_workspace)?;
    let hint = "a relative path does not start at your working directory; pass --workspace DIR, or grant it and give its absolute path";
    Some((excerpt(path), hint.into()))
}

/// A name comes from the script's own output, so it must look like a name and nothing else.
fn is_name(name: &&str) -> bool {
    (1..=100).contains(&name.len())
        && !name.starts_with(['-', '.', '/'])
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"@/._-".contains(&byte))
}

fn quoted<'a>(stderr: &'a str, start: &str) -> Option<&'a str> {
    stderr.rsplit_once(start)?.1.split('\'').next().filter(is_name)
}

pub(crate) fn missing_module(stderr: &str) -> Option<&str> {
    quoted(stderr, "No module named '")?.split('.').next()
}

pub(crate) fn package_of(module: &str) -> &str {
    PYTHON_PACKAGES.iter().find(|(known, _)| *known == module).map_or(module, |(_, package)| package)
}

/// A registry has a stranger's package under almost any name, so it is sent only a name that the skill documents.
fn about_module(module: &str, finished: &Finished, profile: &Profile, subject: Option<Subject>) -> String {
    let holds_it = |path: &std::path::Path| {
        path.file_stem().is_some_and(|stem| stem == module)
            || path.join(module).exists()
            || path.join(format!("{module}.py")).exists()
    };
    let package = package_of(module);
    if finished.refusals.iter().any(|refusal| matches!(refusal, Refusal::Read(path) if holds_it(path))) {
        "this is a local module, in a folder that the script was refused".into()
    } else if subject.is_some_and(|subject| subject.inspection.notes.modules.contains(module)) {
        format!(
            "Python lacks this module; `skillbridge allow SKILL --package {package}` installs it for this skill alone"
        )
    } else if package != module {
        let place = profile.env.get("VIRTUAL_ENV").map(|folder| folder.display().to_string());
        let place = place.unwrap_or("a virtual environment, and activate that".into());
        format!("Python lacks this module; `pip install {package}` in {place}. {WITH_DEPS}")
    } else {
        format!(
            "Python lacks this module. If it is a file outside the skill, pass --allow-read for its folder. If the skill's author names a package for it, `skillbridge allow SKILL --package PACKAGE` installs that. {WITH_DEPS}"
        )
    }
}

fn missing(stderr: &str) -> Option<(String, String)> {
    if let Some(module) =
        quoted(stderr, "Cannot find module '").or_else(|| quoted(stderr, "Cannot find package '"))
    {
        let package =
            module.split('/').take(if module.starts_with('@') { 2 } else { 1 }).collect::<Vec<_>>().join("/");
        let hint = format!(
            "Node lacks this package; if the skill's documentation lists it, `npm install {package}` in the skill's folder. {WITH_DEPS}"
        );
        return Some((package, hint));
    }
    if stderr.contains("bad option: --experimental-strip-types") {
        return Some((
            "typescript".into(),
            "this Node cannot run TypeScript; install bun, tsx, or Node 22.6 or later".into(),
        ));
    }
    let command = stderr
        .lines()
        .rev()
        .find_map(|line| line.strip_suffix(": command not found").or(line.strip_suffix(": not found")));
    let command = command?.rsplit(": ").next().filter(is_name)?;
    Some((
        command.into(),
        format!(
            "install `{command}` among the system's programs; of your own, a script gets only Python's, Node's and uv"
        ),
    ))
}
