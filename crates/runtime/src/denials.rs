//! Puts what the sandbox and the proxy refused into words, each with what would allow it.

use std::path::{Path, PathBuf};

use skillbridge_base::sandbox::{Access, Guarded, Refusal, Sighting};
use skillbridge_base::words::shell_word;
use skillbridge_gate::RunLayout;
use skillbridge_policy::{Action, Decision, Endpoint, risk_of};

use crate::result::Denial;

const MAX_DENIALS: usize = 100;
const USE_THE_PROXY: &str =
    "the only way out is the proxy in HTTP_PROXY and HTTPS_PROXY, which this program did not use";

/// Where libraries look for settings and facts that they can do without.
const OF_THE_SYSTEM: &[&str] = &["/etc", "/usr", "/var/lib", "/var/cache", "/run", "/sys", "/dev"];
/// What they look for in the folders where they were built.
const OPTIONAL_NAMES: &[&str] = &["openssl.cnf", "fipsmodule.cnf"];
/// The desktop's services, which a program without a window tries all the same.
const OPTIONAL_SOCKETS: &[&str] = &["dbus", "bus", ".X11-unix", "cups", "avahi-daemon", "pulse"];

/// Whether a run that succeeded can be taken to have only probed for this.
pub(crate) fn is_routine(refusal: &Refusal, layout: &RunLayout) -> bool {
    let mut on_path = layout.profile.env.get("PATH").into_iter().flat_map(std::env::split_paths);
    let is_one_of = |names: &[&str], path: &Path| names.iter().any(|name| path.ends_with(name));
    match refusal {
        Refusal::Read(path) if path.starts_with("/proc") => !is_one_of(&["environ", "mem"], path),
        Refusal::Read(path) if on_path.any(|folder| folder == *path) => true,
        Refusal::Read(path) => {
            (OF_THE_SYSTEM.iter().any(|top| path.starts_with(top)) || is_one_of(OPTIONAL_NAMES, path))
                && !skillbridge_scan::holds_secrets(&path.to_string_lossy())
                && !skillbridge_skill::is_sensitive(&path.to_string_lossy())
        }
        // Programs that are installed for everyone try to refresh their shared caches.
        Refusal::Write(path) => {
            ["/var/cache", "/var/spool"].iter().any(|top| path.starts_with(top))
                && path.parent().is_some_and(skillbridge_base::sandbox::is_public_path)
        }
        Refusal::UnixSocket(Some(path)) => path.ancestors().any(|above| is_one_of(OPTIONAL_SOCKETS, above)),
        // Libraries try UDP to learn the machine's own name or address.
        Refusal::Datagram => true,
        _ => false,
    }
}

pub(crate) fn explain(refusals: &[Refusal], connections: &[Decision], layout: &RunLayout) -> Vec<Denial> {
    let confinement = &layout.confinement;
    let denial =
        |kind, target: &str, hint: &str| Some(Denial { kind, target: target.into(), hint: hint.into() });
    // A flood of other refusals must not push out an attempt on a protected name.
    let (guarded, others): (Vec<_>, Vec<_>) =
        refusals.iter().partition(|refusal| matches!(refusal, Refusal::Guarded(..)));
    let is_flood = refusals.len() + connections.len() > MAX_DENIALS;
    let refusals = if is_flood { [guarded, others].concat() } else { refusals.iter().collect() };
    let by_kernel = refusals.into_iter().filter_map(|refusal| match refusal {
        Refusal::Guarded(path, why) => {
            let kind = if *why == Guarded::SecretRead { "read" } else { "write" };
            denial(kind, &path.to_string_lossy(), &hint_from(&layout.denial_of(path, why)))
        }
        Refusal::Unrecorded(path, cause) => denial(
            "write",
            &path.to_string_lossy(),
            &format!(
                "its old state could not be saved for `undo`: {cause}; free some space, or set XDG_STATE_HOME"
            ),
        ),
        Refusal::Read(path) => Some(about_path(path, false, layout)),
        Refusal::Write(path) => Some(about_path(path, true, layout)),
        Refusal::Connect(address) => {
            let endpoint = Endpoint { host: address.ip().to_string(), port: address.port() };
            let hint = match confinement.connect(&endpoint, &|_| Ok(Vec::new())).outcome {
                Ok(_) => format!("the host is allowed, but {USE_THE_PROXY}"),
                Err(denial) => {
                    format!("{}. The program must also use the proxy in HTTP_PROXY", hint_from(&denial))
                }
            };
            denial("host", &endpoint.to_string(), &hint)
        }
        Refusal::Datagram => denial(
            "socket",
            "udp",
            &format!("a script can neither look up names nor send UDP: {USE_THE_PROXY}"),
        ),
        Refusal::UnixSocket(Some(path)) => {
            denial("socket", &path.to_string_lossy(), "no grant opens a Unix socket outside the run's private folders")
        }
        Refusal::UnixSocket(None) => {
            denial("socket", "unix", "Unix sockets need Landlock ABI 9; see docs/concepts/sandbox.md")
        }
        Refusal::Listen => denial(
            "socket",
            "listen",
            "in the `landlock` tier a server can listen only on loopback, and only if the kernel has TCP_MD5SIG to keep it private",
        ),
        Refusal::Redirected(path) => denial(
            "read",
            &path.to_string_lossy(),
            "the `landlock` tier cannot start or enter this private path by that name; use $TMPDIR or $HOME, or a path relative to the skill's folder",
        ),
        _ => None,
    });
    let by_proxy = connections.iter().filter(|decision| !decision.allowed).filter_map(|decision| {
        let kind = if decision.action == Action::HttpRequest { "request" } else { "host" };
        denial(kind, &decision.target, &hint_from(decision))
    });
    let mut denials: Vec<Denial> = Vec::new();
    for denial in by_kernel.chain(by_proxy) {
        if denials.len() < MAX_DENIALS
            && !denials.iter().any(|known| (known.kind, &known.target) == (denial.kind, &denial.target))
        {
            denials.push(denial);
        }
    }
    denials
}

