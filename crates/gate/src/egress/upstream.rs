//! Connections to servers, made directly or through the company's proxy that the gateway's environment names.

use std::collections::BTreeSet;
use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::Duration;

use http_body_util::Empty;
use hyper::body::{Body, Bytes};
use hyper::client::conn::http1::{Builder, SendRequest};
use hyper::header::{HOST, HeaderValue, PROXY_AUTHORIZATION};
use hyper::{Request, StatusCode};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use skillbridge_base::env;
use skillbridge_base::sync::lock;
use skillbridge_base::words::root_cause;
use skillbridge_policy::{Endpoint, Route};
use skillbridge_sandbox::is_port_of_a_sandbox;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::bound::Channel;
use super::lookout::Watched;
use super::message::Destination;
use super::{Egress, Fault, tls};
use crate::Permit;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Behind a company's proxy, the machine's own resolver may never answer.
const PROXIED_LOOKUP_TIMEOUT: Duration = Duration::from_secs(1);
const FOR_TLS: [&str; 2] = ["HTTPS_PROXY", "https_proxy"];
const FOR_PLAIN: [&str; 2] = ["HTTP_PROXY", "http_proxy"];

pub(super) trait Duplex: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Duplex for T {}
pub(super) type Stream = Box<dyn Duplex>;

pub fn resolve_host(name: &str) -> io::Result<Vec<IpAddr>> {
    Ok((name, 0).to_socket_addrs()?.map(|address: SocketAddr| address.ip()).collect())
}

pub(crate) fn has_company_proxy() -> bool {
    env::first_of(&[FOR_TLS, FOR_PLAIN].concat()).is_some()
}

/// There is no `Debug`, since it may hold a password.
pub(super) struct CompanyProxy {
    pub(super) variable: &'static str,
    pub(super) login: Option<HeaderValue>,
    at: Destination,
}

impl CompanyProxy {
    /// The proxy for a tunnel to this host, or else for a plain request to it.
    pub(super) fn towards(endpoint: &Endpoint, is_tunnel: bool) -> Result<Option<Self>, Fault> {
        let names @ [variable, _] = if is_tunnel { FOR_TLS } else { FOR_PLAIN };
        let Some(address) = env::first_of(&names) else { return Ok(None) };
        if skillbridge_base::http::is_exempt_from_proxy(&endpoint.host, endpoint.port) {
            return Ok(None);
        }
        let found =
            Matcher::builder().all(address).build().intercept(&hyper::Uri::from_static("http://any/"));
        match found
            .and_then(|found| Some((Destination::of_url(found.uri()).ok()?, found.basic_auth().cloned())))
        {
            // To a proxy elsewhere, `localhost` would be another machine.
            found
                if endpoint.is_loopback()
                    && !found.as_ref().is_some_and(|(at, _)| at.endpoint.is_loopback()) =>
            {
                Ok(None)
            }
            Some((at, login)) => Ok(Some(Self { variable, login, at })),
            None => Err(Fault::InvalidProxy(variable)),
        }
    }

    fn unreachable(&self, error: &dyn std::error::Error) -> Fault {
        Fault::ProxyUnreachable(self.variable, root_cause(error))
    }

    /// It is sent the name, since many proxies refuse an address.
    async fn tunnel(&self, stream: Stream, endpoint: &Endpoint) -> Result<Stream, Fault> {
        let mut request = Request::connect(endpoint.to_string()).header(HOST, endpoint.to_string());
        if let Some(login) = &self.login {
            request = request.header(PROXY_AUTHORIZATION, login);
        }
        let request = request.body(Empty::<Bytes>::new()).map_err(|error| self.unreachable(&error))?;
        let exchange = async { speak_http(stream).await?.send_request(request).await };
        let response = exchange.await.map_err(|error| self.unreachable(&error))?;
        match response.status() {
            status if status.is_success() => {}
            StatusCode::PROXY_AUTHENTICATION_REQUIRED | StatusCode::UNAUTHORIZED => {
                return Err(Fault::ProxyLogin(self.variable));
            }
            status => return Err(Fault::ProxyRefused(self.variable, status.as_u16())),
        }
        let tunnel = hyper::upgrade::on(response).await.map_err(|error| self.unreachable(&error))?;
        Ok(Box::new(TokioIo::new(tunnel)))
    }
}

/// What a run's connections share.
#[derive(Default)]
pub(super) struct Dialer {
    tls: OnceLock<Result<Arc<ClientConfig>, rustls::Error>>,
    /// The names for which the resolver gave no answer in time.
    unanswered: Mutex<BTreeSet<String>>,
}

impl Dialer {
    /// A name is looked up even if the company's proxy is sent it, so that policy sees any address that is known here.
    pub(super) fn look_up(&self, endpoint: &Endpoint) -> io::Result<Vec<IpAddr>> {
        let is_proxied = |is_tunnel| !matches!(CompanyProxy::towards(endpoint, is_tunnel), Ok(None));
        if endpoint.is_loopback() || !is_proxied(endpoint.port != 80) {
            return resolve_host(&endpoint.host);
        }
        if !lock(&self.unanswered).contains(&endpoint.host) {
            let ((sender, receiver), name) = (mpsc::channel(), endpoint.host.clone());
            std::thread::Builder::new().spawn(move || sender.send(resolve_host(&name)))?;
            match receiver.recv_timeout(PROXIED_LOOKUP_TIMEOUT) {
                Ok(answer) => return answer,
                Err(_) => _ = lock(&self.unanswered).insert(endpoint.host.clone()),
            }
        }
        Err(io::ErrorKind::TimedOut.into())
    }

