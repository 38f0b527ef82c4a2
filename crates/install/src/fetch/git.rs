//! Fetches one commit with the user's own git, keys and credential helpers. There is no checkout, so none of the
//! repository's hooks, filters or submodules are used.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use skillbridge_base::http::Proxies;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::{excerpt, one_line};
use skillbridge_base::{files, git};

use super::http::DEADLINE;
use super::{FetchRequest, Fetched, Network, Progress, SubstituteServers, archive};
use crate::scratch::{Scratch, unwritable};
use crate::source::is_commit;

/// Makes `git archive` export files exactly as committed, whatever `.gitattributes` asks for.
const ATTRIBUTES: &str = "* -text -filter -ident -working-tree-encoding -export-subst -export-ignore\n";
const MAX_BYTES_ON_DISK: u64 = 2 << 30;

struct Git<'a> {
    folder: PathBuf,
    url: &'a OsStr,
    label: String,
    network: &'a Network,
}

pub(super) fn fetch(
    url: &OsStr,
    request: &FetchRequest,
    network: &Network,
    scratch: &Scratch,
) -> Result<Fetched, Problem> {
    let git = Git { folder: scratch.folder()?, url, label: request.source.address.name(), network };
    git.run(&["init", "--quiet", "--bare", "--template="])?;
    let info = git.folder.join("git/info");
    fs::create_dir_all(&info)
        .and_then(|()| fs::write(info.join("attributes"), ATTRIBUTES))
        .map_err(unwritable(&info))?;
    let commit = git.fetch_commit(request)?;
    git.run(&["archive", "--format=tar", "--output=tar", &commit])?;
    let top = scratch.folder()?;
    archive::unpack(&git.folder.join("tar"), &top)?;
    Ok(Fetched { top, commit: Some(commit), substitutes: git.substitutes()?, ..Fetched::default() })
}

/// The host and the path of a repository, which are the same over HTTPS and over SSH.
fn repository_of(address: &str) -> Option<(String, String)> {
    let by_url = reqwest::Url::parse(address).ok().filter(reqwest::Url::has_host).and_then(|url| {
        let port = url.port().filter(|port| *port != 22).map(|port| format!(":{port}")).unwrap_or_default();
        Some((format!("{}{port}", url.host_str()?), url.path().to_owned()))
    });
    let (host, path) = by_url.or_else(|| {
        let (host, path) = address.split_once(':')?;
        Some((host.rsplit('@').next()?.to_lowercase(), path.to_owned()))
    })?;
    Some((host, path.trim_matches('/').trim_end_matches(".git").into()))
}

