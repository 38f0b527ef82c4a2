//! Guesses from a variable's name whether it is a secret, and to which hosts it can be bound.

use std::collections::BTreeSet;

use regex::Regex;
use skillbridge_policy::{Endpoint, Subject};
use skillbridge_skill::ledger::BoundSecret;

/// A variable is taken for a secret if its name contains one of these.
const SECRET_PARTS: &[&str] = &[
    "KEY", "TOKEN", "SECRET", "PASS", "CREDENTIAL", "AUTH", "COOKIE", "SESSION", "WEBHOOK", "MNEMONIC",
    "PRIVATE", "CONNECTION",
];
/// These count only as a whole word of the name.
const SECRET_WORDS: &[&str] = &["PAT", "PW", "PWD", "JWT", "DSN", "URI"];
const DATABASES: &[&str] =
    &["DB", "DATABASE", "POSTGRES", "PG", "MYSQL", "REDIS", "MONGO", "MONGODB", "AMQP"];

/// The last word of a name whose value is sent in a header.
const SENT_IN_HEADERS: &[&str] = &["KEY", "APIKEY", "TOKEN", "PAT", "JWT"];
/// With one of these words, the program computes with the value, or puts it into a body or a path.
const USED_OTHERWISE: &[&str] = &[
    "AWS", "SECRET", "PRIVATE", "SIGNING", "ENCRYPTION", "HMAC", "SSH", "GPG", "REFRESH", "CONSUMER",
    "TELEGRAM",
];
/// Words of names whose service's domain is called otherwise.
const DOMAINS: &[(&str, &str)] =
    &[("GH", "github"), ("HF", "huggingface"), ("GEMINI", "googleapis"), ("GOOGLE", "googleapis")];

/// The usual names of a parameter or a field that holds a key.
const FIELD: &str = "(?i:key|api_?key|api-key|app_?id|access_key|(?:access_|auth_|api_)?token)";
const HEADER: &str = r"(?i)authorization|bearer|x-[a-z-]*(api-key|token)|\bauth=|curl .*(-u|--user) ";

pub(crate) fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    SECRET_PARTS.iter().any(|part| name.contains(part))
        || name.split('_').any(|word| SECRET_WORDS.contains(&word) || DATABASES.contains(&word))
}

/// Binds a secret to those of a skill's hosts that its name points to, or else to all. It is `None` if the
/// secret is unlikely to work as a placeholder.
pub(crate) fn bind<'a>(
    name: &str,
    hosts: impl Iterator<Item = &'a String>,
    subject: &Subject,
) -> Option<BoundSecret> {
    let (hosts, query) = (hosts_for(name, hosts)?, parameters_in(&code_naming(name, subject))?);
    Some(BoundSecret { name: name.into(), hosts, headers: Vec::new(), query })
}

#[expect(clippy::disallowed_methods, reason = "no permit: only names from a fixed list come out of the text")]
fn code_naming(name: &str, subject: &Subject) -> String {
    let snapshot = &subject.inspection.snapshot;
    let Ok(reader) = snapshot.reader() else { return String::new() };
    let code = snapshot.files().filter(|file| !file.binary && file.path.is_in("scripts"));
    let texts = code.filter_map(|file| String::from_utf8(reader.read(file).ok()?).ok());
    texts.filter(|text| text.contains(name)).collect()
}

/// The query parameters in which this code seems to send a key. It is `None` if the key seems to go into a body.
fn parameters_in(code: &str) -> Option<Vec<String>> {
    let names = |pattern: String| {
        let pattern = Regex::new(&pattern).ok()?;
        Some(BTreeSet::from_iter(
            pattern.captures_iter(code).filter_map(|found| Some(found.get(1)?.as_str().to_owned())),
        ))
    };
    let (in_urls, fields) =
        (names(format!("[?&]({FIELD})="))?, names(format!(r#"["']({FIELD})["']\s*[:,\]]"#))?);
    if !in_urls.is_empty() || Regex::new(HEADER).ok()?.is_match(code) {
        return Some(in_urls.into_iter().collect());
    }
    let is_query = code.to_lowercase().contains("params") || code.contains("urlencode");
    (is_query || fields.is_empty()).then(|| fields.into_iter().collect())
}

fn hosts_for<'a>(name: &str, hosts: impl Iterator<Item = &'a String>) -> Option<Vec<String>> {
    let upper = name.to_ascii_uppercase();
    let words: Vec<_> = upper.split('_').collect();
    let is_sent = words.last().is_some_and(|last| SENT_IN_HEADERS.contains(last))
        && !words.iter().any(|word| USED_OTHERWISE.contains(word) || DATABASES.contains(word));
    let hosts = hosts.filter_map(|host| Some((host, Endpoint::parse(host, Some(443)).ok()?)));
    let hosts: Vec<_> = hosts.filter(|(_, endpoint)| endpoint.port != 80 || endpoint.is_loopback()).collect();
    // Only the registered name counts, since anyone can call a subdomain `github`.
    let is_named = |endpoint: &Endpoint| {
        let domain = endpoint.host.rsplit('.').nth(1).unwrap_or_default();
        words.iter().any(|word| word.eq_ignore_ascii_case(domain) || DOMAINS.contains(&(word, domain)))
    };
    let has_own = hosts.iter().any(|(_, endpoint)| is_named(endpoint));
    let chosen: Vec<_> = hosts.iter().filter(|(_, endpoint)| !has_own || is_named(endpoint)).collect();
    (is_sent && !chosen.is_empty()).then(|| chosen.iter().map(|(host, _)| (*host).clone()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_bound_to_the_hosts_that_its_name_points_to() {
        let hosts =
            ["api.github.invalid:443", "github.other.invalid:443", "plain.invalid:80"].map(String::from);
        let bound = |name| hosts_for(name, hosts.iter()).map(|hosts| hosts.join(" "));
        assert_eq!(bound("GITHUB_TOKEN").unwrap(), "api.github.invalid:443");
        assert_eq!(bound("GH_TOKEN").unwrap(), "api.github.invalid:443");
        assert_eq!(bound("FORMS_API_KEY").unwrap(), "api.github.invalid:443 github.other.invalid:443");
        for plain in ["DB_PASSWORD", "AWS_SESSION_TOKEN", "SIGNING_KEY", "SLACK_WEBHOOK_URL", "REDIS_TOKEN"] {
            assert!(is_secret(plain) && bound(plain).is_none(), "{plain}");
        }
        assert!(hosts_for("FORMS_API_KEY", hosts.iter().skip(2)).is_none());
    }

    #[test]
    fn a_key_in_a_query_is_named_and_one_in_a_body_stays_plain() {
        for (code, expected) in [
            ("curl \"https://a.invalid/?q=1&appid=$KEY\"", Some("appid")),
            ("requests.get(url, params={'api_key': key})", Some("api_key")),
            ("requests.post(url, json={'api_key': key})", None),
            ("requests.post(url, json={'key': 1}, headers={'Authorization': key})", Some("")),
            ("OpenAI(api_key=key)", Some("")),
        ] {
            assert_eq!(parameters_in(code).map(|names| names.join(" ")).as_deref(), expected, "{code}");
        }
    }
}
