//! Searches GitHub and ClawHub in parallel.

use serde::Serialize;
use serde_json::Value;
use skillbridge_base::problem::Problem;
use skillbridge_base::text::part;
use skillbridge_base::words::excerpt;

use super::http::{RegistryClient, bad_answer, url};
use super::{Network, clawhub, github};

/// GitHub allows 256 characters, including the qualifiers that we add.
const MAX_QUERY_CHARS: usize = 200;
const MAX_RESULTS: usize = 100;

/// What the registries have for a query.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Found {
    /// The results of the two registries in turn, each in its registry's own order.
    pub results: Vec<SearchResult>,
    /// One problem for each registry that failed or gave incomplete results.
    pub failures: Vec<Problem>,
}

/// A skill as a registry describes it. None of it has been checked.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SearchResult {
    /// The repository's name, or the skill's.
    pub name: String,
    /// The author's description.
    pub description: String,
    /// The repository's owner. Empty for ClawHub.
    pub owner: String,
    /// The repository, or the slug.
    pub repo: String,
    /// `github`, `clawhub`, or `skills-sh` for an entry of skills.sh that ClawHub lists.
    pub source: &'static str,
    /// The source to pass to `install`.
    pub install: String,
    /// The address of the repository's page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// ClawHub's name for the skill.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slug: Option<String>,
    /// The latest version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The number of stars on GitHub.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stars: Option<u64>,
    /// The stars, or ClawHub's score of relevance. The two cannot be compared.
    pub popularity: f64,
}

/// Fails only if both registries fail.
pub(crate) fn search(query: &str, network: &Network) -> Result<Found, Problem> {
    let query = query.trim();
    if query.is_empty() || query.chars().count() > MAX_QUERY_CHARS {
        let message = format!("a query has from 1 to {MAX_QUERY_CHARS} characters");
        return Err(Problem::new("usage", message, "give a few words"));
    }
    let registry = &RegistryClient::new(network)?;
    let (from_github, from_clawhub) = std::thread::scope(|scope| {
        let other = scope.spawn(|| in_clawhub(query, registry));
        (in_github(query, registry), other.join().unwrap_or_else(|_| Err(bad_answer("ClawHub"))))
    });
    let name = |who, problem: Problem| {
        problem.clone().with_message(format!("{who} cannot be searched: {}", problem.message)).with_remedy(
            match problem.code {
                "source.not_found" => "check --github-api and --clawhub-api".into(),
                _ => problem.remedy,
            },
        )
    };
    let answers =
        [from_github.map_err(|why| name("GitHub", why)), from_clawhub.map_err(|why| name("ClawHub", why))];
    if let [Err(one), Err(other)] = &answers {
        return Err(one.clone().with_message(format!("{}; {}", one.message, other.message)));
    }
    let (mut all, mut ranked) = (Found::default(), Vec::new());
    for answer in answers {
        let Found { results, failures } =
            answer.unwrap_or_else(|why| Found { results: Vec::new(), failures: vec![why] });
        ranked.extend(results.into_iter().take(MAX_RESULTS).enumerate());
        all.failures.extend(failures);
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    all.results.extend(ranked.into_iter().map(|(_, result)| result));
    Ok(all)
}

fn word(item: &Value, pointer: &str) -> Option<String> {
    item.pointer(pointer)?.as_str().filter(|text| !text.is_empty()).map(excerpt)
}

fn sentence(item: &Value, key: &str) -> Option<String> {
    Some(part(item.get(key)?.as_str()?, ..1024).into())
}

fn in_github(query: &str, registry: &RegistryClient) -> Result<Found, Problem> {
    let mut address =
        url(registry.network.github_api.as_deref().unwrap_or(github::API), "search/repositories")?;
    let query = format!("{query} topic:agent-skill in:name");
    address.query_pairs_mut().extend_pairs([("q", &*query), ("sort", "stars"), ("order", "desc")]);
    address.query_pairs_mut().append_pair("per_page", &MAX_RESULTS.to_string());
    let answer = registry.json(address, true)?;
    let result = |item: &Value| {
        let (owner, name) = (word(item, "/owner/login")?, word(item, "/name")?);
        let stars = item.get("stargazers_count").and_then(Value::as_u64);
        Some(SearchResult {
            description: sentence(item, "description").unwrap_or_default(),
            source: "github",
            install: format!("github:{owner}/{name}"),
            url: word(item, "/html_url"),
            slug: None,
            version: None,
            stars,
            popularity: stars.unwrap_or(0) as f64,
            repo: name.clone(),
            name,
            owner,
        })
    };
    let items = answer.get("items").and_then(Value::as_array).ok_or_else(|| bad_answer("it"))?;
    let is_partial = answer.get("incomplete_results") == Some(&true.into());
    let partial = is_partial
        .then(|| Problem::new("source.incomplete", "GitHub gave up part of the way", "search again"));
    Ok(Found { results: items.iter().filter_map(result).collect(), failures: partial.into_iter().collect() })
}

fn in_clawhub(query: &str, registry: &RegistryClient) -> Result<Found, Problem> {
    let mut address = url(registry.network.clawhub_api.as_deref().unwrap_or(clawhub::API), "search")?;
    address.query_pairs_mut().append_pair("q", query).append_pair("limit", &MAX_RESULTS.to_string());
    let answer = registry.json(address, false)?;
    let result = |item: &Value| {
        let slug = word(item, "/slug")?;
        let owner = word(item, "/ownerHandle").map(|owner| owner + "/").unwrap_or_default();
        let (source, install) = match word(item, "/source").as_deref() {
            Some("skills-sh") => {
                ("skills-sh", word(item, "/install/reference").filter(|own| own.starts_with("skills-sh:"))?)
            }
            _ => ("clawhub", format!("clawhub:{owner}{slug}")),
        };
        Some(SearchResult {
            name: word(item, "/displayName").unwrap_or_else(|| slug.clone()),
            description: sentence(item, "summary").unwrap_or_default(),
            owner: String::new(),
            source,
            install,
            url: None,
            version: word(item, "/version"),
            stars: None,
            popularity: item.get("score").and_then(Value::as_f64).unwrap_or(0.0),
            repo: slug.clone(),
            slug: Some(slug),
        })
    };
    let items = answer.get("results").and_then(Value::as_array).ok_or_else(|| bad_answer("it"))?;
    Ok(Found { results: items.iter().filter_map(result).collect(), failures: Vec::new() })
}
