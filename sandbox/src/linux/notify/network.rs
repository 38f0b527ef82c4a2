//! Sockets. With namespaces the supervisor only watches. Without, it makes every connection
//! itself, and only ever to the proxy.

use std::ffi::OsStr;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::socket::{Backlog, UnixAddr, getsockname, listen};

use super::call::Call;
use super::{Answer, Supervisor};
use crate::linux::landlock::ABI_WITH_UNIX_PATHS;
use crate::linux::layout::Node;
use crate::linux::lookups::DNS_PORT;
use crate::linux::sys;
use crate::linux::wire::Event;
use crate::{PROXY, Refusal, Sighting};

enum Address {
    Internet(SocketAddr),
    /// A Unix socket, with its path unless it is abstract.
    Unix(Option<PathBuf>),
    Other,
}

impl Address {
    fn read(call: &Call, pointer: usize) -> Result<Self, Errno> {
        let bytes = call.read(
            call.arg(pointer),
            (call.int(pointer + 1).cast_unsigned() as usize).min(size_of::<libc::sockaddr_storage>()),
        )?;
        let (family, rest) = bytes.split_first_chunk().ok_or(Errno::EINVAL)?;
        let internet = |ip: Option<IpAddr>| {
            let (ip, port) = ip.zip(rest.first_chunk()).ok_or(Errno::EINVAL)?;
            Ok(Self::Internet(SocketAddr::new(ip.to_canonical(), u16::from_be_bytes(*port))))
        };
        match i32::from(u16::from_ne_bytes(*family)) {
            libc::AF_INET => {
                internet(rest.get(2..).and_then(<[u8]>::first_chunk::<4>).map(|ip| IpAddr::from(*ip)))
            }
            libc::AF_INET6 => {
                internet(rest.get(6..).and_then(<[u8]>::first_chunk::<16>).map(|ip| IpAddr::from(*ip)))
            }
            libc::AF_UNIX => {
                let path = rest.split(|byte| *byte == 0).next().filter(|path| !path.is_empty());
                let cwd = || std::fs::read_link(call.link_to(libc::AT_FDCWD)).unwrap_or_default();
                Ok(Self::Unix(path.map(|path| cwd().join(OsStr::from_bytes(path)))))
            }
            _ => Ok(Self::Other),
        }
    }
}

