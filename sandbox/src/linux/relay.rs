//! Lets the host reach a granted port in the run's own network.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use socket2::{Domain, Socket, Type};

const MAX_CONNECTIONS: usize = 128;
/// How long the last answers of a server that has ended may take to get out.
const LAST_WORDS: Duration = Duration::from_millis(500);

pub(super) struct Relay {
    /// Sockets of the host's network. One is bound only when the program binds its port, since another run
    /// with the same grant may be using that.
    unbound: HashMap<u16, Socket>,
    connections: Arc<AtomicUsize>,
}

impl Relay {
    /// Call it before leaving the host's network.
    pub(super) fn new(ports: &[u16]) -> io::Result<Self> {
        let unbound = ports.iter().map(|port| Ok((*port, Socket::new(Domain::IPV4, Type::STREAM, None)?)));
        Ok(Self { unbound: unbound.collect::<io::Result<_>>()?, connections: Arc::default() })
    }

    /// Starts to pass connections on, if the port is granted. Call it from within the run's network.
    pub(super) fn open(&mut self, port: u16) -> io::Result<()> {
        let Some(socket) = self.unbound.get(&port) else { return Ok(()) };
        socket.set_reuse_address(true)?;
        socket.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, port)).into())?;
        socket.listen(libc::SOMAXCONN)?;
        let (listener, connections) =
            (self.unbound.remove(&port).map(TcpListener::from), self.connections.clone());
        spawn(move || {
            for outer in listener.iter().flat_map(TcpListener::incoming).flatten() {
                if connections.load(Ordering::Relaxed) < MAX_CONNECTIONS {
                    let counted = Counted::new(&connections);
                    let _ = spawn(move || drop((pass(&outer, port), counted)));
                }
            }
        })
    }

    pub(super) fn drain(&self) {
        let started = Instant::now();
        while self.connections.load(Ordering::Relaxed) > 0 && started.elapsed() < LAST_WORDS {
            thread::sleep(Duration::from_millis(2));
        }
    }
}

struct Counted(Arc<AtomicUsize>);

impl Counted {
    fn new(count: &Arc<AtomicUsize>) -> Self {
        count.fetch_add(1, Ordering::Relaxed);
        Self(count.clone())
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new().stack_size(128 << 10).spawn(work).map(drop)
}

fn pass(outer: &TcpStream, port: u16) -> io::Result<()> {
    let loopback = [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()];
    let inner = TcpStream::connect(loopback.map(|address| SocketAddr::new(address, port)).as_slice())?;
    let copy = |mut from: &TcpStream, mut to: &TcpStream| {
        let _ = to.set_nodelay(true);
        let _ = io::copy(&mut from, &mut to);
        let _ = to.shutdown(Shutdown::Write);
    };
    thread::scope(|scope| {
        thread::Builder::new().stack_size(128 << 10).spawn_scoped(scope, || copy(outer, &inner))?;
        copy(&inner, outer);
        Ok(())
    })
}
