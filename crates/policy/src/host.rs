//! Hosts as policies name them, and as scripts ask for them.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use std::sync::Arc;

use skillbridge_base::problem::Problem;
use skillbridge_base::words::excerpt;

use super::nodes::{Field, Parsed};
use super::origin::Sourced;
use super::request::{HttpRequest, RequestRule};

/// A host and port that a script asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// A name in lower case without its final dot, or an address in its shortest form.
    pub host: String,
    pub port: u16,
}

impl Endpoint {
    pub fn parse(text: &str, default_port: Option<u16>) -> Result<Self, &'static str> {
        let (host, port) = split(text)?;
        Ok(Self { host: normalise(host)?, port: port.or(default_port).ok_or("it has no port")? })
    }

    /// Reads a URL, or a host with or without a port. The port defaults to that of HTTPS.
    pub fn of_address(text: &str) -> Result<Self, &'static str> {
        let (scheme, rest) = text.trim().split_once("://").unwrap_or(("https", text.trim()));
        let authority = rest.split(['/', '?', '#']).next().and_then(|start| start.rsplit('@').next());
        let is_plain = ["http", "ws"].iter().any(|plain| scheme.eq_ignore_ascii_case(plain));
        Self::parse(authority.unwrap_or_default(), Some(if is_plain { 80 } else { 443 }))
    }

    pub fn address(&self) -> Option<IpAddr> {
        self.host.parse().ok()
    }

    /// Its host, and `localhost` for an address that a grant of that name covers.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let is_localhost = matches!(&*self.host, "127.0.0.1" | "::1");
        [&*self.host].into_iter().chain(is_localhost.then_some("localhost"))
    }

    /// Whether its very spelling says that it is this machine.
    pub fn is_loopback(&self) -> bool {
        self.host.rsplit('.').next() == Some("localhost")
            || self.address().is_some_and(|address| address.is_loopback())
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_host(f, &self.host, Some(self.port))
    }
}

/// `example.com`, `*.example.com`, `*` or an address, with or without a port.
#[derive(Clone, Debug)]
pub struct HostPattern {
    host: String,
    /// `None` matches any port.
    port: Option<u16>,
    rule: Option<Arc<RequestRule>>,
}

impl HostPattern {
    /// Reads an item of `hosts`, which may be limited to some requests.
    pub(crate) fn parse_item(item: &Field) -> Parsed<Sourced<Self>> {
        let Some(section) = item.long_form()? else { return Self::parse(item.set(item.text()?)) };
        let pattern = Self::parse(item.set(section.required("host")?.text()?))?.value;
        Ok(item.set(Self { rule: RequestRule::parse(&section)?.map(Arc::new), ..pattern }))
    }
    pub(crate) fn parse(text: Sourced<String>) -> Result<Sourced<Self>, Problem> {
        match Self::read(text.value.trim()) {
            Ok(value) => Ok(Sourced { value, origin: text.origin }),
            Err(why) => {
                let message = format!("`{}` is not a host pattern: {why}", excerpt(&text.value));
                let remedy = "write a name or address, and a port if you like: `api.example.com`, `*.example.org:443`, `[::1]:8080`";
                Err(text.origin.blame(Problem::new("grant.invalid", message, remedy)))
            }
        }
    }

