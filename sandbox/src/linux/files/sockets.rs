//! Unix sockets in the private folders that Landlock cannot open to the program by itself.

use std::os::fd::AsRawFd;
use std::path::Path;

use nix::errno::Errno;
use nix::sys::socket::{UnixAddr, bind, connect};

use super::calls::PathArg;
use super::lookup::{Follow, Missed, Place};
use super::{Files, lossy, with_umask_of};
use crate::Refusal;
use crate::linux::notify::{Answer, Call};

const FROM_HERE: PathArg = PathArg { folder: None, path: 0 };

impl Files<'_> {
    /// Binds the call's socket if the kernel would not, and returns whether it did.
    pub(in crate::linux) fn bind_socket(&mut self, call: &Call, path: &Path) -> Result<bool, Errno> {
        // The socket keeps the path that it is bound by, so that is used, while no other run can change it.
        self.in_turn(true, |files| {
            let found = files.find(call, FROM_HERE, path, Follow::Never);
            let Some(place) = files.left_to_us(found)? else { return Ok(false) };
            let (socket, entry) = (call.borrow(0)?, place.named()?);
            let held =
                Path::new("/proc/self/fd").join(entry.folder.as_raw_fd().to_string()).join(&entry.name);
            let address = UnixAddr::new(&place.path).or_else(|_| UnixAddr::new(&held))?;
            with_umask_of(call, || bind(socket.as_raw_fd(), &address)).map(|()| true)
        })
    }

    /// Reports a socket outside the run, and connects the call's socket if the kernel would not.
    pub(in crate::linux) fn connect_socket(
        &mut self,
        call: &Call,
        path: &Path,
        may: bool,
    ) -> Result<Option<Answer>, Errno> {
        let found = self.find(call, FROM_HERE, path, Follow::Always);
        let outside = match &found {
            Ok(Place { path, .. }) | Err(Missed { path: Some(path), .. })
                if !self.plan.layout.is_private(path) =>
            {
                Some(path.clone())
            }
            Ok(Place { path, held: None, .. }) | Err(Missed { path: Some(path), .. }) => {
                self.of_the_host(path)
            }
            _ => None,
        };
        outside.into_iter().for_each(|path| self.caller.refused(Refusal::UnixSocket(Some(lossy(&path)))));
        let place = self.left_to_us(found)?.filter(|_| may && call.number == libc::SYS_connect);
        let Some(place) = place else { return Ok(None) };
        let (socket, server) = (call.borrow(0)?, place.held.ok_or(Errno::ENOENT)?);
        // A server that lets connections wait may itself be waiting for the supervisor.
        call.answer_apart(move || connect(socket.as_raw_fd(), &UnixAddr::new(&server.proc_path())?)).map(Some)
    }

    /// The place, if it is private and the kernel would refuse it or look elsewhere.
    fn left_to_us(&self, found: Result<Place, Missed>) -> Result<Option<Place>, Errno> {
        let layout = &self.plan.layout;
        match found {
            Ok(place) if place.entry.is_some() && layout.is_private(&place.path) => {
                Ok((self.has_redirected || !layout.has_own_sockets(&place.path)).then_some(place))
            }
            Err(missed) if self.has_redirected => Err(missed.errno),
            _ => Ok(None),
        }
    }
}
