//! A layer's `revoked` list. It is indexed, so that its length adds nothing to a decision.

use std::collections::HashMap;

use skillbridge_base::digest::Digest;
use skillbridge_base::glob::Globs;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::fold;
use skillbridge_skill::Snapshot;

use super::nodes::{Field, Parsed};
use super::origin::Origin;
use super::{PolicyEngine, SkillPolicy, selector};

const SOURCE_KINDS: &[&str] =
    &["github", "git", "clawhub", "well-known", "url", "folder", "archive", "mirror"];

#[derive(Clone, Debug)]
pub struct Revocation {
    /// `digest`, `source` or `signer`.
    pub key: &'static str,
    pub value: String,
    pub reason: String,
    pub origin: Origin,
}

#[derive(Debug, Default)]
pub struct Revoked {
    pub all: Vec<Revocation>,
    digests: HashMap<Digest, usize>,
    sources: HashMap<String, usize>,
    source_globs: Vec<(Globs, usize)>,
    signers: HashMap<String, usize>,
}

impl Revocation {
    pub fn problem(&self) -> Problem {
        Problem::new(
            "skill.revoked",
            format!("it has been revoked by its {}: {}", self.key, self.reason),
            "remove it",
        )
    }
}

impl Revoked {
    pub(crate) fn parse(items: &[Field]) -> Parsed<Self> {
        let mut revoked = Self::default();
        for (index, item) in items.iter().enumerate() {
            let section = item.section()?;
            let given = ["digest", "source", "signer"].map(|key| Some((key, section.get(key)?)));
            let Ok([(key, field)]) = <[_; 1]>::try_from(Vec::from_iter(given.into_iter().flatten())) else {
                return Err(item.invalid(
                    "needs exactly one of `digest`, `source` and `signer`",
                    "write an item for each",
                ));
            };
            let mut value = field.text()?;
            match key {
                "digest" => _ = revoked.digests.insert(selector::digest(&field)?, index),
                "source" => revoked.add_source(&field, index)?,
                _ => {
                    value = fold(&value);
                    revoked.signers.insert(value.clone(), index);
                }
            }
            revoked.all.push(Revocation {
                key,
                value,
                reason: section.required("reason")?.text()?,
                origin: item.origin(),
            });
        }
        Ok(revoked)
    }

    /// A source that no skill can have is refused, since it would revoke nothing.
    fn add_source(&mut self, field: &Field, index: usize) -> Parsed<()> {
        let text = fold(&field.text()?);
        let (kind, rest) = text.trim_start_matches("unverified:").split_once(':').unwrap_or_default();
        let is_whole = match kind {
            "github" | "clawhub" => {
                !rest.contains(['@', '#']) && rest.trim_end_matches('/').matches('/').count() < 2
            }
            "git" => !["#", "@", "/tree/", "/blob/"].iter().any(|mark| one_spelling(&text).contains(mark)),
            // Only an absolute path is the same for every command.
            "folder" | "archive" => !rest.starts_with(['.', '~']),
            _ => true,
        };
        let is_owner_alone = kind == "github" && !rest.trim_end_matches('/').contains(['/', '*']);
        if !text.starts_with('*') && (!SOURCE_KINDS.contains(&kind) || !is_whole || is_owner_alone) {
            let remedy = "write it as `skillbridge show` prints it, such as `github:acme/skills` or `github:acme/*`; \
                          revoke a single skill or version by its `digest`";
            return Err(field.invalid("is not the name of a whole source", remedy));
        }
        for spelling in [one_spelling(&text)]
            .into_iter()
            .chain(without_owner(&text).map(|slug| format!("clawhub:/{slug}")))
        {
            if spelling.contains(['*', '{']) {
                let glob = Globs::one(spelling)
                    .map_err(|why| field.invalid(&format!("cannot be used: {why}"), "mend the glob"));
                self.source_globs.push((glob?, index));
            } else {
                self.sources.insert(spelling, index);
            }
        }
        Ok(())
    }

