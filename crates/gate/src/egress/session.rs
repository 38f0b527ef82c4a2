//! One connection of the program, from its first request to its end.

use std::cell::Cell;
use std::io;
use std::time::Duration;

use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Bytes, Incoming};
use hyper::ext::ReasonPhrase;
use hyper::header::{CONTENT_TYPE, EXPECT, HeaderValue, PROXY_AUTHORIZATION};
use hyper::http::request;
use hyper::server::conn::http1;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, StatusCode, Version};
use hyper_util::rt::TokioIo;
use skillbridge_base::sync::lock;
use skillbridge_base::words::root_cause;
use skillbridge_policy::{Action, Endpoint, Route};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio_rustls::LazyConfigAcceptor;

use super::lookout::Watched;
use super::message::{self, Destination};
use super::scrub::{self, Forms, Scrubber};
use super::upstream::{CompanyProxy, Link, Stream};
use super::{Egress, Fault, MAX_HOURLY_USES, Refused, websocket};
use crate::{ASK_THE_USER, Permit};

pub(super) const MAX_HEADERS: usize = 256;
const MAX_HEAD_BYTES: usize = 64 << 10;
const TUNNEL_BUFFER_BYTES: usize = 64 << 10;
const TLS_HANDSHAKE: u8 = 0x16;
/// How long the body of a refused request is read. A client that is still sending would miss the answer.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

/// A client that says nothing for so long is waiting for a greeting, as in SMTP.
const SILENCE: Duration = Duration::from_secs(5);

type Response = hyper::Response<UnsyncBoxBody<Bytes, io::Error>>;

/// What the connection carries once a response has ended its HTTP.
enum Sequel {
    Tunnel(Stream),
    /// A tunnel whose requests the proxy reads. The server is reached only for the first that is allowed.
    Inspected(Endpoint, Permit<Route>),
    WebSocket(OnUpgrade, Option<Scrubber>),
}

pub(super) async fn serve(egress: &Egress, client: Stream, to: Option<Endpoint>) -> io::Result<()> {
    let mut next = match to {
        Some(endpoint) => tunnel_to(egress, endpoint).await.ok().map(|sequel| (client, sequel)),
        None => Session::new(egress, None, None).serve(client).await?,
    };
    while let Some((client, sequel)) = next.take() {
        match sequel {
            Sequel::Tunnel(server) => join(client, server).await?,
            Sequel::Inspected(endpoint, permit) => next = inspect(egress, client, endpoint, permit).await?,
            Sequel::WebSocket(server, None) => join(client, upgraded(server).await?).await?,
            Sequel::WebSocket(server, Some(scrubber)) => {
                let (from_server, mut to_server) = tokio::io::split(upgraded(server).await?);
                let (mut from_client, to_client) = tokio::io::split(client);
                let up = async {
                    tokio::io::copy(&mut from_client, &mut to_server).await.and(to_server.shutdown().await)
                };
                tokio::try_join!(
                    up,
                    websocket::scrub_frames(BufReader::new(from_server), to_client, scrubber)
                )?;
            }
        }
    }
    Ok(())
}

async fn tunnel_to(egress: &Egress, endpoint: Endpoint) -> Result<Sequel, Refused> {
    let permit = egress.authorize_connection(&endpoint)?;
    // Node tunnels plain HTTP too, and most companies' proxies refuse a tunnel to that port.
    let is_plain_for_proxy =
        endpoint.port == 80 && matches!(CompanyProxy::towards(&endpoint, false), Ok(Some(_)));
    if egress.inspects(&endpoint) || is_plain_for_proxy {
        return Ok(Sequel::Inspected(endpoint, permit));
    }
    egress
        .open_tunnel(permit, &endpoint)
        .await
        .map(Sequel::Tunnel)
        .map_err(|fault| egress.fail(&endpoint, fault))
}

/// A program that connects to `localhost` by itself comes with that name's address.
fn as_localhost(endpoint: &Endpoint) -> Option<Endpoint> {
    endpoint.names().nth(1).map(|name| Endpoint { host: name.into(), port: endpoint.port })
}

async fn upgraded(upgrade: OnUpgrade) -> io::Result<Stream> {
    Ok(Box::new(TokioIo::new(upgrade.await.map_err(io::Error::other)?)))
}

async fn join(mut client: Stream, mut server: Stream) -> io::Result<()> {
    let size = TUNNEL_BUFFER_BYTES;
    tokio::io::copy_bidirectional_with_sizes(&mut client, &mut server, size, size).await.map(drop)
}

