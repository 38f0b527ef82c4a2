//! The user's terminal while a run has one of its own. Keys go in, and filtered output comes out.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::termios::{
    FlushArg, LocalFlags, OutputFlags, SetArg, Termios, cfmakeraw, tcflush, tcgetattr, tcsetattr,
};
use nix::unistd::Pid;

use super::filter::Filter;
use crate::linux::sys;

/// How often the window's size and the terminal's modes are looked at, in milliseconds.
const TICK: u16 = 40;
/// How long a terminal may take to answer at all, to go on answering, and to finish.
const FIRST_ANSWER: u16 = 500;
const NEXT_ANSWER: u16 = 60;
const LAST_ANSWER: Duration = Duration::from_secs(5);
const BUFFER_BYTES: usize = 16 << 10;
/// Enough reads to empty a pseudo-terminal. A process in the background could otherwise keep it full.
const LAST_READS: usize = 64;

/// On the first screen, some terminals would move the cursor back to where it once was.
const LEAVE_SECOND_SCREEN: &str = "\x18\x1b[<99u\x1b7\x1b[?1049l";
/// Switches off what a program may have switched on.
const RESET: &str = concat!(
    "\x18\x1b[?2026l",                                         // An unfinished sequence or frame.
    "\x1b7\x1b[r\x1b8",                                        // Margins.
    "\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1015l", // The mouse.
    "\x1b[?1004l\x1b[?2004l\x1b[?2031l\x1b[?2048l",            // Reports of focus, pastes, colours and size.
    "\x1b[<99u\x1b[>4;0m\x1b[?1l\x1b>",                        // Keyboard modes.
    "\x1b[0m\x1b(B\x0f\x1b[?7h\x1b[?25h",                      // Looks, wrapping and the cursor.
);
/// Every terminal answers this, and only after the questions before it.
const LAST_QUESTION: &str = "\x1b[c";

/// Dropping it gives the terminal back as it was.
pub(in crate::linux) struct Console {
    relay: Arc<Mutex<Relay>>,
    is_over: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

struct Relay {
    keys: File,
    screen: File,
    master: File,
    /// The modes to go back to, while the terminal is ours.
    saved: Option<Termios>,
    size: [u16; 4],
    filter: Filter,
    /// The keys that the program has yet to take.
    typed: Vec<u8>,
    has_keys: bool,
    has_output: bool,
}

impl Console {
    pub(in crate::linux) fn start(master: OwnedFd) -> io::Result<Self> {
        fcntl(&master, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        let (keys, screen) =
            (io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?);
        let watched = [keys.try_clone()?, master.try_clone()?];
        let relay = Relay {
            keys: keys.into(),
            screen: screen.into(),
            master: master.into(),
            saved: None,
            size: [0; 4],
            filter: Filter::default(),
            typed: Vec::new(),
            has_keys: true,
            has_output: true,
        };
        let mut console = Self { relay: Arc::new(relay.into()), is_over: Arc::default(), thread: None };
        let (relay, is_over) = (console.relay.clone(), console.is_over.clone());
        console.thread = Some(thread::Builder::new().spawn(move || {
            while !is_over.load(Ordering::Relaxed) {
                let events = lock(&relay).step();
                let watched = watched.iter().zip(events).filter(|(_, events)| !events.is_empty());
                let mut polled: Vec<_> =
                    watched.map(|(file, events)| PollFd::new(file.as_fd(), events)).collect();
                let _ = poll(&mut polled, TICK);
            }
        })?);
        Ok(console)
    }

    /// Stops the caller as Ctrl-Z would have, and returns when the user resumes it.
    pub(in crate::linux) fn suspend(&self) {
        let mut relay = lock(&self.relay);
        relay.give_back();
        let _ = kill(Pid::from_raw(0), Signal::SIGTSTP);
        // Another thread may get the signal, and stop this one a moment later.
        thread::sleep(Duration::from_millis(TICK.into()));
        relay.follow();
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
        let _ = self.thread.take().map(JoinHandle::join);
        lock(&self.relay).give_back();
    }
}

impl Relay {
    /// Passes on what is ready. Returns what to wait for, on the user's terminal and on the program's.
    fn step(&mut self) -> [PollFlags; 2] {
        self.follow();
        if self.has_keys && self.typed.is_empty() && is_ready(self.keys.as_fd(), PollFlags::POLLIN, 0) {
            self.has_keys = read_into(&self.keys, &mut self.typed);
        }
        let taken = self.master.write(&self.typed).unwrap_or(0);
        self.typed.drain(..taken);
        self.show_next();
        let (mut keys, mut master) = (PollFlags::empty(), PollFlags::empty());
        keys.set(PollFlags::POLLIN, self.has_keys && self.typed.is_empty());
        master.set(PollFlags::POLLIN, self.has_output);
        master.set(PollFlags::POLLOUT, self.has_output && !self.typed.is_empty());
        [keys, master]
    }

