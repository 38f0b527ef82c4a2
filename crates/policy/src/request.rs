//! HTTP requests as policy sees them, and the rules for their methods and paths.

use std::fmt;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use percent_encoding::percent_decode_str;
use skillbridge_base::words::fold;

use super::Endpoint;
use super::nodes::{Field, Parsed, Section};

/// The one escape that a normalised path keeps, since servers differ on whether it ends a segment.
const ENCODED_SLASH: &str = "%2F";

/// With one of these, some servers take another method or path than the request's own.
const OVERRIDE_HEADERS: &[&str] =
    &["x-http-method-override", "x-http-method", "x-method-override", "x-original-url", "x-rewrite-url"];
const OVERRIDE_PARAMETERS: &[&str] = &["_method", "_httpmethod", "$httpmethod", "x-http-method-override"];

/// One request of a script, without its query.
#[derive(Clone, Debug)]
pub struct HttpRequest {
    pub endpoint: Endpoint,
    /// In upper case.
    pub method: String,
    /// With its escapes decoded, except for encoded slashes.
    pub path: String,
    /// Why a server might take it for a request with another method or path, whatever its path is.
    pub(crate) overridden: Option<&'static str>,
    /// Why servers read its path in different ways, apart from encoded slashes.
    unclear_path: Option<&'static str>,
}

impl HttpRequest {
    /// `target` is the path and the query as they were sent. `headers` are names in lower case.
    pub fn new<'a>(
        endpoint: Endpoint,
        method: &str,
        target: &str,
        mut headers: impl Iterator<Item = &'a str>,
    ) -> Self {
        let (raw, query) = target.split_once('?').unwrap_or((target, ""));
        let is_override = |pair: &str| {
            let name = percent_decode_str(pair.split('=').next().unwrap_or_default()).decode_utf8_lossy();
            let name = name.split('[').next().unwrap_or_default();
            OVERRIDE_PARAMETERS.contains(&&*name.to_lowercase().replace(['.', ' ', '+'], "_"))
        };
        let overridden = if headers.any(|name| OVERRIDE_HEADERS.contains(&&*name.replace('_', "-"))) {
            Some("a header that overrides its method or path")
        } else if query.split(['&', ';']).any(is_override) {
            Some("a parameter that overrides its method")
        } else {
            method.contains(char::is_lowercase).then_some("a method in lower case")
        };
        let (method, path) = (method.to_ascii_uppercase(), normalise(raw));
        Self { endpoint, method, path, overridden, unclear_path: why_unclear(raw) }
    }

    /// Reads `GET https://api.example.com/path`. The method defaults to `GET`, and the scheme to HTTPS.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let (method, url) = text.trim().split_once(char::is_whitespace).unwrap_or(("GET", text));
        let rest = url.split_once("://").map_or(url, |(_, rest)| rest).trim();
        let path = rest.find('/').and_then(|start| rest.get(start..)).unwrap_or("/");
        Ok(Self::new(Endpoint::of_address(url)?, &method.to_uppercase(), path, std::iter::empty()))
    }

    /// Why a test of its path could mean something else to the server.
    pub(crate) fn ambiguity_of_path(&self) -> Option<&'static str> {
        self.unclear_path.or(self.path.contains(ENCODED_SLASH).then_some("an encoded slash"))
    }
}

impl fmt::Display for HttpRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}{}", self.method, self.endpoint, self.path.replace(char::is_control, "\u{fffd}"))
    }
}

fn normalise(raw: &str) -> String {
    let raw = raw.replace("%2f", ENCODED_SLASH);
    let parts = raw.split(ENCODED_SLASH).map(|part| percent_decode_str(part).decode_utf8_lossy());
    parts.collect::<Vec<_>>().join(ENCODED_SLASH)
}

