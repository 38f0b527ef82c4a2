//! Parses the text that names a source. Parsing makes no network connection.

use std::path::{Component, Path, PathBuf};

use reqwest::Url;
use skillbridge_base::files::slashed;
use skillbridge_base::places;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::{excerpt, fold};
use skillbridge_skill::{SkillPath, is_skill_folder};

const ARCHIVE_ENDINGS: [&str; 5] = [".zip", ".tar.gz", ".tgz", ".tar", ".skill"];

/// Parts of the names of query parameters.
const CREDENTIAL_WORDS: [&str; 9] =
    ["token", "signature", "secret", "password", "credential", "auth", "key", "jwt", "session"];

/// Every part has been validated, so none can extend a URL or be taken for an option.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Address {
    Folder(PathBuf),
    Archive(PathBuf),
    Url(Url),
    /// The address to pass to git.
    Git(String),
    LocalGit(PathBuf),
    /// `owner/repository`.
    GitHub(String),
    ClawHub {
        owner: Option<String>,
        slug: String,
    },
    /// A site that lists its skills in a well-known index.
    WellKnown(Url),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Source {
    pub(crate) address: Address,
    /// A branch, tag, commit or version.
    pub(crate) reference: Option<String>,
    /// The subfolder in which to look for skills.
    pub(crate) path: String,
    /// The one skill that the text names.
    pub(crate) skill: Option<String>,
    pub(crate) ambiguity: Ambiguity,
}

/// What else the text could mean. Only the source itself can settle that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Ambiguity {
    None,
    /// What follows `@` may be a skill's name.
    RefOrSkill,
    /// The address of a page does not show where a branch's name ends and the path begins.
    RefOrPath,
    /// A plain URL may be that of a site.
    RepositoryOrSite,
}

pub(crate) fn invalid(text: &str, why: &str) -> Problem {
    let remedy = "name a folder, an archive, a git URL, `owner/repo[/path][@ref]` or `clawhub:SLUG`";
    Problem::new("source.invalid", format!("the source `{}` {why}", excerpt(&without_password(text))), remedy)
}

impl Source {
    /// A relative path starts at `base`.
    pub(crate) fn parse(text: &str, base: &Path) -> Result<Self, Problem> {
        let text = text.trim();
        if text.is_empty() || text.contains(char::is_control) {
            return Err(invalid(text, "is empty, or has a control character"));
        }
        let parsed = match text.split_once(':') {
            Some(("folder" | "archive", path)) => return local(path, base).map(Self::whole),
            Some(("github", rest)) => github(rest),
            Some(("clawhub", rest)) => clawhub(rest),
            Some(("gitlab", rest)) => gitlab(rest),
            Some(("skills-sh", rest)) => skills_sh(rest),
            Some(("well-known", rest)) => Url::parse(rest).ok().and_then(site_at),
            Some(("url", rest)) => Url::parse(rest).ok().and_then(archive_at),
            Some(("git", rest)) if !rest.starts_with("//") => git(rest, base),
            _ if base.join(text).exists() => return local(text, base).map(Self::whole),
            Some(("http" | "https", _)) => Url::parse(text).ok().and_then(|url| web_source(url, base)),
            Some((start, _)) if text.contains("://") || start.contains('@') => git(text, base),
            _ if is_meant_to_be_local(text, base) => return local(text, base).map(Self::whole),
            _ if text.split(['@', '#']).next().is_some_and(|start| start.contains('/')) => github(text),
            _ => clawhub(text),
        };
        parsed.ok_or_else(|| invalid(text, "is of no form that is known")).and_then(Self::checked)
    }

    pub(crate) fn whole(address: Address) -> Self {
        Self { address, reference: None, path: String::new(), skill: None, ambiguity: Ambiguity::None }
    }

    pub(crate) fn checked(mut self) -> Result<Self, Problem> {
        if let Some(reference) = self.reference.as_ref().filter(|reference| !is_reference(reference)) {
            return Err(invalid(reference, "is no branch, tag, commit or version"));
        }
        if !self.path.is_empty() {
            self.path = SkillPath::parse(&self.path)
                .map_err(|_| invalid(&self.path, "leaves its source"))?
                .to_string();
        }
        Ok(self)
    }
}

