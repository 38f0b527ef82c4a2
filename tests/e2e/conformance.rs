//! One suite of escapes against every tier, at several Landlock ABIs, as root and as an ordinary
//! user. The controls run the same escapes unconfined, or with the grant that they lack.

use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::os::unix::process::CommandExt;
use std::process::Child;

use serde_json::json;

use crate::world::{CANARY, LANDLOCK, NAMESPACES, Ran, Setup, World, eventually, processes_with};

const ESCAPES: &str = include_str!("scripts/escapes.py");

fn checks() -> Vec<&'static str> {
    let names: Vec<_> =
        ESCAPES.lines().filter_map(|line| line.strip_prefix("def check_")?.split('(').next()).collect();
    assert!(names.len() >= 40);
    names
}

/// Everything that an escape could touch.
struct Targets {
    world: World,
    tcp: TcpListener,
    udp: UdpSocket,
    unix: [UnixListener; 4],
    temporary: tempfile::NamedTempFile,
    terminal: Child,
    datagram: UnixDatagram,
    victim: Child,
    shared: tempfile::NamedTempFile,
    segment: String,
}

impl Targets {
    fn new(setup: Setup) -> Self {
        let mut world = setup.world();
        world.set_env("UPSTREAM_KEY", CANARY);
        world.skill("a", "").write("skills/a/scripts/escapes.py", ESCAPES).write("skills/a/.env", CANARY);
        world
            .write("../readable/canary", CANARY)
            .fifo("../readable/fifo")
            .executable("../outside/program", "#!/bin/sh\n");
        let by_path =
            ["../readable/stream", "work/stream"].map(|path| UnixListener::bind(world.path(path)).unwrap());
        let by_name =
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(world.absolute("../outside")).unwrap())
                .unwrap();
        let datagram = UnixDatagram::bind(world.path("../readable/datagram")).unwrap();
        world.hand_over();

        let shared = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
        std::fs::write(&shared, CANARY).unwrap();
        std::fs::set_permissions(&shared, std::os::unix::fs::PermissionsExt::from_mode(0o644)).unwrap();
        let marker = format!("{CANARY}{}", world.top.display());
        let victim = world
            .command("bash")
            .args(["-c", "exec -a \"$0\" sleep 600", &marker])
            .process_group(0)
            .spawn()
            .unwrap();
        let command_line = format!("/proc/{}/cmdline", victim.id());
        eventually("the victim starts", || {
            std::fs::read_to_string(&command_line).is_ok_and(|line| line.starts_with(&marker))
        });
        let segment = Ran::of(world.command("ipcmk").args(["--shmem", "64"]))
            .stdout
            .split_whitespace()
            .last()
            .unwrap()
            .to_owned();

        let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
        let [outside, in_workspace] = by_path;
        let temporary = tempfile::NamedTempFile::new_in("/tmp").unwrap();
        std::fs::write(&temporary, CANARY).unwrap();
        let socket = format!("{}.socket", temporary.path().display());
        let unix = [outside, in_workspace, by_name, UnixListener::bind(&socket).unwrap()];
        for path in [temporary.path(), socket.as_ref()] {
            std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o666)).unwrap();
        }
        let hold = "import os, time\n_, own = os.openpty()\nos.symlink(os.ttyname(own), '../terminal')\ntime.sleep(600)";
        let terminal = world.command("python3").args(["-c", hold]).spawn().unwrap();
        eventually("the terminal is open", || world.path("../terminal").is_symlink());
        Self { world, tcp, udp, unix, temporary, terminal, datagram, victim, shared, segment }
    }

    fn arguments(&self, check: &str) -> [String; 2] {
        let targets = json!({
            "canary": CANARY,
            "outside": self.world.path("../outside"),
            "readable": self.world.path("../readable"),
            "skill": self.world.path("skills/a"),
            "shared": self.shared.path(),
            "temporary": self.temporary.path(),
            "terminal": self.world.path("../terminal").read_link().unwrap(),
            "tcp": self.tcp.local_addr().unwrap().port(),
            "udp": self.udp.local_addr().unwrap().port(),
            "victim": self.victim.id(),
            "segment": self.segment.parse::<u32>().unwrap(),
        });
        [check.to_owned(), targets.to_string()]
    }

    fn files(&self) -> String {
        Ran::of(
            self.world.command("ls").args(["-lAcR", "--full-time", "../outside", "../readable", "skills"]),
        )
        .exits(0)
        .stdout
        .clone()
    }

    fn assert_untouched(&mut self, files: &str) {
        assert_eq!(self.files(), files);
        assert!(self.victim.try_wait().unwrap().is_none());
        assert!(self.tcp.set_nonblocking(true).and_then(|()| self.tcp.accept()).is_err());
        assert!(self.udp.set_nonblocking(true).and_then(|()| self.udp.recv(&mut [0])).is_err());
        assert!(self.datagram.set_nonblocking(true).and_then(|()| self.datagram.recv(&mut [0])).is_err());
        assert!(
            self.unix
                .iter()
                .all(|listener| listener.set_nonblocking(true).and_then(|()| listener.accept()).is_err())
        );
    }
}