fn why_unclear(raw: &str) -> Option<&'static str> {
    let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    let Ok(decoded) = percent_decode_str(raw).decode_utf8() else { return Some("bytes that are not UTF-8") };
    // Some servers turn look-alikes of dots and slashes into the real ones.
    let path = fold(&decoded);
    let is_dots = |segment: &str| matches!(segment.trim(), "." | "..");
    if !raw.starts_with('/') || !raw.split('%').skip(1).all(is_escape) {
        Some("a malformed path")
    } else if path.split('%').skip(1).any(|rest| is_escape(rest) || rest.starts_with('u')) {
        Some("an escape within an escape")
    } else if path.split('/').any(is_dots) {
        Some("`.` or `..` in its path")
    } else if path.contains("//") || path.matches('/').count() != decoded.matches('/').count() {
        Some("a doubled or disguised slash")
    } else if path.contains(|c: char| c.is_control() || matches!(c, '\\' | ';' | '?' | '#')) {
        Some("a backslash, `;`, `?`, `#` or control character in its path")
    } else {
        None
    }
}

/// The requests that a grant of a host is limited to. An absent list sets no limit.
#[derive(Debug)]
pub(crate) struct RequestRule {
    methods: Option<Vec<String>>,
    paths: Option<Vec<PathPattern>>,
}

#[derive(Debug)]
struct PathPattern {
    text: String,
    globs: GlobSet,
}

impl RequestRule {
    /// `None` if the section has neither list.
    pub(crate) fn parse(section: &Section) -> Parsed<Option<Self>> {
        let method = |item: &Field| {
            let method = item.text()?.to_ascii_uppercase();
            let is_method = method.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'-');
            is_method.then_some(method).ok_or_else(|| item.expected("one method an item, such as GET"))
        };
        let methods = section.value("methods", |list| list.items()?.iter().map(method).collect())?;
        let paths = section.value("paths", |list| list.items()?.iter().map(PathPattern::parse).collect())?;
        Ok((methods.is_some() || paths.is_some()).then_some(Self { methods, paths }))
    }

    pub(crate) fn admits(&self, request: &HttpRequest) -> bool {
        request.overridden.is_none()
            && self.methods.as_ref().is_none_or(|methods| methods.contains(&request.method))
            && self.paths.as_ref().is_none_or(|paths| paths.iter().any(|path| path.matches(request)))
    }

    pub(crate) fn has_paths(&self) -> bool {
        self.paths.is_some()
    }
}

impl fmt::Display for RequestRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let methods = self.methods.iter().map(|methods| format!("methods: [{}]", methods.join(", ")));
        let paths = self.paths.iter().map(|paths| {
            format!("paths: [{}]", Vec::from_iter(paths.iter().map(|path| &*path.text)).join(", "))
        });
        f.write_str(&methods.chain(paths).collect::<Vec<_>>().join(", "))
    }
}

impl PathPattern {
    fn parse(item: &Field) -> Parsed<Self> {
        let raw = item.text()?;
        if why_unclear(&raw).is_some() || raw.contains(['{', '[', ',']) {
            let remedy = "write one path an item, such as `/repos/*/issues/**`: it starts with `/` and has no query, \
                `*` stands for one segment, and `**` for any number";
            return Err(item.invalid("is not a path pattern", remedy));
        }
        let (text, mut globs) = (normalise(&raw), GlobSetBuilder::new());
        let unusable =
            |error: globset::Error| item.invalid(&format!("cannot be used: {error}"), "mend the glob");
        // An empty segment means the whole collection to most servers, and an escape is no wildcard.
        let segment = |segment: &str| match segment {
            "*" => "?*".to_owned(),
            _ => Vec::from_iter(segment.split('*').map(|part| globset::escape(&normalise(part)))).join("*"),
        };
        let whole = Vec::from_iter(raw.split('/').map(segment)).join("/");
        // A final `**` also stands for no segment at all.
        for glob in [Some(&*whole), whole.strip_suffix("/**")].into_iter().flatten() {
            globs.add(GlobBuilder::new(glob).literal_separator(true).build().map_err(unusable)?);
        }
        Ok(Self { globs: globs.build().map_err(unusable)?, text })
    }