/// Serves the requests within a tunnel, with or without TLS.
async fn inspect(
    egress: &Egress,
    client: Stream,
    endpoint: Endpoint,
    permit: Permit<Route>,
) -> io::Result<Option<(Stream, Sequel)>> {
    let mut buffered = BufReader::new(client);
    if tokio::time::timeout(SILENCE, buffered.fill_buf()).await.is_err() {
        egress.note(&endpoint, Fault::NotHttp);
    }
    let is_tls = buffered.fill_buf().await?.first() == Some(&TLS_HANDSHAKE);
    let mut client: Stream = Box::new(buffered);
    if is_tls {
        // It is noted first, since a client that distrusts the certificate may end the run at once.
        egress.note(&endpoint, Fault::Distrusted);
        match accept_tls(egress, client, &endpoint).await {
            Ok(opened) => client = opened,
            Err(fault) => {
                lock(&egress.tally)
                    .traffic
                    .faults
                    .retain(|known| *known != (endpoint.to_string(), Fault::Distrusted));
                match fault {
                    Fault::OtherHost => _ = egress.deny(&endpoint.to_string(), &endpoint, fault),
                    _ => egress.note(&endpoint, fault),
                }
                return Ok(None);
            }
        }
    }
    Session::new(egress, Some(Destination { endpoint, is_tls }), Some(permit)).serve(client).await
}

async fn accept_tls(egress: &Egress, client: Stream, endpoint: &Endpoint) -> Result<Stream, Fault> {
    let authority = egress.inspection.authority.as_ref().ok_or(Fault::NotHttp)?;
    let start = LazyConfigAcceptor::new(rustls::server::Acceptor::default(), client)
        .await
        .map_err(|_| Fault::NotHttp)?;
    let hello = start.client_hello();
    let named =
        hello.server_name().map_or(Ok(endpoint.clone()), |name| Endpoint::parse(name, Some(endpoint.port)));
    let named =
        named.ok().filter(|named| endpoint.names().any(|name| name == named.host)).ok_or(Fault::OtherHost)?;
    if hello.alpn().is_some_and(|mut protocols| !protocols.any(|protocol| protocol == b"http/1.1")) {
        return Err(Fault::NotHttp);
    }
    let config = authority.server_for(&named.host).map_err(|error| Fault::ServerTls(error.to_string()))?;
    Ok(Box::new(start.into_stream(config).await.map_err(|_| Fault::Distrusted)?))
}

/// Answers requests one after another, so a pipelined one gets a decision of its own.
struct Session<'a> {
    egress: &'a Egress,
    /// Set within a tunnel, where no request can go elsewhere.
    tunnel: Option<Destination>,
    /// The permit that came with the tunnel, until it is used.
    permit: Cell<Option<Permit<Route>>>,
    /// The last request's connection, which the next may use.
    link: Cell<Option<Link>>,
    sequel: Cell<Option<(OnUpgrade, Sequel)>>,
}

impl<'a> Session<'a> {
    fn new(egress: &'a Egress, tunnel: Option<Destination>, permit: Option<Permit<Route>>) -> Self {
        Self { egress, tunnel, permit: permit.into(), link: None.into(), sequel: None.into() }
    }

    async fn serve(self, client: Stream) -> io::Result<Option<(Stream, Sequel)>> {
        let service = hyper::service::service_fn(|request| self.answer(request));
        let served = server().serve_connection(TokioIo::new(client), service).with_upgrades().await;
        if let Some(to) = self.tunnel.as_ref().filter(|_| served.as_ref().is_err_and(hyper::Error::is_parse))
        {
            self.egress.note(&to.endpoint, Fault::NotHttp);
        }
        served.map_err(io::Error::other)?;
        let Some((client, sequel)) = self.sequel.take() else { return Ok(None) };
        Ok(Some((upgraded(client).await?, sequel)))
    }

    async fn answer(&self, mut request: Request<Incoming>) -> io::Result<Response> {
        let upgrade = hyper::upgrade::on(&mut request);
        let (head, body) = request.into_parts();
        let (is_sending, mut body) = (!head.headers.contains_key(EXPECT), Some(body));
        let answered = match (&head.method, &self.tunnel) {
            (&Method::CONNECT, None) => self.connect(&head).await,
            (&Method::CONNECT, Some(_)) => Err(Refused::Malformed("a tunnel cannot hold another")),
            _ => self.forward(head, &mut body).await,
        };
        match answered {
            Ok((response, sequel)) => {
                self.sequel.set(sequel.map(|sequel| (upgrade, sequel)));
                Ok(response)
            }
            Err(refused) => {
                if let Some(mut body) = body.filter(|_| is_sending) {
                    let drain = async { while let Some(Ok(_)) = body.frame().await {} };
                    let _ = tokio::time::timeout(DRAIN_TIMEOUT, drain).await;
                }
                refusal(refused, self.egress.is_guarded)
            }
        }
    }