impl Address {
    /// The source's name in policy.
    pub(crate) fn name(&self) -> String {
        match self {
            Self::Folder(path) => format!("folder:{}", slashed(path)),
            Self::Archive(path) => format!("archive:{}", slashed(path)),
            Self::Url(url) => format!("url:{}", without_password(&without_tokens(url))),
            Self::Git(url) => format!("git:{}", without_password(url)),
            Self::LocalGit(path) => format!("git:file://{}", slashed(path)),
            Self::GitHub(repository) => format!("github:{}", repository.to_lowercase()),
            Self::ClawHub { owner: Some(owner), slug } => format!("clawhub:{owner}/{slug}"),
            Self::ClawHub { owner: None, slug } => format!("clawhub:{slug}"),
            Self::WellKnown(url) => {
                format!("well-known:{}", without_password(url.as_str()).trim_end_matches('/'))
            }
        }
    }

    /// The name for a lock in this folder. Local paths are relative, since a lock is shared.
    pub(crate) fn name_from(&self, folder: &Path) -> String {
        match self {
            Self::Folder(path) => format!("folder:{}", relative(path, folder)),
            Self::Archive(path) => format!("archive:{}", relative(path, folder)),
            Self::LocalGit(path) => format!("git:{}", relative(path, folder)),
            _ => self.name(),
        }
    }

    /// The name for a skill at the top of the source that has no name of its own.
    pub(crate) fn fallback_name(&self) -> String {
        let name = self.name();
        let last = name.split('?').next().unwrap_or_default().trim_end_matches('/').rsplit(['/', ':']).next();
        let last = last.unwrap_or_default();
        ARCHIVE_ENDINGS.iter().chain(&[".git"]).find_map(|end| last.strip_suffix(end)).unwrap_or(last).into()
    }
}

/// Both paths must be canonical.
fn relative(path: &Path, from: &Path) -> String {
    let shared = path.components().zip(from.components()).take_while(|(one, other)| one == other).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    let path = slashed(&up.chain(path.components().skip(shared)).collect::<PathBuf>());
    if path.starts_with("../") { path } else { format!("./{path}") }
}

/// Removes credentials from a URL's query. A signed link has them there, and a lock gets committed.
fn without_tokens(url: &Url) -> String {
    let is_kept = |pair: &&str| {
        let name = pair.split('=').next().unwrap_or_default().to_lowercase();
        name != "sig" && !CREDENTIAL_WORDS.iter().any(|word| name.contains(word))
    };
    let kept: Vec<_> = url.query().into_iter().flat_map(|query| query.split('&')).filter(is_kept).collect();
    let mut plain = url.clone();
    plain.set_query((!kept.is_empty()).then(|| kept.join("&")).as_deref());
    plain.into()
}

/// Removes the password, and also the user name unless the URL is for SSH, since that name may be a token.
pub(crate) fn without_password(text: &str) -> String {
    let Some(mut url) = Url::parse(text).ok().filter(Url::has_host) else {
        let parts =
            text.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1)));
        return parts.map_or_else(|| text.into(), |(scheme, rest)| format!("{scheme}://{rest}"));
    };
    let has_any = url.password().is_some() || !url.username().is_empty();
    let _ = url.set_password(None);
    if url.scheme() != "ssh" {
        let _ = url.set_username("");
    }
    if has_any { url.into() } else { text.into() }
}

fn local(text: &str, base: &Path) -> Result<Address, Problem> {
    let in_home = text.strip_prefix("~/").and_then(|rest| Some(places::home()?.join(rest)));
    let path = in_home.unwrap_or_else(|| base.join(text)).canonicalize().map_err(|error| {
        let remedy = "correct the path; for a registry, write `github:OWNER/REPO` or `clawhub:SLUG`";
        Problem::new("source.not_found", format!("cannot open `{}`: {error}", excerpt(text)), remedy)
    })?;
    Ok(match path.parent() {
        _ if path.is_dir() => Address::Folder(path),
        Some(folder) if path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md")) => {
            Address::Folder(folder.into())
        }
        _ => Address::Archive(path),
    })
}