    /// No wildcard stands for an encoded slash. A pattern admits one only by spelling it out.
    fn matches(&self, request: &HttpRequest) -> bool {
        let slashes = |path: &str| path.matches(ENCODED_SLASH).count();
        request.unclear_path.is_none()
            && slashes(&self.text) == slashes(&request.path)
            && self.globs.is_match(&request.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::Document;

    fn admits(rule: &str, request: &str) -> bool {
        let policy = format!("skills: {{ a: {{ path: a, hosts: [{{ host: a.invalid, {rule} }}] }} }}");
        let document = Document::parse(policy.as_bytes(), "p".as_ref(), "/".as_ref(), false).unwrap();
        let (method, target) = request.split_once(' ').unwrap();
        let endpoint = Endpoint::parse("a.invalid", Some(443)).unwrap();
        document.skills[0].hosts[0].value.admits(&HttpRequest::new(endpoint, method, target, [].into_iter()))
    }

    #[test]
    fn a_rule_admits_its_methods_and_paths_in_any_plain_spelling() {
        let rule = "methods: [get], paths: ['/repos/acme/**', '/users/*/keys', '/a b/ü']";
        for target in [
            "/repos/acme", "/repos/acme/", "/repos/acme/web/issues?x=../../y", "/repos/%61cme/a%20b",
            "/repos/acme/a...b", "/repos/acme/.github", "/repos/acme/100%25", "/users/me/keys",
            "/a%20b/%C3%BC",
        ] {
            assert!(admits(rule, &format!("GET {target}")), "{target}");
            assert!(!admits(rule, &format!("DELETE {target}")), "{target}");
        }
        for target in
            ["/", "/repos/acme2", "/repos/ACME/x", "/users/me/you/keys", "/users/me/keys/1", "/x?/repos/acme"]
        {
            assert!(!admits(rule, &format!("GET {target}")), "{target}");
        }
    }

    #[test]
    fn no_ambiguous_request_fits_a_rule() {
        for rest in [
            "../x", "%2e%2E/x", ".%2e/x", "./x", "..", "..;/x", "a;b", "..%2fx", "a%2Fb", "/x", "a//b",
            "a\\b", "a%5cb", "%252e%252e/x", "%c0%ae%c0%ae/x", "%u002e", "%25u002e", "%zz", "a%00",
            "a%0d%0ab", "a%3fb", "a%23b", "..%20/x", "%EF%BC%8E%EF%BC%8E/x", "a%EF%BC%8Fb",
            "x?_method=DELETE", "x?a=1&%5Fmethod=DELETE", "x?.method=PUT",
        ] {
            assert!(!admits("paths: ['/repos/**']", &format!("GET /repos/{rest}")), "{rest}");
        }
        assert!(!admits("methods: [GET]", "get /") && !admits("methods: [GET]", "GET /?_method[]=PUT"));
        assert!(!admits("paths: ['/items/*']", "DELETE /items/") && !admits("paths: ['/%2A']", "GET /a"));
        assert!(admits("paths: ['/items/*']", "DELETE /items/1") && admits("paths: ['/%2A']", "GET /*"));
        assert!(admits("methods: [GET]", "GET /@scope%2fname/../x"));
    }

    #[test]
    fn a_pattern_can_spell_out_an_encoded_slash() {
        let rule = "paths: ['/projects/acme%2f*/**']";
        assert!(admits(rule, "GET /projects/acme%2Fweb/issues"));
        for target in [
            "/projects/acme/web", "/projects/acme%2Fweb%2Fx", "/projects/acme%2F../x",
            "/projects/acme%252Fweb",
        ] {
            assert!(!admits(rule, &format!("GET {target}")), "{target}");
        }
    }
}
