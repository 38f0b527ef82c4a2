//! A fixture in which the binary and other programs are started.

use std::fs;
use std::ops::Deref;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;
use skillbridge_testkit::Fixture;
pub(crate) use skillbridge_testkit::{
    CANARY, HOSTILE, INJECTION, Ran, each, eventually, with_growing_timeout,
};

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_skillbridge");
/// A store and its lock.
pub(crate) const STORE: &str = ".agents skillbridge.lock";

pub(crate) struct World {
    fixture: Fixture,
    pub(crate) env: Vec<(String, String)>,
    /// Whether programs are started as an ordinary user although the tests run as root.
    drops_root: bool,
}

/// A native tier, a cap on the Landlock ABI, and whether the user is an ordinary one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Setup {
    pub(crate) tier: &'static str,
    pub(crate) abi: Option<u32>,
    pub(crate) ordinary_user: bool,
}

pub(crate) const NAMESPACES: Setup = Setup { tier: "namespaces", abi: None, ordinary_user: false };
pub(crate) const LANDLOCK: Setup = Setup { tier: "landlock", ..NAMESPACES };
const NOBODY: &str = "65534";

impl Setup {
    pub(crate) const fn at(self, abi: u32) -> Self {
        Self { abi: Some(abi), ..self }
    }

    pub(crate) const fn as_user(self) -> Self {
        Self { ordinary_user: true, ..self }
    }

    pub(crate) fn world(self) -> World {
        let mut world = World::new();
        world.set_env("SKILLBRIDGE_SANDBOX", self.tier);
        if let Some(abi) = self.abi {
            world.set_env("SKILLBRIDGE_LANDLOCK_ABI", &abi.to_string());
        }
        world.drops_root = self.ordinary_user && fs::metadata(&world.top).unwrap().uid() == 0;
        world
    }
}

impl Deref for World {
    type Target = Fixture;

    fn deref(&self) -> &Fixture {
        &self.fixture
    }
}

/// Methods of the fixture that return the world, so that a chain of them can end in a command.
macro_rules! chainable {
    ($(fn $name:ident($($argument:ident: $kind:ty),*);)*) => {$(
        pub(crate) fn $name(&self, $($argument: $kind),*) -> &Self {
            self.fixture.$name($($argument),*);
            self
        }
    )*};
}

impl World {
    pub(crate) fn new() -> Self {
        let fixture = Fixture::default();
        Self { env: fixture.environment(), fixture, drops_root: false }
    }

    /// For a test that calls the library: see [`Fixture::isolated`].
    pub(crate) fn isolated(test: impl FnOnce(Self)) {
        Self::isolated_with(&[], test);
    }

    pub(crate) fn isolated_with(variables: &[(&str, &str)], test: impl FnOnce(Self)) {
        Fixture::isolated_with(variables, |fixture| {
            test(Self { fixture, env: std::env::vars().collect(), drops_root: false })
        });
    }

    chainable! {
        fn write(path: &str, content: impl AsRef<[u8]>);
        fn executable(path: &str, content: &str);
        fn link(path: &str, target: impl AsRef<Path>);
        fn skill(name: &str, frontmatter: &str);
        fn skill_at(folder: &str, name: &str, frontmatter: &str);
        fn policy(yaml: &str);
        fn user(yaml: &str);
    }

    pub(crate) fn set_env(&mut self, name: &str, value: &str) {
        self.env.push((name.into(), value.into()));
    }

    pub(crate) fn fifo(&self, path: &str) -> &Self {
        assert!(Command::new("mkfifo").arg(self.create_parents(path)).status().unwrap().success());
        self
    }

    /// The name and the digest of each file beneath some paths, and the name of all else there.
    pub(crate) fn contents(&self, paths: &str) -> String {
        self.shell(&format!("find {paths} -type f -exec sha256sum {{}} + -o -print 2>/dev/null | sort"))
            .stdout
    }

    /// Commits all that lies in a folder, and returns the commit.
    pub(crate) fn commit(&self, folder: &str) -> String {
        let commit = "git -c user.name=t -c user.email=t@t.invalid commit -qm t";
        let script = format!(
            "cd {folder} && git init -qb main 2>/dev/null && git add -A && {commit} && git rev-parse HEAD"
        );
        self.shell(&script).exits(0).stdout.trim().into()
    }