    pub fn read(text: &str) -> Result<Self, &'static str> {
        if text.contains('/') {
            return Err("it is a URL or a range");
        }
        let (host, port) = split(text)?;
        let host = match host.strip_prefix("*.") {
            _ if host == "*" => host.to_owned(),
            Some(domain) => Some(normalise(domain)?)
                .filter(|domain| domain.parse::<IpAddr>().is_err())
                .map(|domain| format!("*.{domain}"))
                .ok_or("an address has no subdomains")?,
            None => normalise(host)?,
        };
        Ok(Self { host, port, rule: None })
    }

    pub fn admits(&self, request: &HttpRequest) -> bool {
        self.matches(&request.endpoint) && self.rule.as_ref().is_none_or(|rule| rule.admits(request))
    }

    pub(crate) fn has_rule(&self) -> bool {
        self.rule.is_some()
    }

    pub(crate) fn has_paths(&self) -> bool {
        self.rule.as_ref().is_some_and(|rule| rule.has_paths())
    }

    pub fn is_any(&self) -> bool {
        self.host == "*"
    }

    pub(crate) fn matches(&self, endpoint: &Endpoint) -> bool {
        let by_name = self
            .host
            .strip_prefix('*')
            .map_or(self.host == endpoint.host, |ending| endpoint.host.ends_with(ending));
        (by_name && self.has_port(endpoint.port))
            || endpoint.address().is_some_and(|address| self.names(address, endpoint.port))
    }

    /// Whether this pattern matches all that the other does.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        let endpoint = Endpoint { host: other.host.clone(), port: other.port.unwrap_or_default() };
        let private = endpoint.address().filter(|address| is_private(*address));
        let private = private.or((other.host == "localhost").then_some(Ipv4Addr::LOCALHOST.into()));
        self.matches(&endpoint) && private.is_none_or(|address| self.names(address, endpoint.port))
    }

    /// Whether the pattern names exactly this address.
    pub fn names(&self, address: IpAddr, port: u16) -> bool {
        let is_localhost = address == Ipv4Addr::LOCALHOST || address == Ipv6Addr::LOCALHOST;
        self.has_port(port)
            && (self.host.parse() == Ok(address) || (self.host == "localhost" && is_localhost))
    }

    pub fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    }

    fn has_port(&self, port: u16) -> bool {
        self.port.is_none_or(|own| own == port)
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_host(f, &self.host, self.port)?;
        self.rule.iter().try_for_each(|rule| write!(f, " ({rule})"))
    }
}

fn write_host(f: &mut fmt::Formatter<'_>, host: &str, port: Option<u16>) -> fmt::Result {
    match port {
        None => f.write_str(host),
        Some(port) if host.contains(':') => write!(f, "[{host}]:{port}"),
        Some(port) => write!(f, "{host}:{port}"),
    }
}

fn split(text: &str) -> Result<(&str, Option<u16>), &'static str> {
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if !text.ends_with(']') && text.parse::<Ipv6Addr>().is_err() => (host, Some(port)),
        _ => (text, None),
    };
    let number = |port: &str| port.parse().ok().filter(|number| *number > 0 && !port.starts_with('+'));
    let port = port.map(|port| number(port).ok_or("its port is not a number from 1 to 65535")).transpose()?;
    Ok((host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host), port))
}

fn normalise(host: &str) -> Result<String, &'static str> {
    if let Ok(address) = host.parse::<IpAddr>() {
        return Ok(address.to_canonical().to_string());
    }
    let name = host.strip_suffix('.').unwrap_or(host).to_ascii_lowercase();
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    if name.len() > 253 || !name.split('.').all(is_label) {
        return Err(
            "a name has only ASCII letters, digits, hyphens and dots, and `*` only as its whole first part",
        );
    }
    // Resolvers read `127.1` and `0x7f000001` as addresses.
    let last = name.rsplit('.').next().unwrap_or_default();
    if last.bytes().all(|byte| byte.is_ascii_digit()) || last.starts_with("0x") {
        return Err("it is neither a name nor an address in the usual form");
    }
    Ok(name)
}

/// Whether an address leads to this machine or its neighbours, and not to the internet.
pub fn is_private(address: IpAddr) -> bool {
    let embedded =
        |high: u16, low: u16| is_private(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into());
    match address.to_canonical() {
        IpAddr::V4(address) => {
            // This network; carriers' shared space; protocol assignments; benchmarks; multicast and reserved.
            let special = matches!(
                address.octets(),
                [0, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..] | [224..=255, ..]
            );
            special || address.is_loopback() || address.is_private() || address.is_link_local()
        }
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 carry an IPv4 address.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => embedded(high, low),
            [first, ..] => !(0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_are_read_strictly() {
        for (text, shown) in [
            ("API.Example.com.", "api.example.com"),
            ("*.a.b:443", "*.a.b:443"),
            ("*:443", "*:443"),
            ("::1", "::1"),
            ("[0::1]:80", "[::1]:80"),
        ] {
            assert_eq!(HostPattern::read(text).unwrap().to_string(), shown);
        }
        for text in [
            "", "https://a.b", "a.b/x", "10.0.0.0/8", "a.*.b", "*a.b", "*.", "a b", "a,b", "a.b:", "a.b:0",
            "a.b:99999", "u@a.b", "127.1", "0x7f000001", "*.10.0.0.1", "bücher.b",
        ] {
            assert!(HostPattern::read(text).is_err(), "{text}");
        }
    }
}