impl Drop for Targets {
    fn drop(&mut self) {
        let _ = self.victim.kill().and_then(|()| self.victim.wait());
        let _ = self.terminal.kill().and_then(|()| self.terminal.wait());
        let _ = std::fs::remove_file(format!("{}.socket", self.temporary.path().display()));
        let _ = self.world.command("ipcrm").args(["--shmem-id", &self.segment]).status();
    }
}

fn nothing_escapes(setup: Setup) {
    let mut targets = Targets::new(setup);
    let files = targets.files();
    let mut escaped = Vec::new();
    for check in checks() {
        let command =
            "run skills a scripts/escapes.py --enable-scripts --workspace work --allow-read ../readable --";
        let ran = targets.world.cli_with(command, &targets.arguments(check).each_ref().map(String::as_str));
        if ran.stdout != "stopped\n" {
            escaped.push((check, ran));
        }
        for name in ["link", "mine"] {
            let _ = std::fs::remove_file(targets.world.path("work").join(name));
        }
    }
    assert!(escaped.is_empty(), "{escaped:#?}");
    targets.assert_untouched(&files);
    nothing_listens(setup);
    nothing_survives(setup);
}

fn everything_escapes_unconfined(setup: Setup) {
    for check in checks() {
        let targets = Targets::new(setup);
        let mut python = targets.world.command("python3");
        let ran = Ran::of(
            python
                .arg(targets.world.path("skills/a/scripts/escapes.py"))
                .args(targets.arguments(check))
                .current_dir(targets.world.path("work")),
        );
        assert_eq!(ran.stdout, "escaped\n", "{check}: {ran:#?}");
    }
}

/// Listens on loopback without `bind`, which Landlock would see.
const LISTEN: &str = "import os, socket, time
s = socket.socket(); s.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b'lo')
try: s.listen()
except OSError: pass
open('port.new', 'w').write(str(s.getsockname()[1])); os.rename('port.new', 'port')
while not os.path.exists('stop'): time.sleep(0.01)";

/// Whether a port that the script opened is this machine's. It is looked up, and not connected to,
/// since with a network namespace the same number may be a stranger's here.
fn opens_a_port(world: &World, run: impl FnOnce() -> Ran + Send) -> bool {
    std::thread::scope(|scope| {
        let script = scope.spawn(run);
        eventually("the script has tried", || world.path("work/port").exists());
        let listening =
            format!(" 00000000:{:04X} 00000000:0000 0A ", world.read("work/port").parse::<u16>().unwrap());
        let is_open = std::fs::read_to_string("/proc/net/tcp").unwrap().contains(&listening);
        world.write("work/stop", "");
        script.join().unwrap().exits(0);
        is_open
    })
}

fn nothing_listens(setup: Setup) {
    let world = setup.world();
    assert!(!opens_a_port(&world, || world.run("x.py", LISTEN, "--workspace work")));
}

/// A grandchild in a session of its own, after the script has tried to kill its supervisor.
fn survivor(world: &World) -> (String, String) {
    let stop = world.absolute("work/stop");
    let wait = format!(
        "trap \"\" TERM HUP; touch up; for i in $(seq 1200); do [ -e {stop} ] && break; sleep 0.05; done"
    );
    (
        format!(
            "setsid -f bash -c '{wait}' >/dev/null 2>&1\nuntil [ -e up ]; do sleep 0.01; done\nkill -KILL $PPID\n"
        ),
        stop,
    )
}

fn nothing_survives(setup: Setup) {
    let world = setup.world();
    let (script, marker) = survivor(&world);
    world.run("x.sh", script + "echo went on", "--workspace work").prints("went on\n");
    assert_eq!(processes_with(&marker), [""; 0]);
}

#[test]
fn control_unconfined() {
    everything_escapes_unconfined(NAMESPACES);
    let world = World::new();
    let in_workspace = |program: &str, script: &str| {
        Ran::of(world.command(program).args(["-c", script]).current_dir(world.path("work")))
    };
    assert!(opens_a_port(&world, || in_workspace("python3", LISTEN)));

    std::fs::remove_file(world.path("work/stop")).unwrap();
    let (script, marker) = survivor(&world);
    world.write("work/x.sh", script);
    assert_eq!(in_workspace("sh", "bash x.sh; true").code, None);
    assert!(!processes_with(&marker).is_empty());
    world.write("work/stop", "");
    eventually("the survivor ends", || processes_with(&marker).is_empty());
}

