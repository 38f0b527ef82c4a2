//! Servers that the user has substituted for a source's own. Policy trusts a source by its name, so a skill from a
//! substitute gets a source name with the substitute's address.

use std::collections::BTreeSet;

use skillbridge_base::env;
use skillbridge_base::http::Proxies;
use skillbridge_policy::mirror_address;

use super::Network;

/// Each of these variables makes some client accept certificates that the system would reject.
const CERTIFICATE_VARIABLES: &[&str] =
    &["SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "GIT_SSL_NO_VERIFY"];
/// Where GitHub Enterprise and ClawHub keep their services, beneath the address that policy declares.
const SERVICES: &[&str] = &["", "/api/v3", "/api/v1", "/download", "/api/v1/download"];

/// The addresses of the substitutes that one fetch used.
#[derive(Clone, Debug, Default)]
pub(crate) struct SubstituteServers(BTreeSet<String>);

impl SubstituteServers {
    /// The substitutes for a registry. Each service is given as the user's chosen address and the public one.
    pub(super) fn of_registry(services: [(Option<&str>, &str); 2], network: &Network) -> Self {
        let mut found = Self::default();
        for (chosen, public) in services {
            let used = chosen.unwrap_or(public);
            if address(used) != public {
                found.add(used);
            }
            found.add_proxy(used, &network.proxies, false);
        }
        found
    }

    pub(super) fn add(&mut self, url: &str) {
        self.0.insert(address(url));
    }

    pub(super) fn add_all(&mut self, others: Self) {
        self.0.extend(others.0);
    }

    /// Adds the proxy for this URL if it could impersonate the server. It cannot over HTTPS with the system's own
    /// certificates.
    pub(super) fn add_proxy(&mut self, url: &str, proxies: &Proxies, has_own_certificates: bool) {
        let is_checked = url.starts_with("https:")
            && !has_own_certificates
            && env::first_of(CERTIFICATE_VARIABLES).is_none();
        if !is_checked && let Some(proxy) = proxies.for_url(url) {
            self.add(&proxy);
        }
    }

    /// The source's name in policy, given its `usual` name and the organisation's mirrors.
    pub(crate) fn name(&self, usual: &str, mirrors: &[&str]) -> String {
        let is_declared = |address: &str| {
            let mut services = mirrors.iter().filter_map(|mirror| address.strip_prefix(mirror));
            services.any(|service| SERVICES.contains(&service))
        };
        let others: Vec<&str> = self.0.iter().map(String::as_str).filter(|own| !is_declared(own)).collect();
        let rest = usual.split_once(':').map_or(usual, |(_, rest)| rest);
        // A server's API and its downloads are one server, which goes by the shorter address.
        let is_beneath = |inner: &str, outer: &str| {
            inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        match others.first() {
            None => usual.into(),
            Some(first) if others.iter().all(|other| is_beneath(other, first)) => {
                format!("{MIRROR}{first}/{rest}")
            }
            Some(_) => format!("{MIRROR}[{}]/{rest}", others.join(",")),
        }
    }
}

/// The prefix of a source name that has a substitute's address.
pub(crate) const MIRROR: &str = "mirror:";

/// A query can change what a server sends, and may hold a token, so it is shown as a bare `?`.
fn address(url: &str) -> String {
    let has_query = url.contains('?');
    let plain = mirror_address(url).unwrap_or_else(|| crate::source::without_password(url));
    format!("{}{}", plain.split('?').next().unwrap_or_default(), if has_query { "?" } else { "" })
}
