//! GitHub and ClawHub on loopback, answering as they are documented to, and archives for them to serve.

use std::io::{Cursor, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use serde_json::json;
use zip::write::SimpleFileOptions;

use crate::upstream::{Upstream, http};
use crate::world::World;

pub(crate) fn skill_md(name: &str) -> String {
    format!("---\nname: {name}\ndescription: A test skill\n---\nBody\n")
}

/// A content that starts with `->` makes a link.
pub(crate) fn zip(entries: &[(&str, &str)]) -> Vec<u8> {
    let (mut zip, options) = (zip::ZipWriter::new(Cursor::new(Vec::new())), SimpleFileOptions::default());
    for (name, content) in entries {
        match content.strip_prefix("->") {
            Some(target) => zip.add_symlink(*name, target, options).unwrap(),
            None => {
                zip.start_file(*name, options).map(|()| zip.write_all(content.as_bytes()).unwrap()).unwrap()
            }
        }
    }
    zip.finish().unwrap().into_inner()
}

/// The same. Names are written as they are, which the tar crate's own methods would refuse.
pub(crate) fn tar_gz(entries: &[(&str, &str)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (name, content) in entries {
        let (mut header, target) = (tar::Header::new_gnu(), content.strip_prefix("->"));
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(if target.is_some() {
            tar::EntryType::Symlink
        } else {
            tar::EntryType::Regular
        });
        if let Some(target) = target {
            header.set_link_name_literal(target).unwrap();
        }
        let content = if target.is_some() { "" } else { content };
        header.set_mode(0o644);
        header.set_size(content.len() as u64);
        header.set_cksum();
        tar.append(&header, content.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

pub(crate) fn send(stream: &mut TcpStream, body: &[u8]) -> String {
    let head = format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
    let _ = stream.write_all(&[head.as_bytes(), body].concat());
    String::new()
}

pub(crate) fn redirect(to: &str) -> String {
    http(302, &format!("Location: {to}\r\n"), "")
}

fn git(repository: &Path, args: &[&str]) -> Option<Vec<u8>> {
    let output = Command::new("git")
        .env_clear()
        .env("PATH", "/usr/local/bin:/usr/bin:/bin")
        .arg("-C")
        .arg(repository)
        .args(args)
        .output()
        .unwrap();
    output.status.success().then_some(output.stdout)
}

/// `acme/skills`, from a real repository.
pub(crate) struct GitHub {
    pub(crate) api: Upstream,
    /// Another origin, to which the API redirects.
    pub(crate) archives: Upstream,
}

impl GitHub {
    pub(crate) fn serve(world: &mut World, folder: &str) -> Self {
        let repository = world.path(folder);
        let missing = || http(404, "", json!({ "message": "Not Found" }));
        let own = repository.clone();
        let archives = Upstream::start(move |asked, stream| {
            let name = asked.target().replace("Acme", "acme");
            let name = name.strip_prefix("/acme/skills/archive/").and_then(|name| name.strip_suffix(".zip"));
            let archive = name.and_then(|name| {
                git(
                    &own,
                    &[
                        "archive",
                        "--format=zip",
                        &format!("--prefix=skills-{}/", name.replace('/', "-")),
                        name,
                    ],
                )
            });
            archive.map_or_else(missing, |archive| send(stream, &archive))
        });
        let elsewhere = archives.url.clone();
        let api = Upstream::start(move |asked, _| {
            let path = asked.target().split('?').next().unwrap().replace("Acme", "acme");
            let answer = match path.strip_prefix("/repos/acme/skills/").and_then(|rest| rest.split_once('/'))
            {
                Some(("commits", name)) => {
                    git(&repository, &["rev-parse", "--verify", &format!("{name}^{{commit}}")])
                        .map(|commit| http(200, "", String::from_utf8_lossy(&commit).trim()))
                }
                Some(("zipball", name)) => {
                    Some(redirect(&format!("{elsewhere}/acme/skills/archive/{name}.zip")))
                }
                Some(("compare", both)) => both.split_once("...").map(|(base, head)| {
                    let is_ahead = git(&repository, &["merge-base", "--is-ancestor", base, head]).is_some();
                    http(200, "", json!({ "status": if is_ahead { "ahead" } else { "diverged" } }))
                }),
                _ => None,
            };
            answer.unwrap_or_else(missing)
        });
        world.set_env("SKILL_GITHUB_API", &api.url);
        world.set_env("SKILL_GITHUB_DOWNLOAD", &archives.url);
        Self { api, archives }
    }
}

/// Every slug is a skill of that name, in version 1.0.0 or the one that is asked for.
pub(crate) fn clawhub(world: &mut World) -> Upstream {
    let server = Upstream::start(|asked, stream| {
        let url = reqwest::Url::parse(&format!("http://hub.invalid{}", asked.target())).unwrap();
        let value =
            |name: &str| url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned());
        if url.path() == "/api/v1/search" {
            return http(
                200,
                "",
                json!({ "results": [{ "slug": "weather", "displayName": "Weather", "summary": value("q"), "version": "1.0.0", "score": 7.5 }] }),
            );
        }
        assert_eq!(url.path(), "/api/v1/download");
        let (slug, version) = (value("slug").unwrap(), value("version").unwrap_or("1.0.0".into()));
        match &*slug {
            "shared" if value("ownerHandle").is_none() => http(409, "", "Ambiguous slug; pass ownerHandle"),
            "busy" => http(429, "RateLimit-Reset: 42\r\n", "Rate limit exceeded"),
            _ if slug.starts_with("status-") => {
                http(slug.replace("status-", "").parse().unwrap(), "", "No\u{1b}[2J")
            }
            _ => {
                let meta =
                    json!({ "slug": slug, "version": version, "publishedAt": fastrand::u32(..) }).to_string();
                let script = if slug == "hostile" {
                    crate::world::HOSTILE.into()
                } else {
                    format!("echo {version}\n")
                };
                send(
                    stream,
                    &zip(&[
                        ("SKILL.md", &skill_md(&slug)),
                        ("scripts/hello.sh", &script),
                        ("_meta.json", &meta),
                    ]),
                )
            }
        }
    });
    world.set_env("SKILL_CLAWHUB_API", &format!("{}/api/v1", server.url));
    server
}