impl Supervisor<'_> {
    /// Only the kinds of socket that are refused come here, so that they can be reported.
    pub(super) fn socket(&mut self, call: &Call) -> Result<Answer, Errno> {
        match call.int(0) {
            // The C library tries its name cache with a socket that does not block.
            libc::AF_UNIX if call.int(1) & libc::SOCK_NONBLOCK == 0 => {
                self.caller.refused(Refusal::UnixSocket(None))
            }
            // An IPv6 one is how curl asks whether the machine has IPv6.
            libc::AF_INET => self.caller.refused(Refusal::Datagram),
            _ => {}
        }
        Err(Errno::EACCES)
    }

    pub(super) fn connect(&mut self, call: &Call) -> Result<Answer, Errno> {
        let address = Address::read(call, if call.number == libc::SYS_sendto { 4 } else { 1 });
        match &address {
            Ok(Address::Internet(PROXY)) if !self.has_namespaces() => return self.swap_for_proxy(call),
            Ok(Address::Internet(address)) if *address != PROXY => self.watch_connection(call, *address),
            Ok(Address::Unix(Some(path)))
                if !matches!(self.plan.layout.governing(path), Some((_, Node::Scratch))) =>
            {
                self.caller.refused(Refusal::UnixSocket(Some(path.clone())));
            }
            _ => {}
        }
        // From this ABI on, the kernel refuses whatever else the call may have become meanwhile.
        let is_checked =
            matches!(address, Ok(Address::Unix(_))) && self.plan.landlock_abi >= ABI_WITH_UNIX_PATHS;
        if self.has_namespaces() || is_checked { Ok(Answer::Continue) } else { Err(Errno::EACCES) }
    }

    fn watch_connection(&mut self, call: &Call, address: SocketAddr) {
        let is_own = self.has_namespaces() && (address.ip().is_loopback() || address.ip().is_unspecified());
        if !sys::is_tcp(&call.link_to(call.int(0))) {
            if !is_own || address.port() == DNS_PORT {
                self.caller.refused(Refusal::Datagram);
            }
            if !is_own && self.plan.profile.is_watched {
                self.caller.tell(Event::Saw(Sighting::Datagram(address)));
            }
        } else if is_own && is_listening(call, address.port()) {
            self.caller.tell(Event::Reached(address));
        } else {
            self.caller.refused(Refusal::Connect(address));
        }
    }

    /// Replaces the caller's descriptor, whatever it was, with a connection to the proxy.
    fn swap_for_proxy(&mut self, call: &Call) -> Result<Answer, Errno> {
        let flags = call.proc_value(format_args!("fdinfo/{}", call.int(0)), "flags:")?;
        let flags = OFlag::from_bits_retain(i32::from_str_radix(&flags, 8).map_err(|_| Errno::EBADF)?);
        // Clients set TCP's options, so a Unix pair serves only where loopback is down.
        let pair = tcp_pair().or_else(|_| UnixStream::pair().map(|(a, b)| (a.into(), b.into())));
        let (theirs, ours) = pair.map_err(|_| Errno::ECONNREFUSED)?;
        fcntl(&theirs, FcntlArg::F_SETFL(flags & OFlag::O_NONBLOCK))?;
        call.give(theirs.as_raw_fd(), Some(call.int(0)), flags.contains(OFlag::O_CLOEXEC))?;
        self.caller.forward(ours.as_fd());
        Ok(Answer::Done)
    }

    /// `bind` and `listen`, without namespaces. Only a Unix socket can be kept private.
    pub(super) fn serve(&mut self, call: &Call) -> Result<Answer, Errno> {
        if self.plan.landlock_abi >= ABI_WITH_UNIX_PATHS {
            if call.number == libc::SYS_bind && matches!(Address::read(call, 1), Ok(Address::Unix(_))) {
                return Ok(Answer::Continue);
            }
            let socket = call.process().and_then(|process| sys::borrow_descriptor(process, call.int(0)));
            if let (libc::SYS_listen, Ok(socket)) = (call.number, socket)
                && getsockname::<UnixAddr>(socket.as_raw_fd()).is_ok()
            {
                return call
                    .still_waits()
                    .and_then(|()| listen(&socket, Backlog::MAXCONN))
                    .map(|()| Answer::Done);
            }
        }
        // urllib3 binds to `::1` to learn whether the machine has IPv6.
        if !matches!(Address::read(call, 1), Ok(Address::Internet(SocketAddr::V6(address))) if address.port() == 0)
        {
            self.caller.refused(Refusal::Listen);
        }
        Err(Errno::EACCES)
    }
}

fn tcp_pair() -> io::Result<(OwnedFd, OwnedFd)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let client = TcpStream::connect_timeout(&listener.local_addr()?, std::time::Duration::from_secs(1))?;
    // Another process on the machine may have been quicker.
    loop {
        let (server, peer) = listener.accept()?;
        if peer == client.local_addr()? {
            return Ok((client.into(), server.into()));
        }
    }
}

/// Whether something in the caller's network namespace listens on a port.
fn is_listening(call: &Call, port: u16) -> bool {
    const LISTEN: &str = "0A";
    let port = format!(":{port:04X}");
    ["net/tcp", "net/tcp6"].into_iter().filter_map(|table| std::fs::read_to_string(call.proc(table)).ok()).any(|table| {
        table.lines().any(|line| matches!(line.split_whitespace().take(4).collect::<Vec<_>>().as_slice(), [_, local, _, LISTEN] if local.ends_with(&port)))
    })
}
