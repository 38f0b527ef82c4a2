//! The proxy of one run. It is the program's only way to the network, and needs a permit for each connection.

#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod http;
mod skills;

use std::collections::HashMap;
use std::io::{self, BufReader, Write};
use std::net::{IpAddr, Shutdown, SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use skillbridge_base::sync::lock;
use skillbridge_policy::{Confinement, Decision, Endpoint, Route};

pub use self::skills::{RELAY_FLAG, SkillService, relay};
use crate::{Permit, Recorder, permit};

pub const MAX_OPEN_CONNECTIONS: usize = 256;
/// For a whole run. Each connection is an event in the trace, which is kept in memory.
pub const MAX_CONNECTIONS: usize = 10_000;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub(crate) struct Egress {
    confinement: Arc<Confinement>,
    recorder: Arc<Recorder>,
    shared: Arc<Mutex<Shared>>,
}

#[derive(Default)]
struct Shared {
    accepted: usize,
    /// The sockets of each open connection, so that the end of the run can shut them.
    open: HashMap<usize, Vec<TcpStream>>,
    log: Log,
}

#[derive(Clone, Default)]
pub(crate) struct Log {
    pub(crate) decisions: Vec<Decision>,
    /// Whether a connection was turned away because of a limit.
    pub(crate) overflowed: bool,
}

impl Egress {
    pub(crate) fn new(confinement: Arc<Confinement>, recorder: Arc<Recorder>) -> Self {
        Self { confinement, recorder, shared: Arc::default() }
    }

    /// Each connection gets a thread that nobody waits for, because a name lookup cannot be interrupted.
    pub(crate) fn accept(&self, client: TcpStream, skills: Option<SkillService>) {
        let mut shared = lock(&self.shared);
        if shared.accepted == MAX_CONNECTIONS || shared.open.len() == MAX_OPEN_CONNECTIONS {
            shared.log.overflowed = true;
            return;
        }
        shared.accepted += 1;
        let Self { confinement, recorder, shared: all } = self.clone();
        let connection = Connection { id: shared.accepted, skills, confinement, recorder, shared: all };
        shared.open.insert(connection.id, client.try_clone().into_iter().collect());
        drop(shared);
        // Without a thread, or after an error, the script sees its connection closed.
        let _ = thread::Builder::new().spawn(move || connection.serve(client));
    }

    pub(super) fn decisions_from(&self, first: usize) -> Vec<Decision> {
        lock(&self.shared).log.decisions.iter().skip(first).cloned().collect()
    }

    pub(super) fn finish(&self) -> Log {
        let mut shared = lock(&self.shared);
        shared.open.drain().flat_map(|(_, sockets)| sockets).for_each(|socket| shut(&socket, Shutdown::Both));
        shared.log.clone()
    }
}

struct Connection {
    id: usize,
    skills: Option<SkillService>,
    confinement: Arc<Confinement>,
    recorder: Arc<Recorder>,
    shared: Arc<Mutex<Shared>>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        lock(&self.shared)
            .open
            .remove(&self.id)
            .into_iter()
            .flatten()
            .for_each(|socket| shut(&socket, Shutdown::Both));
    }
}

impl Connection {
    fn serve(&self, client: TcpStream) -> io::Result<()> {
        if let Some(serve_skills) = self.skills.as_ref().filter(|_| skills::take_greeting(&client)) {
            return serve_skills(client);
        }
        let mut from_client = BufReader::new(client.try_clone()?);
        let request = match http::Request::read(&mut from_client) {
            Ok(request) => request,
            Err(why) => {
                return http::refuse(&client, "400 Bad Request", &format!("cannot use this request: {why}"));
            }
        };
        let permit = match self.authorize(&request.endpoint) {
            Ok(permit) => permit,
            // The remedy is left out, since it names the operator's files.
            Err(denial) => {
                let why = format!("{} is not allowed ({})", denial.target, denial.code);
                return http::refuse(&client, "403 Forbidden", &why);
            }
        };
        let server = self.connect(permit);
        // Nothing has been sent yet, so a connection that cannot be recorded can still be dropped.
        let recorded = self.recorder.connected(&request.endpoint, server.as_ref().map(TcpStream::peer_addr));
        match recorded.map_err(|problem| io::Error::other(problem.code)).and(server) {
            Ok(server) => exchange(&request, from_client, &client, &server),
            Err(error) => http::refuse(
                &client,
                "502 Bad Gateway",
                &format!("cannot reach {}: {error}", request.endpoint),
            ),
        }
    }

    fn authorize(&self, endpoint: &Endpoint) -> Result<Permit<Route>, Box<Decision>> {
        let ruling = permit::issue_for_connection(&self.recorder, &self.confinement, endpoint, resolve_host);
        let denial = ruling.outcome.as_ref().err().map(|denial| (**denial).clone());
        lock(&self.shared).log.decisions.extend(ruling.decisions.into_iter().chain(denial));
        ruling.outcome
    }

    fn connect(&self, permit: Permit<Route>) -> io::Result<TcpStream> {
        let mut result = Err(io::ErrorKind::NotFound.into());
        for address in permit.redeem(None).map_err(|problem| io::Error::other(problem.message))?? {
            // No connection is begun for a run that has ended.
            if result.is_err() && lock(&self.shared).open.contains_key(&self.id) {
                result = TcpStream::connect_timeout(&address, CONNECT_TIMEOUT);
            }
        }
        let server = result?;
        let mut shared = lock(&self.shared);
        shared.open.get_mut(&self.id).ok_or(io::ErrorKind::ConnectionAborted)?.push(server.try_clone()?);
        server.set_nodelay(true).map(|()| server)
    }
}

/// Copies in both directions until the server has finished: a tunnel's bytes, or one request and its response.
fn exchange(
    request: &http::Request,
    mut from_client: BufReader<TcpStream>,
    client: &TcpStream,
    server: &TcpStream,
) -> io::Result<()> {
    let (mut to_server, mut to_client) = (server, client);
    match &request.head {
        Some(head) => to_server.write_all(head)?,
        None => to_client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?,
    }
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, || {
            // A server may close early once it has read enough, and its answer still counts.
            let _ = request.copy_body(&mut from_client, &mut to_server);
            if request.head.is_none() {
                shut(server, Shutdown::Write);
            }
        })?;
        let copied = http::copy_response(server, &mut to_client, request.head.is_some());
        shut(client, Shutdown::Both);
        copied
    })
}

pub fn resolve_host(name: &str) -> io::Result<Vec<IpAddr>> {
    Ok((name, 0).to_socket_addrs()?.map(|address: SocketAddr| address.ip()).collect())
}

/// It fails only for a socket that is shut already.
fn shut(socket: &TcpStream, how: Shutdown) {
    let _ = socket.shutdown(how);
}
