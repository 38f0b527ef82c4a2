//! Puts what the sandbox and the proxy refused into words, each with what would allow it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use skillbridge_sandbox::{Profile, Refusal, Tier};

use super::Denial;
use crate::base::files::slashed;
use crate::base::places;
use crate::base::words::shell_word;
use crate::policy::{Confinement, Decision, Endpoint};
use crate::skill::is_sensitive;

const MAX_DENIALS: usize = 100;
const USE_THE_PROXY: &str = "the only way out is the proxy in HTTP_PROXY and HTTPS_PROXY, which this program did not use; \
                             Node uses it from 22.21 and 24.5 on";

/// What is known of a run, beyond its profile, that explains a refusal.
#[derive(Default)]
pub(super) struct Background {
    /// The skill's folder and its copy.
    pub(super) skill: Option<(PathBuf, PathBuf)>,
    /// The skill's files that the copy lacks.
    pub(super) withheld: Vec<PathBuf>,
    /// The paths that a `forbid` limits.
    pub(super) limited: BTreeMap<PathBuf, Decision>,
}

pub(super) fn explain(
    refusals: &[Refusal],
    connections: &[Decision],
    profile: &Profile,
    background: &Background,
    confinement: &Confinement,
) -> Vec<Denial> {
    let denial =
        |kind, target: &str, hint: &str| Some(Denial { kind, target: target.into(), hint: hint.into() });
    let by_kernel = refusals.iter().filter_map(|refusal| match refusal {
        Refusal::Read(path) => Some(background.about_path(path, false, confinement)),
        Refusal::Write(path) => Some(background.about_path(path, true, confinement)),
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
            denial("socket", &path.to_string_lossy(), "no grant opens a Unix socket outside TMPDIR")
        }
        Refusal::UnixSocket(None) => {
            denial("socket", "unix", "Unix sockets need Landlock ABI 9; see docs/security.md")
        }
        Refusal::Listen if profile.tier == Tier::Landlock => {
            denial("socket", "listen", "a server needs the `namespaces` tier; see `skillbridge doctor`")
        }
        _ => None,
    });
    let by_proxy = connections
        .iter()
        .filter(|decision| !decision.allowed)
        .filter_map(|decision| denial("host", &decision.target, &hint_from(decision)));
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

fn hint_from(denial: &Decision) -> String {
    let remedy = denial.remedy.as_deref().unwrap_or_default();
    denial.origin.as_ref().map_or(remedy.into(), |origin| {
        format!("{} (`{}`, {} {origin}); {remedy}", denial.reason, denial.policy, origin.preposition())
    })
}

impl Background {
    pub(super) fn about_path(&self, path: &Path, is_write: bool, confinement: &Confinement) -> Denial {
        let in_skill = self.skill.as_ref().and_then(|(real, copy)| {
            Some(real.join(path.strip_prefix(copy).or(path.strip_prefix(real)).ok()?))
        });
        let path = in_skill.as_deref().unwrap_or(path);
        let (kind, flag) = if is_write { ("write", "--allow-write") } else { ("read", "--allow-read") };
        let hint = if let Some(forbid) = path.ancestors().find_map(|above| self.limited.get(above)) {
            hint_from(forbid)
        } else if in_skill.is_some() && is_write {
            "a script's own skill is read-only; it can write in the folder of --workspace DIR, and starts there".into()
        } else if self.withheld.iter().any(|withheld| withheld == path) {
            "a sensitive name, or a `forbid`, keeps this file of the skill from its scripts".into()
        } else if in_skill.is_some() {
            "in this tier, start a skill's programs by `$SKILL_DIR/…`, which leads to its scanned copy".into()
        } else if let Some(hint) = confinement.beyond_ceiling(path, is_write) {
            hint
        } else if let Some(worker) = confinement.worker() {
            let grant = path.ancestors().find(|above| above.exists()).unwrap_or(path);
            format!(
                "if that is meant, add {} to `workers.{worker}.{kind}`",
                shell_word(&grant.to_string_lossy())
            )
        } else if !path.exists()
            && path
                .parent()
                .is_some_and(|folder| places::protected().iter().any(|ours| ours.starts_with(folder)))
        {
            format!(
                "its folder is too wide to grant; create it first, then pass {flag} {}",
                shell_word(&path.to_string_lossy())
            )
        } else {
            // A grant must exist, so a new file needs its folder.
            let grant = if path.exists() { path } else { path.parent().unwrap_or(path) }.to_string_lossy();
            let caution = if is_sensitive(&slashed(path)) {
                "secrets are kept under such a name; only if you mean to hand them over, "
            } else {
                ""
            };
            let line = self.skill.as_ref().map(|_| {
                format!(
                    ", or add `{kind}: [{}]` to the skill's entry under `skills`",
                    serde_json::Value::from(&*grant)
                )
            });
            format!("{caution}pass {flag} {}{}", shell_word(&grant), line.unwrap_or_default())
        };
        Denial { kind, target: path.to_string_lossy().into(), hint }
    }
}