    pub(crate) fn lock(&self) -> Value {
        serde_json::from_str(&self.read("skillbridge.lock")).unwrap()
    }

    pub(crate) fn approve(&self) -> &Self {
        self.cli("policy approve --yes").exits(0);
        self
    }

    /// The organisation's policy, in a folder that the environment names.
    pub(crate) fn organisation(&mut self, yaml: &str) -> &Self {
        self.set_env("SKILLBRIDGE_ORG_POLICY", &self.absolute("../org"));
        self.write("../org/policy.yaml", yaml)
    }

    /// An organisation that declares these servers its own.
    pub(crate) fn mirrors(&mut self, urls: &[&str]) -> &Self {
        self.organisation(&format!("mirrors: {urls:?}"))
    }

    /// A shell script, in which `skillbridge` is the binary.
    pub(crate) fn shell(&self, script: &str) -> Ran {
        Ran::of(self.command("sh").args(["-c", &with_binary(script)]))
    }

    /// A shell script in a mount namespace of its own.
    pub(crate) fn shell_with_mounts(&self, script: &str) -> Ran {
        Ran::of(self.command("unshare").args(["-rm", "sh", "-c", &with_binary(script)]))
    }

    /// Gives all that has been made so far to the user whom programs are started as.
    pub(crate) fn hand_over(&self) -> &Self {
        if self.drops_root {
            Ran::of(Command::new("chown").args(["-Rh", &format!("{NOBODY}:{NOBODY}")]).arg(&self.top))
                .exits(0);
        }
        self
    }

    /// Writes a script of the skill `a`, and runs it.
    pub(crate) fn run(&self, name: &str, script: impl AsRef<[u8]>, flags: &str) -> Ran {
        self.skill("a", "").write(&format!("skills/a/scripts/{name}"), script).hand_over();
        self.cli(&format!("run skills a scripts/{name} --enable-scripts {flags}"))
    }

    /// Any program, in the project and with this world's environment alone.
    pub(crate) fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(if self.drops_root { "sh".as_ref() } else { program.as_ref() });
        if self.drops_root {
            // The binary may lie where that user cannot look, so it is reached through a descriptor.
            let script = format!(
                "exec 9<{BINARY:?}; exec setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups \"$@\""
            );
            let program =
                if program.as_ref() == BINARY { "/proc/self/fd/9".as_ref() } else { program.as_ref() };
            command.args(["-c", &script, "sh"]).arg(program);
        }
        command.current_dir(self.path("")).env_clear().envs(self.env.iter().cloned()).stdin(Stdio::null());
        command
    }

    /// The binary, with arguments between spaces.
    pub(crate) fn cli(&self, args: &str) -> Ran {
        self.cli_with(args, &[])
    }

    pub(crate) fn cli_with(&self, args: &str, more: &[&str]) -> Ran {
        Ran::of(self.command(BINARY).args(args.split_whitespace()).args(more))
    }

    pub(crate) fn json(&self, args: &str) -> Value {
        self.cli(&format!("--json {args}")).json()
    }

    /// The code of the denial or error that a command gives, or `ok`.
    pub(crate) fn verdict(&self, args: &str) -> String {
        let ran = self.cli(&format!("--json {args}"));
        let json = ran.json();
        let code = json["code"].as_str().filter(|_| json["ok"] != true).unwrap_or("ok").to_owned();
        assert_eq!(code == "ok", ran.code == Some(0), "{args}: {ran:#?}");
        code
    }
}

fn with_binary(script: &str) -> String {
    format!("PATH=$PATH:{:?}\n{script}", Path::new(BINARY).parent().unwrap())
}

/// The ids of the processes that have this text in their command line.
pub(crate) fn processes_with(marker: &str) -> Vec<String> {
    let has_marker = |entry: &fs::DirEntry| {
        fs::read(entry.path().join("cmdline"))
            .is_ok_and(|line| String::from_utf8_lossy(&line).contains(marker))
    };
    fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter(has_marker)
        .map(|entry| entry.file_name().into_string().unwrap())
        .collect()
}
