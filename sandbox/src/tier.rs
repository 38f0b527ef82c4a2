//! The sandbox tiers, and what each one guarantees. Policy, `doctor` and the manual all read this data,
//! so no code outside this crate has to know a tier by its name.

use serde::{Deserialize, Serialize};

use self::Mechanism::{By, FromAbi, Missing};

/// A way of confining a program. Of the two native tiers, the weaker one sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    /// Landlock, seccomp with a supervisor, resource limits and no capabilities.
    Landlock,
    /// All of that, in user, mount, PID, network, IPC and UTS namespaces over a minimal root.
    Namespaces,
    /// A WebAssembly module on wasmtime, with preopened folders and no sockets or processes.
    Wasi,
}

/// What a tier offers the program that it confines, and what it can tell about that program.
#[derive(Clone, Copy, Debug)]
pub struct Features {
    /// It runs this machine's programs, which can start others and reach the proxy.
    pub native: bool,
    /// It can show a copy of a folder at the path of the original.
    pub mounts: bool,

    /// The outcome lists what the program was refused.
    pub reports_refusals: bool,
    /// The outcome can list every path and name that the program asked for.
    pub watches: bool,
}

/// One promise about a confined program, and how each tier keeps it.
#[derive(Clone, Copy, Debug)]
pub struct Guarantee {
    /// Its name in Cedar's `context.guarantees`.
    pub id: &'static str,
    /// The promise, for people.
    pub text: &'static str,
    /// In the order of [`Tier::ALL`].
    mechanisms: [Mechanism; 3],
}

/// What enforces a guarantee in one tier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mechanism {
    /// This does, on every supported kernel.
    By(&'static str),
    /// The first does on older kernels, and the second from this Landlock ABI on.
    FromAbi(&'static str, u32, &'static str),
    /// Nothing does. The text says so, with what happens instead.
    Missing(&'static str),
}

impl Tier {
    /// Every tier, in the order in which reports list them.
    pub const ALL: [Self; 3] = [Self::Namespaces, Self::Landlock, Self::Wasi];
    /// The native tier that is used wherever the kernel allows it.
    pub const STRONGEST: Self = Self::Namespaces;
    /// The native tier that is used everywhere else.
    pub const WEAKEST: Self = Self::Landlock;

    /// The name that policies and results use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Landlock => "landlock",
            Self::Namespaces => "namespaces",
            Self::Wasi => "wasi",
        }
    }

    /// Reads the name of a tier that runs native programs.
    pub fn native(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|tier| tier.features().native && tier.name().eq_ignore_ascii_case(name))
    }

    /// What this tier offers, and what it can tell.
    pub fn features(self) -> Features {
        let (native, has_namespaces) = (self != Self::Wasi, self == Self::Namespaces);
        Features { native, mounts: has_namespaces, reports_refusals: native, watches: has_namespaces }
    }

    /// Whether this tier enforces the guarantee.
    pub fn gives(self, guarantee: &Guarantee) -> bool {
        !matches!(guarantee.mechanism(self), Missing(_))
    }

    /// The ids of the guarantees that this tier enforces.
    pub fn guarantees(self) -> impl Iterator<Item = &'static str> {
        Guarantee::ALL.iter().filter(move |guarantee| self.gives(guarantee)).map(|guarantee| guarantee.id)
    }

    /// The ids of the guarantees that a policy asks for when it requires this tier: those that the weakest lacks.
    pub fn required_guarantees(self) -> impl Iterator<Item = &'static str> {
        let is_added = move |one: &&Guarantee| self.gives(one) && !Self::WEAKEST.gives(one);
        Guarantee::ALL.iter().filter(is_added).map(|guarantee| guarantee.id)
    }

    /// Whether a run in this tier satisfies a policy that requires the other.
    pub fn satisfies(self, required: Self) -> bool {
        required.required_guarantees().all(|id| self.guarantees().any(|own| own == id))
    }
}

impl Mechanism {
    /// The oldest Landlock ABI on which a native tier starts.
    pub const OLDEST_ABI: u32 = 3;

    /// The words for a kernel with this Landlock ABI.
    pub fn at(self, abi: u32) -> &'static str {
        match self {
            FromAbi(_, from, newer) if abi >= from => newer,
            By(text) | Missing(text) | FromAbi(text, ..) => text,
        }
    }
}