    async fn secure(&self, stream: Stream, host: &str) -> io::Result<Stream> {
        let config = self.tls.get_or_init(tls::client_config).clone().map_err(io::Error::other)?;
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        Ok(Box::new(in_time(TlsConnector::from(config).connect(name, stream)).await??))
    }
}

/// A connection on which requests can be sent to one destination.
pub(super) struct Link {
    pub(super) to: Destination,
    pub(super) sender: SendRequest<Watched>,
    pub(super) channel: Channel,
    /// Set if this proxy reads the requests, and sends them on.
    pub(super) proxy: Option<CompanyProxy>,
}

impl Egress {
    pub(super) async fn open_tunnel(
        &self,
        permit: Permit<Route>,
        endpoint: &Endpoint,
    ) -> Result<Stream, Fault> {
        let proxy = CompanyProxy::towards(endpoint, true)?;
        Ok(self.dial(permit, endpoint, proxy.as_ref(), true).await?.0)
    }

    pub(super) async fn open_link(&self, permit: Permit<Route>, to: &Destination) -> Result<Link, Fault> {
        let Destination { endpoint, is_tls } = to;
        // A proxy would read the value in a plain request.
        let is_private = !is_tls && endpoint.is_loopback() && self.inspection.secrets.are_bound_to(endpoint);
        let proxy = if is_private { None } else { CompanyProxy::towards(endpoint, *is_tls)? };
        let (mut stream, peer) = self.dial(permit, endpoint, proxy.as_ref(), *is_tls).await?;
        let local_port = peer.filter(|peer| peer.ip().is_loopback()).map(|peer| peer.port());
        // This is asked once the connection stands, so no sandbox can take the port in between.
        let channel = match local_port {
            Some(port) if !self.inspection.secrets.is_empty() && is_port_of_a_sandbox(port) => {
                Channel::Sandboxed
            }
            None if !is_tls => Channel::Plain,
            _ => Channel::Private,
        };
        if *is_tls {
            let secured = self.dialer.secure(stream, &endpoint.host).await;
            stream = secured.map_err(|error| Fault::ServerTls(root_cause(&error)))?;
        }
        let sender = speak_http(stream).await.map_err(|error| Fault::Unreachable(root_cause(&error)))?;
        Ok(Link { to: to.clone(), sender, channel, proxy: proxy.filter(|_| !is_tls) })
    }

    /// Returns the connection, and the server's address if no proxy is in between.
    async fn dial(
        &self,
        permit: Permit<Route>,
        endpoint: &Endpoint,
        proxy: Option<&CompanyProxy>,
        is_tunnel: bool,
    ) -> Result<(Stream, Option<SocketAddr>), Fault> {
        let route = permit.redeem(None).map_err(|problem| Fault::Unreachable(problem.message))?;
        let dialled = match (proxy, route) {
            // The proxy may know a name that this machine does not, but policy must have seen a loopback address.
            (Some(proxy), route) if route.is_ok() || !endpoint.is_loopback() => {
                self.dial_proxy(proxy, is_tunnel.then_some(endpoint)).await.map(|stream| (stream, None))
            }
            (_, route) => {
                let connected =
                    self.connect(route).await.map_err(|error| Fault::Unreachable(error.to_string()));
                connected.map(|(stream, peer)| (stream, Some(peer)))
            }
        };
        // Nothing of the program's has been sent yet, so a connection that cannot be recorded can still be dropped.
        let proxy = proxy.map(|proxy| &proxy.at.endpoint);
        let recorded = self.recorder.connected(endpoint, dialled.as_ref().ok().map(|(_, peer)| *peer), proxy);
        recorded.map_err(|problem| Fault::Unreachable(problem.code.into())).and(dialled)
    }

    async fn dial_proxy(&self, proxy: &CompanyProxy, tunnel: Option<&Endpoint>) -> Result<Stream, Fault> {
        let Destination { endpoint: Endpoint { host, port }, is_tls } = &proxy.at;
        let reach = async {
            let (stream, _) =
                self.connect((host.as_str(), *port).to_socket_addrs().map(Iterator::collect)).await?;
            if *is_tls { self.dialer.secure(stream, host).await } else { Ok(stream) }
        };
        let stream = reach.await.map_err(|error| proxy.unreachable(&error))?;
        let Some(endpoint) = tunnel else { return Ok(stream) };
        in_time(proxy.tunnel(stream, endpoint)).await.map_err(|error| proxy.unreachable(&error))?
    }

    async fn connect(&self, route: Route) -> io::Result<(Stream, SocketAddr)> {
        let mut failure = io::ErrorKind::NotFound.into();
        // No connection is begun for a run that has ended.
        for address in route?.into_iter().take_while(|_| !*self.has_ended.borrow()) {
            match in_time(TcpStream::connect(address)).await.flatten() {
                Ok(stream) => {
                    stream.set_nodelay(true)?;
                    let peer = stream.peer_addr()?;
                    return Ok((Box::new(stream), peer));
                }
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }
}

async fn in_time<T>(step: impl Future<Output = T>) -> io::Result<T> {
    Ok(tokio::time::timeout(CONNECT_TIMEOUT, step).await?)
}

async fn speak_http<B>(stream: Stream) -> hyper::Result<SendRequest<B>>
where
    B: Body<Data = Bytes, Error: std::error::Error + Send + Sync> + Send + 'static,
{
    let mut builder = Builder::new();
    builder.preserve_header_case(true).title_case_headers(true).max_headers(super::session::MAX_HEADERS);
    // Old servers send these, and clients accept them.
    builder
        .allow_spaces_after_header_name_in_responses(true)
        .allow_obsolete_multiline_headers_in_responses(true);
    let (sender, connection) = builder.handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection.with_upgrades());
    Ok(sender)
}