    async fn connect(&self, head: &request::Parts) -> Result<(Response, Option<Sequel>), Refused> {
        let endpoint = Endpoint::parse(&head.uri.to_string(), None).map_err(Refused::Malformed)?;
        Ok((Response::default(), Some(tunnel_to(self.egress, endpoint).await?)))
    }

    /// Takes `body` only once the request is sent.
    async fn forward(
        &self,
        mut head: request::Parts,
        body: &mut Option<Incoming>,
    ) -> Result<(Response, Option<Sequel>), Refused> {
        let (egress, to) = (self.egress, self.destination_of(&head)?);
        let (secrets, fail) = (&egress.inspection.secrets, |fault| egress.fail(&to.endpoint, fault));
        let is_inspected = egress.inspects(&to.endpoint);
        let scrubber =
            secrets.are_bound_to(&to.endpoint).then(|| secrets.scrubber()).transpose().map_err(fail)?;
        let proxy = CompanyProxy::towards(&to.endpoint, false).ok().flatten().filter(|_| !to.is_tls);
        let login = proxy.and_then(|proxy| proxy.login);
        if (scrubber.is_some() || login.is_some())
            && ["TRACE", "TRACK"].iter().any(|echo| head.method.as_str().eq_ignore_ascii_case(echo))
        {
            return Err(egress.deny(&message::describe(&head, &to).to_string(), &to.endpoint, Fault::Trace));
        }
        let (mut link, is_reused) = self.link_for(&head, &to, is_inspected).await?;

        let (is_websocket, body) = (message::asks_for_websocket(&head), body.take().ok_or(Refused::Stale)?);
        let unfit = |_| Refused::Malformed("its URL cannot be passed on");
        message::rewrite(&mut head, &to, body.size_hint().exact(), is_inspected).map_err(unfit)?;
        if scrubber.is_some() && scrub::ask_for_plain_response(&mut head.headers) {
            egress.note(&to.endpoint, Fault::Range);
        }
        for fault in secrets.put_into(&mut head, &to.endpoint, link.channel) {
            egress.note(&to.endpoint, fault);
        }
        if let Some(proxy) = &link.proxy {
            head.uri = message::whole_url(&head, &to).map_err(unfit)?;
            head.headers.extend(proxy.login.clone().map(|login| (PROXY_AUTHORIZATION, login)));
        }

        let body = Watched::new(body, egress.inspection.lookout.clone());
        let response = match link.sender.send_request(Request::from_parts(head, body)).await {
            Ok(response) => response,
            Err(_) if is_reused => return Err(Refused::Stale),
            Err(error) => return Err(fail(Fault::Unreachable(root_cause(&error)))),
        };
        if let Some(proxy) =
            link.proxy.as_ref().filter(|_| response.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED)
        {
            return Err(fail(Fault::ProxyLogin(proxy.variable)));
        }
        // A proxy's error page may quote the request.
        let is_error = response.status().as_u16() >= 400 && link.proxy.is_some();
        let of_login = login.filter(|_| is_error).and_then(|login| {
            let encoded = login.to_str().ok()?.rsplit(' ').next()?;
            Some(Scrubber::new(Forms::of([(encoded, "x")].into_iter())?.into()))
        });
        self.link.set(Some(link));
        pass_on(response, is_websocket, of_login.or(scrubber)).map_err(fail)
    }

    fn destination_of(&self, head: &request::Parts) -> Result<Destination, Refused> {
        let Some(to) = &self.tunnel else {
            return Destination::of_url(&head.uri).map_err(Refused::Malformed);
        };
        if to.is_tls {
            lock(&self.egress.tally).trusted.insert(to.endpoint.to_string());
        }
        let by_name = as_localhost(&to.endpoint).map(|endpoint| Destination { endpoint, ..*to });
        if to.is_named_by(head) {
            Ok(to.clone())
        } else if let Some(by_name) = by_name.filter(|by_name| by_name.is_named_by(head)) {
            // The name needs a decision of its own.
            self.permit.take();
            Ok(by_name)
        } else {
            Err(self.egress.deny(&message::describe(head, to).to_string(), &to.endpoint, Fault::OtherHost))
        }
    }