/// Where there is no supervisor, a module is refused every folder that a user names.
const IN_WORKSPACES: [Mechanism; 3] = [By("supervisor"), By("supervisor"), By("supervisor, or no grants")];

impl Guarantee {
    /// How a tier keeps this promise.
    pub fn mechanism(&self, tier: Tier) -> Mechanism {
        let [namespaces, landlock, wasi] = self.mechanisms;
        match tier {
            Tier::Namespaces => namespaces,
            Tier::Landlock => landlock,
            Tier::Wasi => wasi,
        }
    }

    const fn new(id: &'static str, text: &'static str, mechanisms: [Mechanism; 3]) -> Self {
        Self { id, text, mechanisms }
    }

    /// Every guarantee, in the order in which reports list them.
    pub const ALL: &[Self] = &[
        Self::new(
            "files-confined",
            "No file is read or written outside the grants",
            [By("mounts, Landlock"), By("Landlock"), By("preopens")],
        ),
        Self::new(
            "metadata-confined",
            "No mode, owner or time changes outside them",
            [By("mounts"), By("supervisor"), By("preopens")],
        ),
        Self::new(
            "names-hidden",
            "Names and sizes outside them stay hidden",
            [By("mounts"), Missing("NO"), By("preopens")],
        ),
        Self::new(
            "no-watching",
            "Files outside them cannot be watched",
            [By("mounts"), By("seccomp"), By("no such call")],
        ),
        Self::new("protected-names-stay", "Existing protected names cannot change", IN_WORKSPACES),
        Self::new("no-new-protected-names", "Protected names cannot be created", IN_WORKSPACES),
        Self::new("sensitive-files-hidden", "Secrets within a grant stay hidden", IN_WORKSPACES),
        Self::new(
            "tcp-only-to-proxy",
            "No TCP but to the proxy",
            [By("namespace"), FromAbi("supervisor", 4, "supervisor, Landlock"), By("no sockets")],
        ),
        Self::new(
            "no-udp-or-open-port",
            "No UDP, and no port open to others",
            [By("namespace"), By("seccomp, supervisor"), By("no sockets")],
        ),
        Self::new(
            "no-unix-sockets",
            "No Unix socket outside the run",
            [FromAbi("seccomp", 9, "Landlock"), FromAbi("seccomp", 9, "Landlock"), By("no sockets")],
        ),
        Self::new(
            "no-signals",
            "No signal to other processes",
            [By("namespace"), FromAbi("supervisor", 6, "Landlock"), By("no such call")],
        ),
        Self::new(
            "no-limits-on-others",
            "No limit or priority set on them",
            [By("namespace"), By("supervisor"), By("no such call")],
        ),
        Self::new(
            "processes-hidden",
            "Their command lines and variables stay hidden",
            [By("namespace"), By("Landlock"), By("preopens")],
        ),
        Self::new(
            "no-ipc",
            "No System V IPC with them",
            [By("namespace"), By("seccomp"), By("no such call")],
        ),
        Self::new(
            "no-survivors",
            "No process outlives the run or the gateway",
            [By("namespace"), By("supervisor"), By("one process")],
        ),
    ];
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_landlock_falls_short_of_namespaces() {
        assert_eq!(Tier::ALL.map(|tier| tier.satisfies(Tier::Namespaces)), [true, false, true]);
        assert_eq!(Tier::ALL.map(|tier| tier.satisfies(Tier::Landlock)), [true; 3]);
    }

    #[test]
    fn the_manual_has_the_same_table_and_every_id() {
        let page = |name| std::fs::read_to_string(format!("{}/../docs/{name}", env!("CARGO_MANIFEST_DIR")));
        let (concepts, cedar) = (page("concepts/sandbox.md").unwrap(), page("reference/cedar.md").unwrap());
        let mut rows = String::new();
        for guarantee in Guarantee::ALL {
            let cells = guarantee.mechanisms.map(|mechanism| match mechanism {
                By(text) | Missing(text) => text.to_owned(),
                FromAbi(older, from, newer) => format!("{older}; from ABI {from}, {newer}"),
            });
            rows += &format!("| {} | {} |\n", guarantee.text, cells.join(" | "));
            assert!(cedar.contains(&format!("`{}`", guarantee.id)), "{}", guarantee.id);
        }
        assert!(concepts.contains(&rows), "{rows}");
    }
}