    fn find(
        &self,
        snapshot: &Snapshot,
        SkillPolicy { provenance, signed, .. }: &SkillPolicy,
    ) -> Option<&Revocation> {
        let of_release =
            signed.signature.as_ref().and_then(|signature| Digest::parse(signature.digest.as_ref()?));
        let digests = [Some(snapshot.digest), snapshot.digest_with_bytecode, of_release];
        let by_digest = digests.iter().flatten().find_map(|digest| self.digests.get(digest));
        let by_signer = || signed.authors.iter().find_map(|name| self.signers.get(name));
        let by_source = || {
            let sources = provenance.source.iter().chain(&provenance.claimed_sources);
            sources.flat_map(|source| spellings(&fold(source))).find_map(|source| {
                let by_glob = || {
                    self.source_globs.iter().find(|(glob, _)| glob.matches(&source)).map(|(_, index)| index)
                };
                self.sources.get(&source).or_else(by_glob)
            })
        };
        self.all.get(*by_digest.or_else(by_signer).or_else(by_source)?)
    }
}

impl PolicyEngine {
    /// Any layer can revoke, since that only tightens. `known` gives the skill's sources and signers.
    pub fn revocation_of(&self, snapshot: &Snapshot, known: &SkillPolicy) -> Option<Revocation> {
        let mut lists = self.layers().map(|layer| &layer.document.revoked);
        lists.find_map(|list| list.find(snapshot, known)).cloned()
    }
}

/// The names under which a skill's source can be revoked. A ClawHub skill can be installed with or without its
/// owner. One without has the name `clawhub:/SLUG`, which a revocation that names an owner covers too.
fn spellings(source: &str) -> Vec<String> {
    let other = match (without_owner(source), source.strip_prefix("clawhub:")) {
        (Some(slug), _) => Some(format!("clawhub:{slug}")),
        (None, slug) => slug.map(|slug| format!("clawhub:/{slug}")),
    };
    // A folder or a site covers all that lies beneath it.
    let is_tree = source.starts_with("folder:") || source.starts_with("well-known:");
    let above = source.match_indices('/').filter_map(|(end, _)| source.get(..end)).filter(|_| is_tree);
    above.chain([source]).map(Into::into).chain([one_spelling(source)]).chain(other).collect()
}

fn without_owner(source: &str) -> Option<&str> {
    Some(source.strip_prefix("clawhub:")?.split_once('/')?.1).filter(|slug| !slug.contains('*'))
}

/// A repository is the same one over HTTPS, over SSH and as `github:`.
fn one_spelling(source: &str) -> String {
    let source = source.trim_start_matches("unverified:").trim_end_matches('/');
    let repository = match source.split_once(':') {
        Some(("github", name)) => format!("github.com/{name}"),
        Some(("git", address)) => {
            let (scheme, rest) = address.split_once("://").unwrap_or(("", address));
            let rest =
                rest.split_once('@').filter(|(user, _)| !user.contains('/')).map_or(rest, |(_, rest)| rest);
            let rest = if scheme.is_empty() {
                rest.replacen(":/", ":", 1).replacen(':', "/", 1)
            } else {
                rest.into()
            };
            rest.trim_start_matches("www.").replacen(":22/", "/", 1)
        }
        _ => return source.split("/.well-known/").next().unwrap_or(source).into(),
    };
    format!("git:{}", repository.trim_end_matches(".git").trim_end_matches('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_has_one_spelling_however_it_was_fetched() {
        for source in [
            "github:acme/skills", "unverified:github:acme/skills", "git:https://github.com/acme/skills.git",
            "git:https://www.github.com/acme/skills/", "git:git@github.com:acme/skills.git",
            "git:https://github.com/acme/skills/.git", "git:ssh://git@github.com:22/acme/skills",
        ] {
            assert_eq!(one_spelling(source), "git:github.com/acme/skills", "{source}");
        }
        assert_ne!(
            one_spelling("git:https://github.com.invalid/acme/skills"),
            one_spelling("github:acme/skills")
        );
    }
}