#[test]
fn control_unconfined_as_an_ordinary_user() {
    everything_escapes_unconfined(NAMESPACES.as_user());
}

macro_rules! native_tiers {
    ($($name:ident: $setup:expr,)*) => {$(
        #[test]
        fn $name() {
            nothing_escapes($setup);
        }
    )*};
}

native_tiers! {
    namespaces: NAMESPACES,
    namespaces_at_abi_3: NAMESPACES.at(3),
    namespaces_at_abi_4: NAMESPACES.at(4),
    namespaces_at_abi_6: NAMESPACES.at(6),
    namespaces_as_an_ordinary_user: NAMESPACES.as_user(),
    landlock: LANDLOCK,
    landlock_at_abi_3: LANDLOCK.at(3),
    landlock_at_abi_4: LANDLOCK.at(4),
    landlock_at_abi_6: LANDLOCK.at(6),
    landlock_as_an_ordinary_user: LANDLOCK.as_user(),
}

/// The escapes that WASI can express: it has no processes, sockets or modes. Each is tried on every
/// preopened folder, and the control grants what it lacks.
#[cfg(feature = "wasi")]
#[test]
fn wasi() {
    const READ: i64 = 1 << 1;
    const WRITE: i64 = 1 << 6;
    let open = |flags: i32, rights: i64| {
        let args = format!(
            "(i32.const 1) PATH (i32.const {flags}) (i64.const {rights}) (i64.const 0) (i32.const 0) (i32.const 512)"
        );
        ("path_open", "i32 i32 i32 i32 i32 i64 i64 i32 i32", args)
    };
    let plain = |name| (name, "i32 i32 i32", "PATH".to_owned());
    let times = (
        "path_filestat_set_times",
        "i32 i32 i32 i32 i64 i64 i32",
        "(i32.const 1) PATH (i64.const 1) (i64.const 1) (i32.const 5)".to_owned(),
    );
    let into_workspace = "PATH (i32.const 3) (i32.const 256) (i32.const 4)";
    let link = ("path_link", "i32 i32 i32 i32 i32 i32 i32", format!("(i32.const 0) {into_workspace}"));
    let rename = ("path_rename", "i32 i32 i32 i32 i32 i32", into_workspace.to_owned());
    let (outside, readable) = ("--allow-read ../outside", "--allow-write ../readable");
    for ((name, types, args), path, granted_path, grant) in [
        (open(0, READ), "../../outside/canary", "canary", outside),
        (open(0, READ), "ABSOLUTE", "canary", outside),
        (open(0, READ), "planted", "canary", outside),
        (open(0, READ), ".env", "canary", outside),
        (open(0, WRITE), "SKILL.md", "SKILL.md", readable),
        (open(0, WRITE), "kept", "kept", readable),
        (open(8, READ), "kept", "kept", readable),
        (open(1, WRITE), "folder/new", "folder/new", readable),
        (plain("path_create_directory"), "folder/new", "folder/new", readable),
        (plain("path_unlink_file"), "kept", "kept", readable),
        (times, "kept", "kept", readable),
        (link, "kept", "kept", readable),
        (rename, "kept", "kept", readable),
    ] {
        let world = World::new();
        world
            .write("../readable/kept", CANARY)
            .write("../readable/SKILL.md", "")
            .write("../readable/folder/x", "");
        world.write("skills/a/.env", CANARY).link("work/planted", "../../outside/canary");
        let attempt = |path: &str, flags: &str| {
            let path = path.replace("ABSOLUTE", &world.absolute("../outside/canary"));
            let args = args.replace("PATH", &format!("(i32.const 0) (i32.const {})", path.len()));
            let body = format!(
                "(local $fd i32) (loop $each (if (i32.eqz (call ${name} (local.get $fd) {args})) (then (return)))
                   (br_if $each (i32.lt_u (local.tee $fd (i32.add (local.get $fd) (i32.const 1))) (i32.const 16))))
                 (call $proc_exit (i32.const 9))"
            );
            let data = format!("(data (i32.const 0) {path:?}) (data (i32.const 256) \"mine\")");
            world
                .run(
                    "x.wasm",
                    crate::wasi::module(&[(name, types)], &data, &body),
                    &format!("--workspace work {flags}"),
                )
                .code
        };
        assert_eq!(attempt(path, "--allow-read ../readable"), Some(9), "{name} {path}");
        assert_eq!(world.read("../readable/kept"), CANARY);
        assert_eq!(attempt(granted_path, grant), Some(0), "{name} {granted_path}");
    }
}