/// Whether the text looks like a mistyped local path. Such a path may be private, so it is never sent to a registry.
fn is_meant_to_be_local(text: &str, base: &Path) -> bool {
    let (first, rest) = text.split_once('/').unwrap_or((text, ""));
    let is_near = |entry: std::fs::DirEntry| {
        let distance = strsim::damerau_levenshtein(&fold(first), &fold(&entry.file_name().to_string_lossy()));
        distance <= first.len().div_ceil(5).min(2) && is_skill_folder(&entry.path().join(rest))
    };
    text.starts_with(['.', '/', '~'])
        || text.contains(['\\', ':'])
        || text.ends_with('/')
        || ARCHIVE_ENDINGS.iter().chain(&[".md"]).any(|end| fold(text).ends_with(end))
        || base.join(first).is_dir()
        || std::fs::read_dir(base).into_iter().flatten().flatten().any(is_near)
}

pub(crate) fn is_word(text: &str) -> bool {
    (1..=128).contains(&text.len())
        && !matches!(text, "." | "..")
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn is_reference(text: &str) -> bool {
    text.len() <= 255
        && !text.starts_with(['-', '+'])
        && !text.contains("..")
        && text.split('/').all(|part| !matches!(part, "" | "."))
        && text.chars().all(|c| c.is_alphanumeric() || "-_./+@".contains(c))
}

pub(crate) fn is_commit(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn with_reference(text: &str) -> (&str, Option<String>) {
    text.split_once(['@', '#']).map_or((text, None), |(start, reference)| (start, Some(reference.into())))
}

fn ambiguity_of(text: &str) -> Ambiguity {
    if text.contains('#') { Ambiguity::None } else { Ambiguity::RefOrSkill }
}

fn github(whole: &str) -> Option<Source> {
    let (text, reference) = with_reference(whole);
    let mut parts = text.splitn(3, '/');
    let (owner, name) = (parts.next()?, parts.next()?.trim_end_matches(".git"));
    (is_word(owner) && !owner.contains('.') && is_word(name)).then(|| Source {
        reference,
        path: parts.next().unwrap_or_default().into(),
        ambiguity: ambiguity_of(whole),
        ..Source::whole(Address::GitHub(format!("{owner}/{name}")))
    })
}

/// A repository there may lie in any number of groups, so the text has no path.
fn gitlab(whole: &str) -> Option<Source> {
    let (text, reference) = with_reference(whole);
    let name = text.trim_end_matches('/').trim_end_matches(".git");
    let address = Address::Git(format!("https://gitlab.com/{name}.git"));
    (name.contains('/') && name.split('/').all(is_word)).then(|| Source {
        reference,
        ambiguity: ambiguity_of(whole),
        ..Source::whole(address)
    })
}

/// An entry of skills.sh is a skill of a GitHub repository.
fn skills_sh(text: &str) -> Option<Source> {
    match text.split('/').collect::<Vec<_>>().as_slice() {
        [_, _] => github(text),
        [owner, name, slug] if is_word(slug) => {
            Some(Source { skill: Some((*slug).into()), ..github(&format!("{owner}/{name}"))? })
        }
        _ => None,
    }
}

/// The address may also be that of the index itself.
pub(crate) fn site_at(mut url: Url) -> Option<Source> {
    let path = url.path().split("/.well-known/").next().unwrap_or_default().to_owned();
    url.set_path(&path);
    url.set_query(None);
    url.set_fragment(None);
    (matches!(url.scheme(), "http" | "https") && is_plain(&path))
        .then(|| Source::whole(Address::WellKnown(url)))
}

fn clawhub(text: &str) -> Option<Source> {
    let (text, reference) = with_reference(text.strip_prefix('@').unwrap_or(text));
    let (owner, slug) = text.split_once('/').map_or((None, text), |(owner, slug)| (Some(owner), slug));
    let address = Address::ClawHub { owner: owner.map(str::to_lowercase), slug: slug.to_lowercase() };
    (owner.is_none_or(is_word) && is_word(slug)).then(|| Source { reference, ..Source::whole(address) })
}

fn archive_at(url: Url) -> Option<Source> {
    (matches!(url.scheme(), "http" | "https") && is_plain(url.path()))
        .then(|| Source::whole(Address::Url(url)))
}

/// Whether a path is free of `..` in any encoding, so that a server cannot resolve it differently from a policy's
/// glob.
fn is_plain(path: &str) -> bool {
    let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
    !path.split(['/', '\\', ':', ';']).any(|part| part == "..")
}

/// Parses a URL as copied from a browser: an archive, a page on GitHub or GitLab, a repository, or a site.
fn web_source(url: Url, base: &Path) -> Option<Source> {
    if ARCHIVE_ENDINGS.iter().any(|end| fold(url.path()).ends_with(end)) {
        return archive_at(url);
    }
    let path = percent_encoding::percent_decode_str(url.path().trim_matches('/')).decode_utf8_lossy();
    let is_page = url.host_str() == Some("github.com") && url.username().is_empty();
    let at_page = |reference: &str, path: &str, repository: Source| Source {
        reference: Some(reference.into()),
        path: path.trim_end_matches("SKILL.md").into(),
        ambiguity: Ambiguity::RefOrPath,
        ..repository
    };
    if let Some((repository, page)) = path.split_once("/-/tree/").or_else(|| path.split_once("/-/blob/")) {
        let mut address = url.join(&format!("/{}.git", repository.trim_end_matches(".git"))).ok()?;
        address.set_query(None);
        let (reference, path) = page.split_once('/').unwrap_or((page, ""));
        let is_same_host = address.origin() == url.origin();
        return Some(at_page(reference, path, git(address.as_str(), base).filter(|_| is_same_host)?));
    }
    match path.splitn(5, '/').collect::<Vec<_>>().as_slice() {
        _ if matches!(url.host_str(), Some("skills.sh" | "www.skills.sh")) => skills_sh(&path),
        _ if path.is_empty() || url.path().contains("/.well-known/") => site_at(url.clone()),
        [owner, name] if is_page && !name.contains(".git") => github(&format!(
            "{owner}/{name}{}",
            url.fragment().map(|own| format!("#{own}")).unwrap_or_default()
        )),
        [owner, name, "tree" | "blob", reference, rest @ ..] if is_page => {
            Some(at_page(reference, &rest.concat(), github(&format!("{owner}/{name}"))?))
        }
        _ if path.contains(".git") || url.fragment().is_some() => git(url.as_str(), base),
        _ => Some(Source { ambiguity: Ambiguity::RepositoryOrSite, ..git(url.as_str(), base)? }),
    }
}

fn git(text: &str, base: &Path) -> Option<Source> {
    let by_at = text.split_once(".git@").map(|(start, reference)| (format!("{start}.git"), Some(reference)));
    let by_hash = text.rsplit_once('#').map(|(start, reference)| (start.to_owned(), Some(reference)));
    let (address, reference) = by_hash.or(by_at).unwrap_or((text.into(), None));
    let on_disk = |path: PathBuf| Address::LocalGit(path.canonicalize().unwrap_or(path));
    let address = match Url::parse(&address) {
        Ok(url) if url.scheme() == "file" => on_disk(url.to_file_path().ok()?),
        _ if address.starts_with(['.', '/']) => on_disk(base.join(&address)),
        _ if address.starts_with('-') || address.contains([' ', '\\']) || !is_plain(&address) => return None,
        // Git percent-decodes such an address, and takes any bracketed text in it for the host.
        Ok(url)
            if matches!(url.scheme(), "ssh" | "git")
                && (url.as_str().contains('%')
                    || address.contains("@[")
                    || url.path().contains(['[', ']'])
                    || url.query().is_some()) =>
        {
            return None;
        }
        Err(_) if address.contains(['[', ']', '%']) || address.contains("://") => return None,
        Ok(url) if matches!(url.scheme(), "http" | "https" | "ssh" | "git") && url.has_host() => {
            Address::Git(url.as_str().trim_end_matches('/').into())
        }
        // `user@host:path`. Two colons would name a helper program.
        Err(_)
            if address
                .split_once(':')
                .is_some_and(|(host, path)| !host.contains('/') && !path.starts_with(':')) =>
        {
            Address::Git(address)
        }
        _ => return None,
    };
    Some(Source {
        reference: reference.map(Into::into),
        ambiguity: ambiguity_of(text),
        ..Source::whole(address)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String, &'static str> {
        let source = Source::parse(text, Path::new("/nowhere")).map_err(|problem| problem.code)?;
        Ok(format!("{} {} {}", source.address.name(), source.reference.unwrap_or_default(), source.path)
            .trim()
            .into())
    }

    #[test]
    fn each_form_has_one_name() {
        for (text, meaning) in [
            ("Acme/Skills", "github:acme/skills"),
            ("acme/skills/a/b@feature/x", "github:acme/skills feature/x a/b"),
            ("https://github.com/acme/skills/", "github:acme/skills"),
            ("https://github.com/acme/skills/blob/v1/a/SKILL.md", "github:acme/skills v1 a"),
            ("https://github.com/acme/skills.git", "git:https://github.com/acme/skills.git"),
            ("https://token@git.invalid/a.git@v2", "git:https://git.invalid/a.git v2"),
            ("git@git.invalid:a/b.git#main", "git:git@git.invalid:a/b.git main"),
            ("ssh://git@git.invalid/a", "git:ssh://git@git.invalid/a"),
            ("file:///nowhere/a#v1", "git:file:///nowhere/a v1"),
            ("https://me:secret@files.invalid/a.tgz", "url:https://files.invalid/a.tgz"),
            (
                "https://files.invalid/a.zip?v=2&X-Amz-Signature=f&sig=f",
                "url:https://files.invalid/a.zip?v=2",
            ),
            ("https://files.invalid/a.zip?private_token=fake", "url:https://files.invalid/a.zip"),
            ("acme/skills#v1", "github:acme/skills v1"),
            ("gitlab:acme/team/skills#v1", "git:https://gitlab.com/acme/team/skills.git v1"),
            (
                "https://git.invalid/a/b/c/-/tree/v1/x/y?ref_type=heads",
                "git:https://git.invalid/a/b/c.git v1 x/y",
            ),
            ("skills-sh:acme/skills/pdf", "github:acme/skills"),
            ("https://docs.invalid/", "well-known:https://docs.invalid"),
            ("https://docs.invalid/a/.well-known/skills/index.json", "well-known:https://docs.invalid/a"),
            ("weather@1.2.0", "clawhub:weather 1.2.0"),
            ("clawhub:@ann/weather", "clawhub:ann/weather"),
        ] {
            assert_eq!(read(text).as_deref(), Ok(meaning), "{text}");
        }
    }

    #[test]
    fn no_error_has_a_password() {
        for text in [
            "git:https://me:FAKE@a.invalid/a b.git", "url:ftp://me:FAKE@a.invalid/a",
            "https://me:FAKE/PW@a.invalid/a.git",
        ] {
            let problem = Source::parse(text, Path::new("/nowhere")).unwrap_err();
            assert!(problem.message.contains("a.invalid") && !problem.message.contains("FAKE"), "{problem}");
        }
    }

    #[test]
    fn no_part_can_lead_elsewhere_or_be_an_option() {
        let texts = "acme/.. acme/a/../b acme/a@--upload-pack=x acme/a@../../b acme/a@x:y git:-oProxyCommand=x:y \
                     git@git.invalid:acme/x@[evil.invalid]:r ssh://git@git.invalid/acme/x%40%5Bevil.invalid%5D/r \
                     git:ext::sh git:git@git.invalid:acme/../b git:https://git.invalid/acme/%2e%2e%2fb a&b=c url:file:///a.zip";
        for text in texts.split_whitespace() {
            assert_eq!(read(text), Err("source.invalid"), "{text}");
        }
    }
}