impl Git<'_> {
    /// The servers that the user's git settings substitute for the one that was named.
    fn substitutes(&self) -> Result<SubstituteServers, Problem> {
        let mut found = SubstituteServers::default();
        let (named, used) =
            (self.url.to_string_lossy(), self.run_on_remote(&["ls-remote", "--get-url"], &[])?);
        let used = used.trim();
        if used != named && repository_of(used).is_none_or(|own| Some(own) != repository_of(&named)) {
            // `insteadOf` replaces the start of an address, so the rest is the repository's own path.
            let path = repository_of(&named).map(|(_, path)| path).unwrap_or_default();
            found.add(used.trim_end_matches(".git").strip_suffix(&path).unwrap_or(used));
        }
        if used.starts_with("http") {
            // This command fails if nothing is set.
            let settings = self.run(&["config", "--get-urlmatch", "http", used]).unwrap_or_default();
            let setting =
                |key: &str| settings.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(' '));
            let has_own_certificates = ["http.sslcainfo", "http.sslcapath", "http.sslverify"]
                .iter()
                .any(|key| setting(key).is_some());
            let proxy = setting("http.proxy").map(String::from);
            let Proxies { http, https } = self.network.proxies.clone();
            let proxies = Proxies { http: proxy.clone().or(http), https: proxy.or(https) };
            found.add_proxy(used, &proxies, has_own_certificates);
            if let Some(entry) = setting("http.curloptresolve") {
                found.add(entry);
            }
        }
        Ok(found)
    }
    /// Fetches the commit and returns its hash. Unless the operator named the commit, a branch or tag must contain
    /// it.
    fn fetch_commit(
        &self,
        FetchRequest { source, commit: locked, is_named_by_operator, .. }: &FetchRequest,
    ) -> Result<String, Problem> {
        let reference = source.reference.as_deref();
        let mut names = match reference.filter(|reference| *reference != "HEAD") {
            Some(name) => vec![format!("refs/tags/{name}"), format!("refs/heads/{name}")],
            None => vec!["HEAD".into()],
        };
        names.extend(reference.filter(|_| *is_named_by_operator).map(Into::into));
        let listed =
            self.run_on_remote(&["ls-remote"], &names.iter().map(String::as_str).collect::<Vec<_>>())?;
        let shallow = |name: &str| {
            self.run_on_remote(&["fetch", "--quiet", "--no-tags", "--depth=1"], &[name])?;
            self.commit("FETCH_HEAD")
        };
        let name = names.iter().find(|name| listed.lines().any(|line| line.split('\t').nth(1) == Some(name)));
        // A shallow fetch fails on a server that speaks only git's dumb HTTP protocol.
        let tip = name.and_then(|name| shallow(name).ok());
        if let Some(tip) = tip.filter(|tip| locked.as_ref().is_none_or(|locked| locked == tip)) {
            return Ok(tip);
        }
        let missing = || {
            let what = locked.as_deref().or(reference).unwrap_or("HEAD");
            let message = format!("{} has no branch or tag with `{what}`", self.label);
            Problem::new(
                "source.not_found",
                message,
                "check the ref; if history was rewritten, run `skillbridge update`",
            )
        };
        let is_hex = |text: &&str| text.len() >= 7 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let goal = locked
            .as_deref()
            .or(name.map(String::as_str))
            .or(reference.filter(is_hex))
            .ok_or_else(missing)?;
        let depth = if self.folder.join("git/shallow").exists() { "--unshallow" } else { "--no-tags" };
        let everything = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*", "+HEAD:refs/default"];
        self.run_on_remote(
            &["fetch", "--quiet", depth],
            everything.get(..2 + usize::from(goal == "HEAD")).unwrap_or_default(),
        )?;
        let found = self.commit(if goal == "HEAD" { "refs/default" } else { goal }).ok();
        found.or_else(|| shallow(Some(goal).filter(|_| *is_named_by_operator)?).ok()).ok_or_else(missing)
    }

    fn commit(&self, name: &str) -> Result<String, Problem> {
        let commit = self.run(&["rev-parse", "--verify", &format!("{name}^{{commit}}")])?;
        is_commit(commit.trim())
            .then(|| commit.trim().to_owned())
            .ok_or_else(|| self.failed("it named no commit"))
    }

    fn run_on_remote(&self, before: &[&str], after: &[&str]) -> Result<String, Problem> {
        self.finish(self.command().args(before).arg("--").arg(self.url).args(after))
    }

    fn run(&self, args: &[&str]) -> Result<String, Problem> {
        self.finish(self.command().args(args))
    }

    #[expect(
        clippy::disallowed_methods,
        reason = "no permit: the operator's own git, for a source that they or their lock named"
    )]
    fn command(&self) -> Command {
        let mut command = git::command(&self.folder, "git", "https:http:ssh:git:file");
        let proxies =
            [("http_proxy", &self.network.proxies.http), ("https_proxy", &self.network.proxies.https)];
        command.envs(proxies.into_iter().filter_map(|(name, proxy)| Some((name, proxy.as_ref()?))));
        command
    }

    /// Runs git within limits of size and time. Output goes to files, so no pipe has to be drained meanwhile.
    #[expect(clippy::disallowed_methods, reason = "no skill's file: git's own output")]
    fn finish(&self, command: &mut Command) -> Result<String, Problem> {
        let [out, err] = ["out", "err"].map(|name| self.folder.join(name));
        command
            .stdout(File::create(&out).map_err(unwritable(&out))?)
            .stderr(File::create(&err).map_err(unwritable(&err))?);
        let mut child = command.spawn().map_err(|error| {
            Problem::new(
                "source.unreachable",
                format!("cannot start git: {error}"),
                "install git, or name an archive",
            )
        })?;
        let report = |received, is_over| {
            self.network.report(Progress { source: &self.label, received, total: None, is_over })
        };
        let started = Instant::now();
        let status = loop {
            let size = self.size();
            match child.try_wait() {
                Ok(Some(status)) => break Some(status),
                Ok(None) if size <= MAX_BYTES_ON_DISK && started.elapsed() < DEADLINE => report(size, false),
                _ => break child.kill().and_then(|()| child.wait()).ok().and(None),
            }
            std::thread::sleep(
                (started.elapsed() / 4).clamp(Duration::from_millis(2), Duration::from_millis(100)),
            );
        };
        report(self.size(), true);
        let read =
            |file| String::from_utf8_lossy(&files::read(file, 16 << 20).unwrap_or_default()).into_owned();
        match status {
            Some(status) if status.success() => Ok(read(&out)),
            Some(_) => Err(self.failed(&read(&err))),
            None => Err(self.failed("it took more than 15 minutes or 2 GiB")),
        }
    }

    fn size(&self) -> u64 {
        let folders = [self.folder.clone(), self.folder.join("git/objects/pack")];
        let files = folders.iter().flat_map(fs::read_dir).flatten().flatten();
        files.filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum()
    }

    fn failed(&self, message: &str) -> Problem {
        let message = message.replace(&*self.url.to_string_lossy(), "…");
        let message = excerpt(&one_line(&message));
        let remedy = "check the address, and that `git ls-remote` can read it without asking for a password";
        Problem::new("source.unreachable", format!("git cannot fetch {}: {message}", self.label), remedy)
    }
}