    /// Takes the terminal, also after the user has stopped the caller from outside, and passes on its size.
    fn follow(&mut self) {
        if let Some(mut modes) =
            tcgetattr(&self.keys).ok().filter(|modes| self.saved.is_none() || !is_raw(modes))
        {
            self.saved.get_or_insert_with(|| modes.clone());
            cfmakeraw(&mut modes);
            let _ = tcsetattr(&self.keys, SetArg::TCSADRAIN, &modes);
        }
        if let Some(size) = sys::window_size(self.keys.as_fd()).ok().filter(|size| *size != self.size) {
            self.size = size;
            let _ = sys::set_window_size(self.master.as_fd(), size);
        }
    }

    /// Returns whether there was any output.
    fn show_next(&mut self) -> bool {
        let mut output = Vec::new();
        self.has_output = read_into(&self.master, &mut output);
        show(&self.screen, &self.filter.pass(&output));
        !output.is_empty()
    }

    /// Answers to the program's last questions would be typed into the user's shell, so they are waited for
    /// and dropped.
    fn give_back(&mut self) {
        let _ = (0..LAST_READS).all(|_| self.show_next());
        let Some(saved) = self.saved.take() else { return };
        if self.filter.has_passed_escapes() {
            let leave = if self.filter.is_on_second_screen() { LEAVE_SECOND_SCREEN } else { "" };
            show(&self.screen, [leave, RESET, LAST_QUESTION].concat().as_bytes());
            let (started, mut patience) = (Instant::now(), FIRST_ANSWER);
            while started.elapsed() < LAST_ANSWER
                && is_ready(self.keys.as_fd(), PollFlags::POLLIN, patience)
                && read_into(&self.keys, &mut Vec::new())
            {
                patience = NEXT_ANSWER;
            }
        }
        // If this fails, the terminal is gone.
        let _ = tcsetattr(&self.keys, SetArg::TCSAFLUSH, &saved);
    }
}

/// Lets the launcher give the terminal back, should the caller be killed.
pub(in crate::linux) struct Rescue {
    terminal: File,
    saved: Termios,
}

impl Rescue {
    pub(in crate::linux) fn new(terminal: OwnedFd) -> nix::Result<Self> {
        Ok(Self { saved: tcgetattr(&terminal)?, terminal: terminal.into() })
    }

    pub(in crate::linux) fn restore(&self) {
        let _ = SigSet::from(Signal::SIGTTOU).thread_block();
        // The shell may have set its own modes already.
        if tcgetattr(&self.terminal).is_ok_and(|modes| is_raw(&modes)) {
            let _ = tcsetattr(&self.terminal, SetArg::TCSANOW, &self.saved);
        }
        let message = "\r\nskillbridge was killed, so all that ran in its sandbox has been ended.\r\n";
        show(&self.terminal, [LEAVE_SECOND_SCREEN, RESET, message].concat().as_bytes());
        let _ = tcflush(&self.terminal, FlushArg::TCIFLUSH);
    }
}

fn lock(relay: &Mutex<Relay>) -> MutexGuard<'_, Relay> {
    relay.lock().unwrap_or_else(PoisonError::into_inner)
}

fn is_raw(modes: &Termios) -> bool {
    !modes.local_flags.contains(LocalFlags::ISIG) && !modes.output_flags.contains(OutputFlags::OPOST)
}

fn is_ready(file: BorrowedFd, events: PollFlags, milliseconds: u16) -> bool {
    poll(&mut [PollFd::new(file, events)], milliseconds) == Ok(1)
}

/// Returns whether there may be more.
fn read_into(mut file: &File, bytes: &mut Vec<u8>) -> bool {
    let mut buffer = [0; BUFFER_BYTES];
    match file.read(&mut buffer) {
        Ok(read) => {
            bytes.extend(buffer.iter().take(read));
            read > 0
        }
        Err(error) => matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted),
    }
}

/// Another program may have left the terminal in non-blocking mode.
fn show(mut screen: &File, mut bytes: &[u8]) {
    while !bytes.is_empty() {
        match screen.write(bytes) {
            Ok(written) => bytes = bytes.get(written..).unwrap_or_default(),
            Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {
                is_ready(screen.as_fd(), PollFlags::POLLOUT, TICK);
            }
            Err(_) => return,
        }
    }
}