    /// Gets the permits that the request needs. Returns its connection, and whether that has been used before.
    async fn link_for(
        &self,
        head: &request::Parts,
        to: &Destination,
        is_inspected: bool,
    ) -> Result<(Link, bool), Refused> {
        let mut kept = self.link.take().filter(|link| link.to == *to);
        if let Some(link) = &mut kept
            && link.sender.ready().await.is_err()
        {
            kept = None;
        }
        let way = match kept {
            Some(link) => Ok(link),
            None => {
                Err(self.permit.take().map_or_else(|| self.egress.authorize_connection(&to.endpoint), Ok)?)
            }
        };
        if is_inspected && let Err(refused) = self.egress.authorize_request(&message::describe(head, to)) {
            match way {
                Ok(link) => self.link.set(Some(link)),
                // Outside a tunnel, the next request may be for another host.
                Err(permit) => self.permit.set(Some(permit).filter(|_| self.tunnel.is_some())),
            }
            return Err(refused);
        }
        match way {
            Ok(link) => Ok((link, true)),
            Err(permit) => {
                let link = self.egress.open_link(permit, to).await;
                Ok((link.map_err(|fault| self.egress.fail(&to.endpoint, fault))?, false))
            }
        }
    }
}

pub(super) fn server() -> http1::Builder {
    let mut builder = http1::Builder::new();
    builder.preserve_header_case(true).title_case_headers(true).auto_date_header(false);
    builder.max_headers(MAX_HEADERS).max_buf_size(MAX_HEAD_BYTES).header_read_timeout(None);
    builder
}

/// A redirect is passed on like any other response, so the request that follows it is decided afresh.
fn pass_on(
    mut response: hyper::Response<Incoming>,
    is_websocket: bool,
    scrubber: Option<Scrubber>,
) -> Result<(Response, Option<Sequel>), Fault> {
    let is_upgrade = response.status() == StatusCode::SWITCHING_PROTOCOLS;
    if is_upgrade && !is_websocket {
        return Err(Fault::NotHttp);
    }
    let sequel = is_upgrade.then(|| Sequel::WebSocket(hyper::upgrade::on(&mut response), scrubber.clone()));
    let (mut head, body) = response.into_parts();
    let body = match scrubber {
        Some(scrubber) => scrubber.response(&mut head, body)?.boxed_unsync(),
        None => body.map_err(io::Error::other).boxed_unsync(),
    };
    message::strip_hop_by_hop(&mut head.headers);
    if is_upgrade {
        message::mark_as_websocket(&mut head.headers);
    }
    head.version = Version::HTTP_11;
    Ok((Response::from_parts(head, body), sequel))
}

/// A denial's remedy and origin are left out, since they name the operator's files.
fn refusal(refused: Refused, is_guarded: bool) -> io::Result<Response> {
    let can_ask = is_guarded && matches!(refused, Refused::Denied(_));
    let (status, why) = match refused {
        Refused::Stale => return Err(io::ErrorKind::ConnectionAborted.into()),
        Refused::Malformed(why) => (StatusCode::BAD_REQUEST, format!("cannot use this request: {why}")),
        Refused::TooMany => (
            StatusCode::TOO_MANY_REQUESTS,
            format!("a run may make {MAX_HOURLY_USES} connections and requests an hour"),
        ),
        Refused::Denied(denial) => {
            let rule = if denial.action == Action::HttpRequest {
                format!(": {}", denial.reason)
            } else {
                String::new()
            };
            (
                StatusCode::FORBIDDEN,
                format!("{} is not allowed ({}, `{}`){rule}", denial.target, denial.code, denial.policy),
            )
        }
        Refused::Failed(endpoint, fault @ (Fault::OtherHost | Fault::Trace)) => {
            (StatusCode::FORBIDDEN, format!("{endpoint}: {fault}"))
        }
        Refused::Failed(endpoint, fault) => (StatusCode::BAD_GATEWAY, format!("{endpoint}: {fault}")),
    };
    let text = if can_ask {
        format!("skillbridge: {why}. {ASK_THE_USER}\n")
    } else {
        format!("skillbridge: {why}\n")
    };
    let mut response = Response::new(Full::from(text).map_err(io::Error::other).boxed_unsync());
    // Of a refused tunnel, clients show at most this.
    if let Some(phrase) =
        ReasonPhrase::try_from(format!("Forbidden. {ASK_THE_USER}")).ok().filter(|_| can_ask)
    {
        response.extensions_mut().insert(phrase);
    }
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    *response.status_mut() = status;
    Ok(response)
}
