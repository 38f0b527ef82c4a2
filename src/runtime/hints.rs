//! Names the limit that a script ran into, or what it lacks, wherever that can be told.

use skillbridge_sandbox::{Access, Exit, Profile, Refusal, Tier};

use super::workspace::MAX_ENTRIES;
use super::{Hint, egress};
use crate::base::words::excerpt;

const SIGXFSZ: i32 = 25;
/// Only the end of the error output is read, where the last failure is.
pub(super) const TAIL_BYTES: usize = 8 << 10;

/// The kernel refuses memory without telling anyone but the program, so its words must do.
const OUT_OF_MEMORY: &[&str] = &[
    "memoryerror",
    "cannot allocate",
    "out of memory",
    "bad_alloc",
    "memory exhausted",
    "allocation failed",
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
    "For an installed skill, `skillbridge install --skill NAME --deps` does that in the sandbox";

pub(super) struct Evidence<'a> {
    pub(super) profile: &'a Profile,
    pub(super) exit: Exit,
    pub(super) stderr: &'a [u8],
    pub(super) refusals: &'a [Refusal],
    pub(super) unset: &'a [String],
    pub(super) truncated: bool,
    pub(super) too_many_connections: bool,
    pub(super) surveyed_all: bool,
}

pub(super) fn from(evidence: &Evidence) -> Vec<Hint> {
    let Evidence { profile, exit, stderr, refusals, .. } = *evidence;
    let (limits, failed) = (profile.limits, exit != Exit::Code(0));
    let stderr = String::from_utf8_lossy(
        stderr.get(stderr.len().saturating_sub(TAIL_BYTES)..).filter(|_| failed).unwrap_or_default(),
    );
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| stderr.to_lowercase().contains(phrase));
    let memory = refusals.contains(&Refusal::Memory) || says(OUT_OF_MEMORY);
    let file_size =
        [Exit::Signal(SIGXFSZ), Exit::Code(128 + SIGXFSZ)].contains(&exit) || says(FILE_TOO_LARGE);

    let raise = |key: &str, what: String| {
        ("limit", format!("scripts.{key}"), format!("{what}; raise `scripts.{key}`"))
    };
    let hints = [
        (exit == Exit::TimedOut, raise("timeoutMs", format!("the script was killed after {} ms (--timeout-ms overrides this)", limits.timeout.as_millis()))),
        (evidence.truncated, raise("maxOutputBytes", format!("the script's output was cut at {} bytes", limits.output_bytes))),
        (memory, raise("memoryMb", format!("a process may use {} MiB of memory", limits.memory_bytes >> 20))),
        (file_size, raise("maxFileMb", format!("a file may grow to {} MiB", limits.file_bytes >> 20))),
        (refusals.contains(&Refusal::Processes), raise("maxProcesses", format!("a run may have {} processes at one time", limits.processes))),
        (evidence.too_many_connections, ("limit", "connections".into(), format!("a run may make {} connections, {} at one time", egress::MAX_CONNECTIONS, egress::MAX_OPEN))),
        (
            !evidence.surveyed_all,
            ("unobserved", "workspace".into(), format!("protected names were not looked for in unreadable folders, nor past {MAX_ENTRIES} entries; grant a narrower folder")),
        ),
        (
            failed && profile.tier == Tier::Wasi,
            ("unobserved", "denials".into(), "the `wasi` tier cannot tell what a module was refused; it has only the granted folders, and no network".into()),
        ),
    ];
    let hints = hints.into_iter().filter_map(|(applies, hint)| applies.then_some(hint));
    let missing = missing(&stderr, profile).map(|(name, hint)| ("missing", name, hint));
    let misplaced = misplaced(&stderr, profile).map(|(name, hint)| ("missing", name, hint));
    let unset = evidence.unset.iter().filter(|_| failed).map(|name| {
        (
            "unset",
            name.clone(),
            format!("{name} is granted, but not set; if it is needed, set it where skillbridge starts"),
        )
    });
    hints
        .chain(missing)
        .chain(misplaced)
        .chain(unset)
        .map(|(kind, target, hint)| Hint { kind, target, hint })
        .collect()
}

/// A relative path among the arguments that the script complains of, and that is not where it started.
/// It asks nothing of the caller's own folder, which a model must not be able to probe.
fn misplaced(stderr: &str, profile: &Profile) -> Option<(String, String)> {
    let has_workspace = profile.access(&profile.cwd) == Access::Write
        && profile.env.get("TMPDIR").is_none_or(|scratch| !profile.cwd.starts_with(scratch));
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

/// The name comes from the script's own output, so it must look like a name and nothing else.
fn missing(stderr: &str, profile: &Profile) -> Option<(String, String)> {
    let is_name = |name: &&str| {
        (1..=100).contains(&name.len())
            && !name.starts_with(['-', '.', '/'])
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"@/._-".contains(&byte))
    };
    let quoted = |start: &str| stderr.rsplit_once(start)?.1.split('\'').next().filter(is_name);
    if let Some(module) = quoted("No module named '").and_then(|module| module.split('.').next()) {
        let package =
            PYTHON_PACKAGES.iter().find(|(known, _)| *known == module).map_or(module, |(_, package)| package);
        let place = profile
            .env
            .get("VIRTUAL_ENV")
            .map_or("a virtual environment, and activate that".into(), |folder| folder.display().to_string());
        return Some((
            module.into(),
            format!(
                "Python lacks this module; if the skill's documentation lists it, `pip install {package}` in {place}. {WITH_DEPS}"
            ),
        ));
    }
    if let Some(module) = quoted("Cannot find module '").or_else(|| quoted("Cannot find package '")) {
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
            "install `{command}` among the system's programs; of your own, a script gets only Python's and Node's"
        ),
    ))
}
