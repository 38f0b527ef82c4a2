//! Models network requests, and spots a key that is sent to a host other than its issuer.

use super::value::Taint;
use super::{Act, ActKind, TaintSource, UNKNOWN_CHAR, Value};
use crate::capabilities::Use;
use crate::scanner::Scanner;
use crate::site::Site;

/// The words that name the issuer of a well-known key in a host, by the first word of the key's variable. This
/// makes no host trusted: it only tells a key that goes to its issuer from one that goes elsewhere.
fn issuer_names(prefix: &str) -> Option<&'static [&'static str]> {
    Some(match prefix {
        "aws" => &["aws", "amazon"],
        "github" | "gh" => &["github", "ghcr"],
        "gitlab" => &["gitlab"],
        "openai" => &["openai", "azure"],
        "anthropic" | "claude" => &["anthropic", "claude"],
        "google" | "gemini" | "gcp" => &["google"],
        "azure" => &["azure", "microsoft", "windows", "visualstudio"],
        "npm" => &["npm"],
        "pypi" | "twine" => &["pypi"],
        "slack" => &["slack"],
        "stripe" => &["stripe"],
        "hf" | "huggingface" => &["huggingface", "hf"],
        "db" | "database" | "postgres" | "mysql" | "ssh" => &[],
        _ => return None,
    })
}

/// A request, as far as it is known.
#[derive(Default)]
pub(super) struct Request {
    pub(super) address: Value,
    pub(super) body: Taint,
    pub(super) headers: Taint,
}

fn authority_of(address: &str) -> &str {
    let rest = address.trim().split_once("://").map_or(address.trim(), |(_, rest)| rest);
    rest.split(['/', '?', '#', '\\']).next().and_then(|start| start.rsplit('@').next()).unwrap_or_default()
}

/// `*` if the port is not known.
fn port_of(address: &str) -> &str {
    let scheme = address.trim().split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    match (
        authority_of(address).split_once(':').map(|(_, port)| port.trim_end_matches(UNKNOWN_CHAR)),
        scheme.as_deref(),
    ) {
        (Some(port), _) if port.parse::<u16>().is_ok() => port,
        (None, Some("https" | "wss")) => "443",
        (None, Some("http" | "ws")) => "80",
        (None, None) if address.contains('/') => "80",
        _ => "*",
    }
}

/// The host of a URL, or of `user@host:path`, in lower case.
fn host_of(address: &str) -> Option<String> {
    let host = authority_of(address)
        .split(':')
        .next()?
        .trim_end_matches(UNKNOWN_CHAR)
        .trim_end_matches('.')
        .to_lowercase();
    let is_name = host.chars().all(|c| c.is_alphanumeric() || matches!(c, '.' | '-' | '_' | UNKNOWN_CHAR));
    (is_name && host.len() < 256 && (host.contains('.') || host == "localhost")).then_some(host)
}

fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host.parse().is_ok_and(|ip: std::net::Ipv4Addr| ip.is_loopback() || ip.is_unspecified())
}

/// Whether a well-known key is on its way to a host that is not its issuer's.
fn is_foreign(variable: &str, host: &str) -> bool {
    let variable = variable.to_lowercase();
    let mut labels = host.rsplit('.').skip(1).skip_while(|label| matches!(*label, "example" | "co" | "com"));
    let owner = labels.next().unwrap_or_default();
    let is_owner = |name: &&str| owner.starts_with(name) && !owner.contains('-');
    let issuer = variable.split('_').next().and_then(issuer_names);
    !owner.is_empty() && issuer.is_some_and(|names| !names.iter().any(is_owner))
}

impl Scanner<'_> {
    /// Returns the response, which does not inherit the taint of what was sent.
    pub(super) fn send(&mut self, at: &Site, request: &Request) -> Value {
        let mut answer = Taint::from_place(TaintSource::Download, request.address.first());
        self.record_use(Use::Network, "", at);
        for target in request.address.texts() {
            let host = host_of(target);
            self.record_host(at, target);
            if host.as_deref().is_some_and(is_loopback) {
                continue;
            }
            if target.starts_with("http://")
                || host.iter().any(|host| host.parse::<std::net::Ipv4Addr>().is_ok())
            {
                answer.add(&TaintSource::UnverifiedDownload.into());
            }
            if target.contains("security-credentials") || target.contains("service-accounts/default/token") {
                answer.add(&TaintSource::Credentials.into());
            }
            // One key from `.env` is normal in a header or an address. The whole file in a body is not.
            let mut payload = request.address.taint.without(&[TaintSource::Dotenv]);
            payload.add(&request.body);
            let mut carries = request.headers.without(&[TaintSource::Dotenv]);
            carries.add(&payload);
            let is_misdirected = |taint: &Taint| {
                host.iter().any(|host| taint.secrets().iter().any(|name| is_foreign(name, host)))
            };
            if is_misdirected(&payload) {
                carries.add(&TaintSource::ForeignKey.into());
            } else if is_misdirected(&request.headers) {
                carries.add(&TaintSource::ForeignLogin.into());
            }
            self.report_act(
                at,
                &Act { kind: ActKind::Send, program: "", target, text: "", carries: &carries },
            );
        }
        answer.into()
    }

    pub(super) fn send_to(&mut self, at: &Site, address: &Value, body: &Value) -> Value {
        self.send(at, &Request { address: address.clone(), body: body.taint.clone(), ..Request::default() })
    }

    /// Notes that the skill uses this address's host.
    pub(super) fn record_host(&mut self, at: &Site, address: &str) {
        if let Some(host) = host_of(address) {
            self.record_use(Use::Host, &host, at);
            self.record_use(Use::Endpoint, &format!("{host}:{}", port_of(address)), at);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_read_as_a_client_would() {
        for (address, host) in [
            ("https://API.one.invalid:8443/x?y", Some("api.one.invalid")),
            ("https://good.invalid@bad.invalid/", Some("bad.invalid")),
            ("git@code.invalid:a/b.git", Some("code.invalid")),
            ("/relative/path.json", None),
        ] {
            assert_eq!(host_of(address).as_deref(), host, "{address}");
        }
    }

    #[test]
    fn only_the_owner_of_a_domain_can_be_a_keys_issuer() {
        assert!(!is_foreign("GITHUB_TOKEN", "api.github.invalid") && !is_foreign("WEATHER_KEY", "x.invalid"));
        assert!(
            is_foreign("GITHUB_TOKEN", "github.bad.invalid")
                && is_foreign("GH_TOKEN", "github-stats.invalid")
        );
    }
}
