//! Who may use an HTTP server, and as which `Caller`.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, Uri};
use skillbridge_base::digest::Digest;
use skillbridge_base::problem::Problem;
use skillbridge_policy::Bearer;
use skillbridge_runtime::{Error, Runtime};

/// The caller's name on a loopback port that asks for no token.
const LOCAL_CALLER: &str = "operator";

#[derive(Clone)]
pub(crate) struct Access {
    runtime: Runtime,
    is_loopback: bool,
    /// Once true, this stays true, so that no later edit of the policy can open the server to everyone.
    needs_token: Arc<AtomicBool>,
}

pub(crate) struct Refusal {
    pub(crate) status: StatusCode,
    pub(crate) message: &'static str,
}

const BAD_TOKEN: Refusal = Refusal {
    status: StatusCode::UNAUTHORIZED,
    message: "send `Authorization: Bearer TOKEN`, with a token that the policy's `callers` has",
};

impl Access {
    pub(crate) fn new(runtime: &Runtime, address: SocketAddr) -> Result<Self, Error> {
        let engine = runtime.engine_for_callers();
        let (is_loopback, needs_token) = (address.ip().is_loopback(), engine.has_callers());
        // A project that was moved or cloned must not be served to everyone because its approval stayed behind.
        if let Some(origin) = engine.unapproved_callers().filter(|_| !needs_token) {
            return Err(Error::Usage(origin.blame(Problem::new(
                "server.needs_tokens",
                "the policy has `callers` and is not approved, so the server would ask for no token",
                "review it with `skillbridge policy approve`",
            ))));
        }
        if is_loopback || needs_token {
            return Ok(Self {
                runtime: runtime.clone(),
                is_loopback,
                needs_token: Arc::new(needs_token.into()),
            });
        }
        Err(Error::Usage(Problem::new(
            "server.needs_tokens",
            format!("other machines can reach {address}, and the policy has no `callers`"),
            "add `callers: { NAME: { tokenSha256: HASH } }` to an approved policy, or listen on 127.0.0.1",
        )))
    }

    /// Blocks web pages, which could otherwise reach a loopback port, for example by DNS rebinding.
    pub(crate) fn check_origin(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let texts = |name| headers.get_all(name).into_iter().map(|value| value.to_str().unwrap_or_default());
        let forbidden = |message| Err(Refusal { status: StatusCode::FORBIDDEN, message });
        let is_local_origin = |origin: &str| {
            origin.parse().is_ok_and(|uri: Uri| uri.scheme().and(uri.authority()).is_some_and(is_local))
        };
        if !texts(ORIGIN).all(is_local_origin) {
            return forbidden("the Origin header names another site; only pages from this machine may call");
        }
        let is_local_host = |host: &str| host.parse().is_ok_and(|host| is_local(&host));
        if self.is_loopback && !(headers.contains_key(HOST) && texts(HOST).all(is_local_host)) {
            return forbidden("the Host header names another machine; use localhost or 127.0.0.1");
        }
        Ok(())
    }

    /// Authenticates a request. This may wait for the policy to be reloaded.
    pub(crate) async fn caller(&self, headers: &HeaderMap) -> Result<Bearer, Refusal> {
        self.check_origin(headers)?;
        tokio::task::block_in_place(|| self.runtime.catch_up(Instant::now()));
        self.bearer(headers)
    }

    /// Authenticates by the policy as it was last loaded, which may be out of date.
    pub(crate) fn bearer(&self, headers: &HeaderMap) -> Result<Bearer, Refusal> {
        let engine = self.runtime.engine_for_callers();
        if !self.needs_token.fetch_or(engine.has_callers(), Ordering::Relaxed) && !engine.has_callers() {
            return Ok(Bearer { name: LOCAL_CALLER.into(), token: None });
        }
        let text = |name: &str| headers.get(name)?.to_str().ok();
        let bearer = text(AUTHORIZATION.as_str()).and_then(|value| value.split_once(' '));
        let bearer =
            bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token);
        // Anthropic's and Azure's clients send their key in a header of their own.
        let tokens = [bearer, text("x-api-key"), text("api-key")].into_iter().flatten().map(str::trim);
        let known = |token| Some(Bearer { name: engine.bearer_of(token)?.into(), token: Some(token) });
        tokens.filter(|token| !token.is_empty()).map(Digest::of).find_map(known).ok_or(BAD_TOKEN)
    }

    /// Checks that the policy as it was last loaded still admits this caller.
    pub(crate) fn confirm(&self, bearer: &Bearer) -> Result<(), Refusal> {
        let engine = self.runtime.engine_for_callers();
        let holds = if bearer.token.is_some() { engine.knows(bearer) } else { !engine.has_callers() };
        holds.then_some(()).ok_or(BAD_TOKEN)
    }
}

fn is_local(authority: &Authority) -> bool {
    let host = authority.host().trim_matches(['[', ']']);
    !authority.as_str().contains('@')
        && (host.eq_ignore_ascii_case("localhost")
            || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()))
}
