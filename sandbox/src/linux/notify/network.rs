//! Sockets. With namespaces the supervisor only watches. Without, it makes every connection
//! itself, and only ever to the proxy or to one of the run's own [`servers`].

use std::ffi::OsStr;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::socket::{Backlog, UnixAddr, getsockname, listen};

use super::call::Call;
use super::{Answer, Supervisor, servers};
use crate::linux::files::errno;
use crate::linux::landlock::ABI_WITH_UNIX_PATHS;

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
                Ok(Self::Unix(path.map(|path| OsStr::from_bytes(path).into())))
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
            Ok(Address::Internet(PROXY)) if !self.has_namespaces() => return self.swap_for_proxy(call, None),
            Ok(Address::Internet(address))
                if call.number == libc::SYS_connect && self.is_of_the_host(call, *address) =>
            {
                return self.swap_for_proxy(call, Some(*address));
            }
            Ok(Address::Internet(address)) if !self.has_namespaces() && is_local(*address) => {
                return self.swap_for_own_server(call, *address);
            }
            Ok(Address::Internet(address)) if *address != PROXY => self.watch_connection(call, *address),
            Ok(Address::Unix(Some(path))) => {
                if let Some(answer) = self.files.connect_socket(call, path, self.has_unix_sockets())? {
                    return Ok(answer);
                }
            }
            _ => {}
        }
        // From this ABI on, the kernel refuses whatever else the call may have become meanwhile.
        let is_checked = matches!(address, Ok(Address::Unix(_))) && self.has_unix_sockets();
        if self.has_namespaces() || is_checked { Ok(Answer::Continue) } else { Err(Errno::EACCES) }
    }

    /// Whether a connection is meant for a server on the host's loopback that the run may reach.
    fn is_of_the_host(&mut self, call: &Call, address: SocketAddr) -> bool {
        address.ip().is_loopback()
            && address != PROXY
            && self.caller.is_reachable(address)
            && sys::is_tcp(&call.link_to(call.int(0)))
            && !self.ports().contains(&address.port())
    }

    fn watch_connection(&mut self, call: &Call, address: SocketAddr) {
        let is_own = self.has_namespaces() && is_local(address);
        if !sys::is_tcp(&call.link_to(call.int(0))) {
            if !is_own || address.port() == DNS_PORT {
                self.caller.refused(Refusal::Datagram);
            }
            if !is_own && self.plan.profile.is_watched {
                self.caller.tell(Event::Saw(Sighting::Datagram(address)));
            }
        } else if is_own && servers::listeners().any(|(port, _)| port == address.port()) {
            self.caller.tell(Event::Reached(address));
        } else {
            self.caller.refused(Refusal::Connect(address));
        }
    }

    /// Replaces the caller's descriptor, whatever it was, with a connection to the proxy.
    fn swap_for_proxy(&mut self, call: &Call, to: Option<SocketAddr>) -> Result<Answer, Errno> {
        // Clients set TCP's options, so a Unix pair serves only where loopback is down.
        let pair = tcp_pair().or_else(|_| UnixStream::pair().map(|(a, b)| (a.into(), b.into())));
        let (theirs, ours) = pair.map_err(|_| Errno::ECONNREFUSED)?;
        swap(call, &theirs)?;
        self.caller.forward(ours.as_fd(), to);
        Ok(Answer::Done)
    }

    fn swap_for_own_server(&mut self, call: &Call, address: SocketAddr) -> Result<Answer, Errno> {
        let Some(connection) = self.servers.connect(address) else {
            self.caller.refused(Refusal::Connect(address));
            // As in a network of the run's own, so that a program that waits for its server tries again.
            return Err(Errno::ECONNREFUSED);
        };
        self.caller.tell(Event::Reached(address));
        swap(call, &connection)
    }

    pub(super) fn bind(&mut self, call: &Call) -> Result<Answer, Errno> {
        match Address::read(call, 1)? {
            Address::Unix(path) if self.has_unix_sockets() => {
                let is_done = path.map_or(Ok(false), |path| self.files.bind_socket(call, &path))?;
                // Landlock refuses whatever else the call may have become meanwhile.
                Ok(if is_done { Answer::Done } else { Answer::Continue })
            }
            Address::Internet(address)
                if self.has_namespaces() && sys::is_tcp(&call.link_to(call.int(0))) =>
            {
                self.relay.open(address.port()).map(|()| Answer::Continue).map_err(errno)
            }
            _ if self.has_namespaces() => Ok(Answer::Continue),
            Address::Internet(address) if is_local(address) => self.swap_for_listener(call, address),
            _ => {
                self.caller.refused(Refusal::Listen);
                Err(Errno::EACCES)
            }
        }
    }

    /// Without namespaces. The kernel never gets the program's own call, which would bind any address.
    pub(super) fn listen(&mut self, call: &Call) -> Result<Answer, Errno> {
        let link = call.link_to(call.int(0));
        if self.servers.has(std::fs::metadata(&link).map_err(|_| Errno::EBADF)?.ino()) {
            return Ok(Answer::Done);
        }
        if sys::is_tcp(&link) {
            return self.swap_for_listener(call, (Ipv4Addr::LOCALHOST, 0).into());
        }
        let socket = call.borrow(0).ok().filter(|socket| getsockname::<UnixAddr>(socket.as_raw_fd()).is_ok());
        match socket.filter(|_| self.has_unix_sockets()) {
            Some(socket) => listen(&socket, Backlog::MAXCONN).map(|()| Answer::Done),
            None => {
                self.caller.refused(Refusal::Listen);
                Err(Errno::EACCES)
            }
        }
    }

    fn swap_for_listener(&mut self, call: &Call, address: SocketAddr) -> Result<Answer, Errno> {
        match self.servers.listen(address, self.plan.profile.listen.contains(&address.port())).map_err(errno)
        {
            Ok(listener) => swap(call, &listener),
            // The kernel cannot sign segments.
            Err(Errno::ENOPROTOOPT | Errno::EOPNOTSUPP) => {
                self.caller.refused(Refusal::Listen);
                Err(Errno::EACCES)
            }
            Err(error) => Err(error),
        }
    }

    fn has_unix_sockets(&self) -> bool {
        self.plan.landlock_abi >= ABI_WITH_UNIX_PATHS
    }

    /// The ports on which the program is listening.
    pub(in crate::linux) fn ports(&mut self) -> Vec<u16> {
        let mut ports: Vec<_> = match self.has_namespaces() {
            true => servers::listeners().map(|(port, _)| port).filter(|port| *port != PROXY.port()).collect(),
            false => self.servers.ports(),
        };
        ports.sort_unstable();
        ports.dedup();
        ports
    }
}

fn is_local(address: SocketAddr) -> bool {
    address.ip().is_loopback() || address.ip().is_unspecified()
}

/// Puts one of our sockets in the place of the call's first argument, whatever that was.
fn swap(call: &Call, ours: &impl AsFd) -> Result<Answer, Errno> {
    let flags = call.proc_value(format_args!("fdinfo/{}", call.int(0)), "flags:")?;
    let flags = OFlag::from_bits_retain(i32::from_str_radix(&flags, 8).map_err(|_| Errno::EBADF)?);
    fcntl(ours, FcntlArg::F_SETFL(flags & OFlag::O_NONBLOCK))?;
    call.give(ours.as_fd().as_raw_fd(), Some(call.int(0)), flags.contains(OFlag::O_CLOEXEC))
        .map(|()| Answer::Done)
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
