//! The proxy of one run. It is the program's only way to the network.
//!
//! Each connection to a host needs a permit. A host that has rules or a bound secret is *inspected*: the proxy
//! opens its TLS, and each request needs a permit too. Any other host gets a tunnel.

mod bound;
mod fault;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod lookout;
mod message;
mod scrub;
mod session;
mod skills;
pub(crate) mod tls;
mod upstream;
mod websocket;

use std::collections::BTreeSet;
use std::io;
use std::net::{SocketAddr, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use skillbridge_base::problem::Problem;
use skillbridge_base::sync::lock;
use skillbridge_policy::{Action, Confinement, Decision, Endpoint, HttpRequest, Route, Ruling};
use tokio::sync::watch;

pub(crate) use self::bound::BoundSecrets;
pub use self::fault::Fault;
pub(crate) use self::lookout::Lookout;
pub use self::skills::{RELAY_FLAG, SkillService, call_gateway, relay};
use self::tls::Authority;
use self::upstream::Dialer;
pub(crate) use self::upstream::has_company_proxy;
pub use self::upstream::resolve_host;
use crate::audit::Record;
use crate::{Permit, Recorder, permit};

pub const MAX_OPEN_CONNECTIONS: usize = 256;
/// How many connections and requests a run may make in one hour. Each is a record in the audit log.
pub const MAX_HOURLY_USES: usize = 100_000;
/// How many allows, and how many denials, a [`Traffic`] keeps in memory.
const MAX_KEPT_DECISIONS: usize = 10_000;
const MAX_KEPT_TEXT_BYTES: usize = 1024;
const MAX_FAULTS: usize = 20;

/// What a run needs to inspect hosts. Neither the secrets' values nor the authority's key leave this process.
#[derive(Default)]
pub(crate) struct Inspection {
    pub(crate) secrets: BoundSecrets,
    /// `None` if the run inspects no host.
    pub(crate) authority: Option<Authority>,
    pub(crate) lookout: Option<Arc<Lookout>>,
}

/// What a run has done on the network.
#[derive(Clone, Default)]
pub struct Traffic {
    /// The decisions on its connections and requests.
    pub decisions: Vec<Decision>,
    /// What went wrong although policy allowed it, each with its host.
    pub faults: BTreeSet<(String, Fault)>,
    /// The bound secrets whose values have not been sent anywhere.
    pub unused_secrets: Vec<String>,
    /// Whether a connection or a request was turned away because of a limit.
    pub overflowed: bool,
    /// The indices of the guard's phrases that were sent.
    pub phrases: BTreeSet<usize>,
    denials: usize,
}

pub(crate) struct Egress {
    /// It is replaced when the user or the policy changes what a guarded agent may reach.
    confinement: Mutex<Arc<Confinement>>,
    is_guarded: bool,
    recorder: Arc<Recorder>,
    inspection: Arc<Inspection>,
    dialer: Dialer,
    has_ended: watch::Sender<bool>,
    tally: Mutex<Tally>,
}

struct Tally {
    open: usize,
    uses: usize,
    counted_since: Instant,
    /// The inspected hosts for which a client has accepted the run's certificate.
    trusted: BTreeSet<String>,
    traffic: Traffic,
}

impl Egress {
    pub(crate) fn new(
        confinement: Arc<Confinement>,
        recorder: Arc<Recorder>,
        inspection: Arc<Inspection>,
        is_guarded: bool,
    ) -> Self {
        let (trusted, traffic) = Default::default();
        let tally = Tally { open: 0, uses: 0, counted_since: Instant::now(), trusted, traffic }.into();
        Self {
            confinement: confinement.into(),
            is_guarded,
            recorder,
            inspection,
            dialer: Dialer::default(),
            has_ended: watch::Sender::new(false),
            tally,
        }
    }

    pub(crate) fn confinement(&self) -> Arc<Confinement> {
        lock(&self.confinement).clone()
    }

    pub(crate) fn replace_confinement(&self, confinement: Arc<Confinement>) {
        *lock(&self.confinement) = confinement;
    }

    /// Each connection gets a thread that nobody waits for, because a name lookup cannot be interrupted. One that
    /// the program made `to` an address counts as a tunnel to that.
    pub(crate) fn accept(
        self: &Arc<Self>,
        client: TcpStream,
        to: Option<SocketAddr>,
        skills: Option<SkillService>,
    ) {
        let Some(slot) = Slot::take(self) else { return };
        // Without a thread, or after an error, the script sees its connection closed.
        let _ = std::thread::Builder::new().spawn(move || slot.serve(client, to.map(endpoint_of), skills));
    }

    /// What has happened since the last call.
    pub(crate) fn take_traffic(&self) -> Traffic {
        let Tally { traffic, trusted, .. } = &mut *lock(&self.tally);
        // Clients also open connections that they turn out not to need.
        traffic.faults.retain(|(host, fault)| *fault != Fault::Distrusted || !trusted.contains(host));
        let phrases =
            self.inspection.lookout.iter().flat_map(|lookout| lock(&lookout.seen).clone()).collect();
        Traffic { unused_secrets: self.inspection.secrets.unused(), phrases, ..std::mem::take(traffic) }
    }

    pub(crate) fn decisions_so_far(&self) -> Vec<Decision> {
        lock(&self.tally).traffic.decisions.clone()
    }

    pub(crate) fn may_reach(&self, address: SocketAddr) -> bool {
        self.confinement().connect(&endpoint_of(address), &|_| Ok(Vec::new())).outcome.is_ok()
    }

    /// Closes every connection.
    pub(crate) fn finish(&self) -> Traffic {
        self.has_ended.send_replace(true);
        self.take_traffic()
    }

    fn inspects(&self, endpoint: &Endpoint) -> bool {
        self.inspection.secrets.are_bound_to(endpoint) || self.confinement().has_rules_for(endpoint)
    }

    fn authorize_connection(&self, endpoint: &Endpoint) -> Result<Permit<Route>, Refused> {
        self.count_use()?;
        let resolve = || self.dialer.look_up(endpoint);
        self.keep(permit::issue_for_connection(&self.recorder, &self.confinement(), endpoint, &resolve))
    }

    fn authorize_request(&self, request: &HttpRequest) -> Result<Permit<()>, Refused> {
        self.count_use()?;
        self.keep(permit::issue(&self.recorder, self.confinement().request(request), None, &Record::new()))
    }

    fn count_use(&self) -> Result<(), Refused> {
        let mut tally = lock(&self.tally);
        if tally.counted_since.elapsed() > Duration::from_secs(3600) {
            (tally.uses, tally.counted_since) = (0, Instant::now());
        }
        tally.uses += 1;
        let is_too_many = tally.uses > MAX_HOURLY_USES;
        tally.traffic.overflowed |= is_too_many;
        if is_too_many { Err(Refused::TooMany) } else { Ok(()) }
    }

    fn keep<T>(&self, Ruling { decisions, outcome }: Ruling<T>) -> Result<T, Refused> {
        let traffic = &mut lock(&self.tally).traffic;
        // A session lasts for days, and its summary needs each host once.
        let is_known = |new: &Decision| {
            (new.allowed && new.action != Action::Connect)
                || traffic
                    .decisions
                    .iter()
                    .any(|old| (old.allowed, &old.target) == (new.allowed, &new.target))
        };
        match &outcome {
            _ if self.is_guarded
                && outcome
                    .as_ref()
                    .err()
                    .map(|denial| &**denial)
                    .or(decisions.first())
                    .is_some_and(is_known) => {}
            Ok(_) if traffic.decisions.len() < MAX_KEPT_DECISIONS => {
                traffic.decisions.extend(decisions.into_iter().map(shortened))
            }
            Err(denial) if traffic.denials < MAX_KEPT_DECISIONS => {
                traffic.denials += 1;
                traffic.decisions.push(shortened(Decision::clone(denial)));
            }
            _ => {}
        }
        outcome.map_err(Refused::Denied)
    }

    fn note(&self, endpoint: &Endpoint, fault: Fault) {
        let faults = &mut lock(&self.tally).traffic.faults;
        if faults.len() < MAX_FAULTS {
            faults.insert((endpoint.to_string(), fault));
        }
    }

    /// Records the denial of a request that no policy could allow.
    fn deny(&self, target: &str, endpoint: &Endpoint, fault: Fault) -> Refused {
        if let Err(refused) = self.count_use() {
            return refused;
        }
        let problem = Problem::new("request.refused", fault.to_string(), fault.to_string());
        let denial =
            self.recorder.record_denial(Decision::denial(Action::HttpRequest, target, "proxy", problem));
        let _ = self.keep(Ruling::<()> { decisions: Vec::new(), outcome: Err(denial.into()) });
        Refused::Failed(endpoint.clone(), fault)
    }

    /// Notes a fault that keeps a request from being answered.
    fn fail(&self, endpoint: &Endpoint, fault: Fault) -> Refused {
        self.note(endpoint, fault.clone());
        Refused::Failed(endpoint.clone(), fault)
    }
}

fn endpoint_of(address: SocketAddr) -> Endpoint {
    Endpoint { host: address.ip().to_string(), port: address.port() }
}

/// A request's path may be very long, and many decisions are kept.
fn shortened(mut decision: Decision) -> Decision {
    for text in [&mut decision.target, &mut decision.reason] {
        text.truncate(text.floor_char_boundary(MAX_KEPT_TEXT_BYTES));
        text.shrink_to_fit();
    }
    decision
}

/// Why the proxy answers a request itself.
enum Refused {
    Malformed(&'static str),
    Denied(Box<Decision>),
    TooMany,
    Failed(Endpoint, Fault),
    /// The server closed a connection that was kept alive. Clients try again if theirs is closed too.
    Stale,
}

/// One of the connections that a run may have open.
struct Slot(Arc<Egress>);

impl Slot {
    fn take(egress: &Arc<Egress>) -> Option<Self> {
        let mut tally = lock(&egress.tally);
        if tally.open == MAX_OPEN_CONNECTIONS {
            tally.traffic.overflowed = true;
            return None;
        }
        tally.open += 1;
        Some(Self(egress.clone()))
    }

    /// The connection has a runtime of its own, so a lookup or a write to the log holds up no other.
    fn serve(&self, client: TcpStream, to: Option<Endpoint>, skills: Option<SkillService>) -> io::Result<()> {
        if let Some(serve_skills) = skills.filter(|_| to.is_none() && skills::take_greeting(&client)) {
            return serve_skills(client);
        }
        client.set_nonblocking(true)?;
        // Where loopback is down, the sandbox hands over a Unix socket, which has no such option.
        let _ = client.set_nodelay(true);
        let mut has_ended = self.0.has_ended.subscribe();
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            tokio::select! {
                biased;
                _ = has_ended.wait_for(|has_ended| *has_ended) => Ok(()),
                served = session::serve(&self.0, Box::new(tokio::net::TcpStream::from_std(client)?), to) => served,
            }
        })
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        lock(&self.0.tally).open -= 1;
    }
}
