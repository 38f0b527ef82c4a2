//! The proxy of one run. It is a script's only way to the network, and asks the gate about each connection.

#[cfg(any(fuzzing, test))]
pub(crate) mod fuzz;
mod http;
mod skills;

use std::cell::Cell;
use std::collections::HashMap;
use std::io::{self, Write};
use std::net::{IpAddr, Shutdown, SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

pub(super) use self::skills::Skills;
pub(crate) use self::skills::{RELAY_FLAG, relay};
use super::recorder::Recorder;
use crate::audit::Record;
use crate::base::sync::lock;
use crate::policy::{Confinement, Decision, Route};

pub(super) const MAX_OPEN: usize = 256;
/// Each is an event in the trace.
pub(super) const MAX_CONNECTIONS: usize = 10_000;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub(super) struct Egress {
    skills: Option<Arc<Skills>>,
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
pub(super) struct Log {
    pub(super) decisions: Vec<Decision>,
    /// Whether a connection was turned away for being one too many.
    pub(super) overflowed: bool,
}

impl Egress {
    pub(super) fn new(
        confinement: Arc<Confinement>,
        recorder: Arc<Recorder>,
        skills: Option<Skills>,
    ) -> Self {
        Self { skills: skills.map(Arc::new), confinement, recorder, shared: Arc::default() }
    }

    /// Each connection gets a thread that nobody waits for, as a lookup cannot be interrupted.
    pub(super) fn accept(&self, client: TcpStream) {
        let mut shared = lock(&self.shared);
        if shared.accepted == MAX_CONNECTIONS || shared.open.len() == MAX_OPEN {
            shared.log.overflowed = true;
            return;
        }
        shared.accepted += 1;
        let Self { skills, confinement, recorder, shared: all } = self.clone();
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
    skills: Option<Arc<Skills>>,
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
        if let Some(skills) = self.skills.as_ref().filter(|_| Skills::are_asked_for(&client)) {
            return skills.serve(client);
        }
        let mut from_client = io::BufReader::new(client.try_clone()?);
        let request = match http::Request::read(&mut from_client) {
            Ok(request) => request,
            Err(why) => {
                return http::refuse(&client, "400 Bad Request", &format!("cannot use this request: {why}"));
            }
        };
        // A lookup carries data too, so the decision on the name is on record before it.
        let is_on_record = Cell::new(false);
        let ruling = self.confinement.connect(&request.endpoint, &|by_name| {
            self.recorder.note(by_name).map_err(|problem| io::Error::other(problem.code))?;
            is_on_record.set(true);
            resolve(&request.endpoint.host)
        });
        let is_settled = is_on_record.get() && ruling.outcome.is_ok();
        let ruling = if is_settled { ruling } else { self.recorder.admit(ruling, Record::new()) };
        let denial = ruling.outcome.as_ref().err().map(|denial| (**denial).clone());
        lock(&self.shared).log.decisions.extend(ruling.taken.into_iter().chain(denial));
        let route = match ruling.outcome {
            Ok(permit) => permit.redeem(None).map_err(|problem| io::Error::other(problem.message))?,
            // The remedy names files of the operator's, which are none of the script's business.
            Err(denial) => {
                return http::refuse(
                    &client,
                    "403 Forbidden",
                    &format!("{} is not allowed ({})", denial.target, denial.code),
                );
            }
        };
        let server = self.open(route);
        // Nothing has been sent yet, so a connection that is not on record can still be dropped.
        let recorded = self.recorder.connected(&request.endpoint, server.as_ref().map(TcpStream::peer_addr));
        let server = match recorded.map_err(|problem| io::Error::other(problem.code)).and(server) {
            Ok(server) => server,
            Err(error) => {
                return http::refuse(
                    &client,
                    "502 Bad Gateway",
                    &format!("cannot reach {}: {error}", request.endpoint),
                );
            }
        };

        let (mut to_server, mut to_client) = (&server, &client);
        match &request.head {
            Some(head) => to_server.write_all(head)?,
            None => to_client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?,
        }
        thread::scope(|scope| {
            thread::Builder::new().spawn_scoped(scope, || {
                // A server that has heard enough may close early, and its answer still counts.
                let _ = request.copy_body(&mut from_client, &mut to_server);
                if request.head.is_none() {
                    shut(&server, Shutdown::Write);
                }
            })?;
            let copied = http::copy_response(&server, &mut to_client, request.head.is_some());
            shut(&client, Shutdown::Both);
            copied
        })
    }

    #[expect(
        clippy::disallowed_methods,
        reason = "permit: a `Route` comes only from the gate's decision on the host"
    )]
    fn open(&self, route: Route) -> io::Result<TcpStream> {
        let mut result = Err(io::ErrorKind::NotFound.into());
        for address in route? {
            // No connection is begun for a run that has ended.
            if result.is_err() && lock(&self.shared).open.contains_key(&self.id) {
                result = TcpStream::connect_timeout(&address, CONNECT_TIMEOUT);
            }
        }
        let server = result?;
        lock(&self.shared)
            .open
            .get_mut(&self.id)
            .ok_or(io::ErrorKind::ConnectionAborted)?
            .push(server.try_clone()?);
        server.set_nodelay(true).map(|()| server)
    }
}

#[expect(clippy::disallowed_methods, reason = "permit: the gate calls it only for a name that it allows")]
pub(super) fn resolve(name: &str) -> io::Result<Vec<IpAddr>> {
    Ok((name, 0).to_socket_addrs()?.map(|address: SocketAddr| address.ip()).collect())
}

/// It fails only for a socket that is shut already.
fn shut(socket: &TcpStream, how: Shutdown) {
    let _ = socket.shutdown(how);
}
