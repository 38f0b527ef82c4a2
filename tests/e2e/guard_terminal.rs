//! `guard` on a terminal.

use crate::world::{BINARY, LANDLOCK, NAMESPACES, Ran, Setup, World, eventually, processes_with};

/// A shell in tmux, as a person has it.
struct Terminal<'a>(&'a World);

impl Terminal<'_> {
    fn tmux(&self, args: &[&str]) -> String {
        Ran::of(self.0.command("tmux").args(["-S", &self.0.absolute("../tmp/tmux")]).args(args)).stdout
    }

    fn enter(&self, line: &str) -> &Self {
        self.tmux(&["send-keys", "-l", line]);
        self.press("Enter")
    }

    fn press(&self, key: &str) -> &Self {
        self.tmux(&["send-keys", key]);
        self
    }

    #[track_caller]
    fn shows(&self, text: &str) -> &Self {
        eventually(text, || self.tmux(&["capture-pane", "-p", "-J", "-e"]).contains(text));
        self
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        eprintln!("{}", self.tmux(&["capture-pane", "-p"]));
        self.tmux(&["kill-server"]);
    }
}

#[test]
fn the_agent_has_a_terminal_of_its_own_which_is_restored_however_it_ends() {
    const PROGRAM: &str = r#"
import fcntl, os, signal, sys, termios, tty
signal.signal(signal.SIGWINCH, lambda *_: print("size", *os.get_terminal_size(), flush=True))
signal.signal(signal.SIGINT, lambda *_: print("interrupted", flush=True))
try: fcntl.ioctl(0, termios.TIOCSTI, b"x")
except OSError: print("\x1b[31mcannot type\x1b[0m", flush=True)
for line in sys.stdin:
    if line == "raw\n": tty.setraw(0); print("\x1b[?1049hnow raw", flush=True)
    else: print("got", line.upper(), flush=True)
"#;
    for world in [NAMESPACES, LANDLOCK].map(Setup::world) {
        let (terminal, marker) = (Terminal(&world), world.absolute("agent.py"));
        world.write("agent.py", PROGRAM);
        terminal.tmux(&["new-session", "-d", "-x", "200", "-y", "50", "sh -i"]);
        terminal
            .enter(&format!("before=$(stty -g); {BINARY} guard -- python3 {marker}"))
            .shows("\x1b[31mcannot type");
        terminal.tmux(&["resize-window", "-x", "190", "-y", "45"]);
        terminal.shows("size 190 45").press("C-c").shows("interrupted");
        terminal.tmux(&["set-buffer", "pasted\n", ";", "paste-buffer"]);
        terminal.shows("got PASTED").press("C-z").shows("Stopped");
        let is_sane = |word: &str| {
            _ = terminal
                .enter(&format!("[ $(stty -g) = $before ] && echo sane-{word} | tr - ' '"))
                .shows(&format!("sane {word}"))
        };
        is_sane("paused");
        terminal.enter("fg");
        eventually("it is resumed", || {
            terminal.enter("again").tmux(&["capture-pane", "-p"]).contains("got AGAIN")
        });
        terminal.enter("raw").shows("now raw");
        let is_gateway = |id: &String| {
            std::fs::read_link(format!("/proc/{id}/exe"))
                .is_ok_and(|program| program.ends_with("skillbridge"))
        };
        world.shell(&format!("kill -9 {}", processes_with(&marker).into_iter().find(is_gateway).unwrap()));
        terminal.shows("skillbridge was killed");
        eventually("no process is left", || processes_with(&marker).is_empty());
        is_sane("killed");
    }
}
