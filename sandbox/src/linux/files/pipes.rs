//! Opening a named pipe waits for its other end. The supervisor must not, so it keeps the call and tries again.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, SpliceFFlags, fcntl, open, tee};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::stat::Mode;

use super::errno;
use crate::journal::Held;
use crate::linux::notify::{Answer, Call};

const MAX_WAITING: usize = 256;

#[derive(Default)]
pub(super) struct Waiting(Vec<Opening>);

struct Opening {
    notification: libc::seccomp_notif,
    pipe: Held,
    flags: OFlag,
    /// A reader's end is open from the start, since that is what a writer waits for.
    reader: Option<OwnedFd>,
}

impl Waiting {
    pub(super) fn add(&mut self, call: &Call, pipe: &Held, flags: OFlag) -> Result<Answer, Errno> {
        if self.0.len() == MAX_WAITING {
            return Err(Errno::ENFILE);
        }
        let pipe = Held::new(pipe.file.try_clone().map_err(errno)?.into())?;
        let mut opening = Opening { notification: call.notification, pipe, flags, reader: None };
        if flags & OFlag::O_ACCMODE == OFlag::O_RDONLY {
            opening.reader = Some(opening.open()?);
        }
        self.0.push(opening);
        Ok(Answer::Later)
    }

    /// Answers each call whose other end has come. Returns whether any still waits.
    pub(super) fn retry(&mut self, listener: BorrowedFd) -> bool {
        self.0.retain_mut(|opening| {
            let call = Call::new(listener, &opening.notification);
            let file = match call.still_waits().and_then(|()| opening.try_to_finish()) {
                Ok(None) if call.has_signal() => Err(Errno::EINTR),
                Ok(None) => return true,
                Ok(Some(file)) => {
                    fcntl(&file, FcntlArg::F_SETFL(opening.flags & OFlag::O_APPEND)).map(|_| file)
                }
                Err(error) => Err(error),
            };
            call.answer(file.map(|file| Answer::Opened {
                file,
                close_on_exec: opening.flags.contains(OFlag::O_CLOEXEC),
            }));
            false
        });
        !self.0.is_empty()
    }
}

impl Opening {
    fn open(&self) -> Result<OwnedFd, Errno> {
        open(
            &self.pipe.proc_path(),
            (self.flags & OFlag::O_ACCMODE) | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC,
            Mode::empty(),
        )
    }

    fn try_to_finish(&mut self) -> Result<Option<OwnedFd>, Errno> {
        let Some(reader) = &self.reader else {
            return self
                .open()
                .map(Some)
                .or_else(|error| if error == Errno::ENXIO { Ok(None) } else { Err(error) });
        };
        // A writer that has written or left shows in `poll`. One that is silent keeps `tee` from reporting the end.
        let (_unread, sink) = nix::unistd::pipe2(OFlag::O_CLOEXEC)?;
        let has_writer = tee(reader, &sink, 1, SpliceFFlags::SPLICE_F_NONBLOCK) != Ok(0)
            || poll(&mut [PollFd::new(reader.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO)? > 0;
        Ok(self.reader.take_if(|_| has_writer))
    }
}
