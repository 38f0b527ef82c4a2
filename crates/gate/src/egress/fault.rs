//! What can go wrong on the way to a host that policy allows.

/// Its text names the cause and the remedy. The program is shown it too, so it names none of the operator's files.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Fault {
    #[error("it cannot be reached: {0}")]
    Unreachable(String),
    #[error(
        "TLS with it failed: {0}. If your company issued its certificate, set SSL_CERT_FILE to that authority's \
         where skillbridge starts"
    )]
    ServerTls(String),
    #[error(
        "the program did not accept the certificate that skillbridge shows for a host with rules or a bound secret. \
         It may pin the server's certificate, or ignore SSL_CERT_FILE; such a program needs the plain forms of \
         `hosts` and `secrets`"
    )]
    Distrusted,
    #[error(
        "a host with rules or a bound secret takes only HTTP/1.1, which excludes gRPC and SSH. Name a port in the \
         rule or in the secret's `hosts`, so that other ports get a tunnel"
    )]
    NotHttp,
    #[error(
        "the program named another host in its TLS handshake or its `Host` header; connect to that host itself"
    )]
    OtherHost,
    #[error("{0} is not the URL of an HTTP proxy; correct it where skillbridge starts")]
    InvalidProxy(&'static str),
    #[error("the proxy in {0} cannot be reached: {1}. Correct that variable, or add the host to NO_PROXY")]
    ProxyUnreachable(&'static str, String),
    #[error("the proxy in {0} did not accept the login; write it as http://USER:PASSWORD@HOST:PORT")]
    ProxyLogin(&'static str),
    #[error("the proxy in {0} refused it ({1}); ask whoever keeps that proxy, or add the host to NO_PROXY")]
    ProxyRefused(&'static str, u16),
    #[error(
        "{0} was sent as its placeholder, since its value goes to no host over plain HTTP but this machine; use https"
    )]
    PlainHttp(String),
    #[error("{0} was sent as its placeholder, since a sandbox may be listening on that port")]
    SandboxPort(String),
    #[error(
        "{0} was sent as its placeholder; if this host may have the value, add it to the secret's `hosts`"
    )]
    Unbound(String),
    #[error(
        "{secret} was sent as its placeholder in `{place}`; if the value belongs there, add that to the secret's `{key}`"
    )]
    Misplaced { secret: String, place: String, key: &'static str },
    #[error("the value of {0} has a character that no header can hold; correct it where skillbridge starts")]
    UnfitValue(String),
    #[error("`TRACE` would echo a bound secret or a proxy's login, so it is not sent")]
    Trace,
    #[error(
        "it was asked for the whole response and not for a `Range`, since a part could hide a bound secret"
    )]
    Range,
    #[error(
        "its response is {0}, which could hide a bound secret; only the plain form of `secrets` lets that through"
    )]
    Unsearchable(&'static str),
}
