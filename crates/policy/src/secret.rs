//! The variables that entries grant, and the hosts to which a secret is bound.

use std::fmt;

use super::Endpoint;
use super::grants;
use super::host::HostPattern;
use super::nodes::{Field, Parsed};
use super::origin::Sourced;

/// An item of `secrets`.
#[derive(Clone, Debug)]
pub struct Secret {
    pub name: String,
    /// Without one, the program gets the value itself.
    pub binding: Option<Binding>,
}

/// Where the proxy puts a secret's value in place of its placeholder. It grants no host.
#[derive(Clone, Debug)]
pub struct Binding {
    pub hosts: Vec<HostPattern>,
    /// Headers beside the usual ones for credentials, in lower case.
    pub headers: Vec<String>,
    /// The names of query parameters.
    pub query: Vec<String>,
}

impl Secret {
    pub(crate) fn parse(item: &Field) -> Parsed<Sourced<Self>> {
        let name = |field: &Field| Ok(grants::variable(field.set(field.text()?))?.value);
        let Some(section) = item.long_form()? else {
            return Ok(item.set(Self { name: name(item)?, binding: None }));
        };
        let host = |item: &Field| {
            let pattern = HostPattern::parse(item.set(item.text()?))?.value;
            let remedy = "name the hosts that may have the value, or write the secret's name alone";
            Some(pattern)
                .filter(|pattern| !pattern.is_any())
                .ok_or_else(|| item.invalid("binds to any host", remedy))
        };
        let word = |item: &Field| {
            let is_word = |text: &String| {
                text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.$".contains(&byte))
            };
            Some(item.text()?).filter(is_word).ok_or_else(|| item.expected("one name an item"))
        };
        let list = section.required("hosts")?;
        let binding = Binding {
            hosts: list.items()?.iter().map(host).collect::<Parsed<_>>()?,
            headers: section.list("headers", |item| Ok(word(item)?.to_ascii_lowercase()))?,
            query: section.list("query", word)?,
        };
        if binding.hosts.is_empty() {
            return Err(list.invalid("is empty", "name the hosts that may have the value"));
        }
        Ok(item.set(Self { name: name(&section.required("name")?)?, binding: Some(binding) }))
    }
}

impl Binding {
    pub fn covers(&self, endpoint: &Endpoint) -> bool {
        self.hosts.iter().any(|pattern| pattern.matches(endpoint))
    }
}

impl fmt::Display for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        let Some(Binding { hosts, headers, query }) = &self.binding else { return Ok(()) };
        write!(f, ", bound to {}", Vec::from_iter(hosts.iter().map(ToString::to_string)).join(" and "))?;
        headers.iter().try_for_each(|name| write!(f, ", also in the header {name}"))?;
        query.iter().try_for_each(|name| write!(f, ", also in the query parameter {name}"))
    }
}
