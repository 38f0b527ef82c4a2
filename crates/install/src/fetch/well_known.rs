//! Fetches the skills that a site lists in its `.well-known` index, each into a folder of its name.

use std::fs;
use std::path::Path;

use reqwest::Url;
use serde::Deserialize;
use skillbridge_base::digest::Digest;
use skillbridge_base::files;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::{did_you_mean, excerpt};
use skillbridge_skill::{SkillPath, slug};

use super::archive::MAX_ARCHIVE_BYTES;
use super::http::{RegistryClient, url};
use super::{FetchRequest, Fetched, unpacked};
use crate::scratch::{Scratch, unwritable};
use crate::source::{is_word, site_at};

const INDEXES: [&str; 2] = [".well-known/agent-skills/index.json", ".well-known/skills/index.json"];
const MAX_DOWNLOADS: usize = 2000;
const MAX_BYTES: u64 = 2 << 30;

#[derive(Deserialize)]
struct Index {
    skills: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    name: String,
    #[serde(rename = "type")]
    kind: Option<String>,
    url: Option<String>,
    digest: Option<String>,
    /// The first version of the index has these in place of the three above.
    #[serde(default)]
    files: Vec<String>,
}

struct Site<'a> {
    index: Url,
    label: String,
    registry: &'a RegistryClient<'a>,
    scratch: &'a Scratch,
    fetched: Fetched,
    bytes: u64,
}

pub(super) fn fetch(
    site: &Url,
    request: &FetchRequest,
    registry: &RegistryClient,
    scratch: &Scratch,
) -> Result<Fetched, Problem> {
    let (index, Index { mut skills }) = find_index(site, registry)?;
    let is_called = |listed: &Listed, name: &str| slug(&listed.name) == slug(name);
    if let Some(name) =
        request.skills.iter().find(|name| !skills.iter().any(|listed| is_called(listed, name)))
    {
        let remedy = did_you_mean(name, skills.iter().map(|listed| listed.name.as_str()));
        let message = format!("the source has no skill `{}`", excerpt(name));
        return Err(Problem::new(
            "source.not_found",
            message,
            remedy.unwrap_or("see its skills with `skillbridge preview`".into()),
        ));
    }
    skills.retain(|listed| {
        request.skills.is_empty() || request.skills.iter().any(|name| is_called(listed, name))
    });
    if skills.iter().map(|listed| listed.files.len().max(1)).sum::<usize>() > MAX_DOWNLOADS {
        return Err(too_large(&format!("{MAX_DOWNLOADS} files")));
    }
    let found_at = site_at(index.clone()).map(|source| source.address);
    let fetched = Fetched { top: scratch.folder()?, found_at, ..Fetched::default() };
    let mut site = Site { index, label: request.source.address.name(), registry, scratch, fetched, bytes: 0 };
    site.fetched.substitutes.add_proxy(site.index.as_str(), &registry.network.proxies, false);
    skills.iter().try_for_each(|listed| site.add(listed))?;
    Ok(site.fetched)
}

/// Looks beneath the address's own path, and then at the top of its host.
fn find_index(site: &Url, registry: &RegistryClient) -> Result<(Url, Index), Problem> {
    let mut bases = vec![site.clone(), site.join("/").unwrap_or(site.clone())];
    bases.dedup();
    for (index, base) in INDEXES.iter().flat_map(|index| bases.iter().map(move |base| (index, base))) {
        let address = url(base.as_str(), index)?;
        match registry.json(address.clone(), false).map(serde_json::from_value) {
            Ok(Ok(index)) => return Ok((address, index)),
            Ok(Err(_)) => return Err(invalid("its index is not a list of skills")),
            // Many sites answer every path with a page.
            Err(problem)
                if matches!(problem.code, "source.not_found" | "source.bad_answer" | "source.refused") => {}
            Err(problem) => return Err(problem),
        }
    }
    let message = format!("{} has no {}", site.origin().ascii_serialization(), INDEXES.join(" and no "));
    Err(Problem::new(
        "source.not_found",
        message,
        "check the address; for a repository, give its URL with `.git`",
    ))
}

fn invalid(why: &str) -> Problem {
    Problem::new("source.bad_answer", format!("the site cannot be used: {why}"), "tell its owner")
}

fn too_large(limit: &str) -> Problem {
    Problem::new(
        "archive.too_large",
        format!("the site's skills have more than {limit}"),
        "choose some with --skill NAME",
    )
}

impl Site<'_> {
    fn add(&mut self, Listed { name, kind, url, digest, files }: &Listed) -> Result<(), Problem> {
        let (folder, fault) =
            (self.fetched.top.join(name), |why: &str| invalid(&format!("`{}` {why}", excerpt(name))));
        if !is_word(name) || name.starts_with('.') || folder.exists() {
            return Err(fault("is listed twice, or cannot be the name of a folder"));
        }
        let Some(url) = url else {
            return files.iter().try_for_each(|path| {
                let path = SkillPath::parse(path).map_err(|_| fault("lists a path that leaves it"))?;
                let address = super::http::url(self.address(name)?.as_str(), path.as_str())?;
                place(&self.download(address, None)?, &folder.join(path.as_path()))
            });
        };
        let digest =
            digest.as_deref().and_then(Digest::parse).ok_or_else(|| fault("has no SHA-256 digest"))?;
        let file = self.download(self.address(url)?, Some((name, digest)))?;
        match kind.as_deref() {
            Some("skill-md") => place(&file, &folder.join("SKILL.md")),
            Some("archive") => {
                let top = unpacked(&file, self.scratch)?.top;
                let snapshot = crate::tree::snapshot(&top)?;
                self.count(snapshot.files().map(|file| file.size).sum())?;
                place(&top, &folder)
            }
            _ => Err(fault("has a `type` that is neither `skill-md` nor `archive`")),
        }
    }

    fn address(&self, relative: &str) -> Result<Url, Problem> {
        let address = self
            .index
            .join(relative)
            .ok()
            .filter(|own| ["https", self.index.scheme()].contains(&own.scheme()));
        address.ok_or_else(|| invalid(&format!("`{}` is not an https address", excerpt(relative))))
    }

    fn count(&mut self, bytes: u64) -> Result<(), Problem> {
        self.bytes += bytes;
        if self.bytes > MAX_BYTES { Err(too_large(&format!("{} MiB", MAX_BYTES >> 20))) } else { Ok(()) }
    }

    #[expect(clippy::disallowed_methods, reason = "no permit: the gate needs the fetched bytes to decide")]
    fn download(
        &mut self,
        address: Url,
        expected: Option<(&str, Digest)>,
    ) -> Result<std::path::PathBuf, Problem> {
        let file = self.registry.download(address, false, &self.label, self.scratch)?;
        let bytes = files::read(&file, MAX_ARCHIVE_BYTES).map_err(|error| invalid(&error.to_string()))?;
        self.count(bytes.len() as u64)?;
        match expected.filter(|(_, digest)| *digest != Digest::of(bytes)) {
            Some((name, _)) => {
                let message =
                    format!("the download of `{name}` does not have the digest that the site's index gives");
                Err(Problem::new(
                    "source.digest_mismatch",
                    message,
                    "try again, and tell the site's owner if it stays so",
                ))
            }
            None => Ok(file),
        }
    }
}

fn place(from: &Path, to: &Path) -> Result<(), Problem> {
    to.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::rename(from, to)).map_err(unwritable(to))
}