/// Whether an observed script went beyond its scratch folder and what it was given to read.
pub(crate) fn is_beyond_grants(sighting: &Sighting, layout: &RunLayout) -> bool {
    let is_own = |path: &Path| path.starts_with(&layout.scratch) || path.starts_with("/dev/shm");
    match sighting {
        Sighting::Read(path) => !is_own(path) && layout.profile.access(path) != Access::Read,
        Sighting::Write(path) => !is_own(path),
        _ => true,
    }
}

fn hint_from(denial: &Decision) -> String {
    let remedy = denial.remedy.as_deref().unwrap_or_default();
    denial.origin.as_ref().map_or(remedy.into(), |origin| {
        format!("{} (`{}`, {} {origin}); {remedy}", denial.reason, denial.policy, origin.preposition())
    })
}

pub(crate) fn about_path(path: &Path, is_write: bool, layout: &RunLayout) -> Denial {
    let RunLayout { notes, confinement, .. } = layout;
    let in_skill = notes
        .skill
        .as_ref()
        .and_then(|(real, copy)| Some(real.join(path.strip_prefix(copy).or(path.strip_prefix(real)).ok()?)));
    let path = in_skill.as_deref().unwrap_or(path);
    let kind = if is_write { "write" } else { "read" };
    let hint = if let Some(forbid) = notes.forbid_above(path) {
        hint_from(forbid)
    } else if in_skill.is_some()
        && is_write
        && layout.profile.private.as_ref().is_some_and(|own| own.copy.is_some())
    {
        "a skill's own code and instructions cannot be changed; a script can add other files there".into()
    } else if in_skill.is_some() && is_write {
        "a script's own skill is read-only; it can write in the folder of --workspace DIR, and starts there"
            .into()
    } else if notes.withheld.iter().any(|withheld| withheld == path) {
        "a sensitive name, or a `forbid`, keeps this file of the skill from its scripts".into()
    } else if path.starts_with("/proc") {
        "the `landlock` tier shares the host's /proc, and no grant opens this part of it; `namespaces` has its own".into()
    } else if let Some(hint) = confinement.beyond_ceiling(path, is_write) {
        hint
    } else {
        how_to_grant(path, is_write, layout)
    };
    Denial { kind, target: path.to_string_lossy().into(), hint }
}

/// The path whose grant would lift a refusal, if one would.
pub(crate) fn grantable(path: &Path, is_write: bool, layout: &RunLayout) -> Option<PathBuf> {
    let is_own =
        layout.notes.skill.iter().any(|(real, copy)| path.starts_with(real) || path.starts_with(copy));
    if is_own || layout.notes.forbid_above(path).is_some() || risk_of(path, is_write).is_some() {
        return None;
    }
    path.ancestors().find(|above| above.exists())?.canonicalize().ok()
}

fn how_to_grant(path: &Path, is_write: bool, layout: &RunLayout) -> String {
    if let Some(risk) = risk_of(path, is_write) {
        return risk.into();
    }
    // A grant must exist, so a new file needs its folder, unless that is too much.
    let existing = path.ancestors().find(|above| above.exists()).unwrap_or(path);
    let (grant, first) = match risk_of(existing, is_write) {
        None => (existing.to_string_lossy(), ""),
        Some(_) => (path.to_string_lossy(), "its folder is too wide to grant; create it first, then "),
    };
    let (kind, word) = (if is_write { "write" } else { "read" }, shell_word(&grant));
    match (layout.confinement.worker(), &layout.notes.skill) {
        (Some(worker), _) => format!("if that is meant, {first}add {word} to `workers.{worker}.{kind}`"),
        (None, None) => format!("{first}pass --allow-{kind} {word}"),
        (None, Some(_)) => format!(
            "{first}pass --allow-{kind} {word}, or add `{kind}: [{}]` to the skill's entry under `skills`",
            serde_json::Value::from(&*grant)
        ),
    }
}
