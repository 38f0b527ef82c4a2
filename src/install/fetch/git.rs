//! One commit of a repository, by the user's own git, with the user's keys and credential helpers.
//! There is no checkout, so no hook, filter or submodule of the repository comes into play.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use super::http::DEADLINE;
use super::{Fetched, Network, Progress, Wanted, archive};
use crate::base::problem::Problem;
use crate::base::words::{excerpt, one_line};
use crate::base::{files, git};
use crate::install::scratch::{Scratch, unwritable};
use crate::install::source::is_commit;

/// The files as they were committed, on any machine and whatever `.gitattributes` asks for.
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
    wanted: &Wanted,
    network: &Network,
    scratch: &Scratch,
) -> Result<Fetched, Problem> {
    let git = Git { folder: scratch.folder()?, url, label: wanted.source.place.name(), network };
    git.run(&["init", "--quiet", "--bare", "--template="])?;
    let info = git.folder.join("git/info");
    fs::create_dir_all(&info)
        .and_then(|()| fs::write(info.join("attributes"), ATTRIBUTES))
        .map_err(unwritable(&info))?;
    let commit = git.bring(wanted)?;
    git.run(&["archive", "--format=tar", "--output=tar", &commit])?;
    let top = scratch.folder()?;
    archive::unpack(&git.folder.join("tar"), &top)?;
    Ok(Fetched { top, commit: Some(commit), ..Fetched::default() })
}

impl Git<'_> {
    /// Unless the operator named it, only a commit that a branch or a tag leads to.
    fn bring(&self, Wanted { source, commit: locked, is_vouched, .. }: &Wanted) -> Result<String, Problem> {
        let reference = source.reference.as_deref();
        let mut names = match reference.filter(|reference| *reference != "HEAD") {
            Some(name) => vec![format!("refs/tags/{name}"), format!("refs/heads/{name}")],
            None => vec!["HEAD".into()],
        };
        names.extend(reference.filter(|_| *is_vouched).map(Into::into));
        let listed =
            self.ask_remote(&["ls-remote"], &names.iter().map(String::as_str).collect::<Vec<_>>())?;
        let shallow = |name: &str| {
            self.ask_remote(&["fetch", "--quiet", "--no-tags", "--depth=1"], &[name])?;
            self.commit("FETCH_HEAD")
        };
        let name = names.iter().find(|name| listed.lines().any(|line| line.split('\t').nth(1) == Some(name)));
        // A plain web server cannot send less than everything.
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
        self.ask_remote(
            &["fetch", "--quiet", depth],
            everything.get(..2 + usize::from(goal == "HEAD")).unwrap_or_default(),
        )?;
        let found = self.commit(if goal == "HEAD" { "refs/default" } else { goal }).ok();
        found.or_else(|| shallow(Some(goal).filter(|_| *is_vouched)?).ok()).ok_or_else(missing)
    }

    fn commit(&self, name: &str) -> Result<String, Problem> {
        let commit = self.run(&["rev-parse", "--verify", &format!("{name}^{{commit}}")])?;
        is_commit(commit.trim())
            .then(|| commit.trim().to_owned())
            .ok_or_else(|| self.failed("it named no commit"))
    }

    fn ask_remote(&self, before: &[&str], after: &[&str]) -> Result<String, Problem> {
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
        let proxies = [("http_proxy", &self.network.http_proxy), ("https_proxy", &self.network.https_proxy)];
        command.envs(proxies.into_iter().filter_map(|(name, proxy)| Some((name, proxy.as_ref()?))));
        command
    }

    /// Its output goes to files, so that there is no pipe to keep empty while its size and time are watched.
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
        let tell = |received, is_over| {
            let progress = Progress { source: &self.label, received, total: None, is_over };
            self.network.observer.iter().for_each(|observer| observer(progress));
        };
        let started = Instant::now();
        let status = loop {
            let size = self.size();
            match child.try_wait() {
                Ok(Some(status)) => break Some(status),
                Ok(None) if size <= MAX_BYTES_ON_DISK && started.elapsed() < DEADLINE => tell(size, false),
                _ => break child.kill().and_then(|()| child.wait()).ok().and(None),
            }
            std::thread::sleep(
                (started.elapsed() / 4).clamp(Duration::from_millis(2), Duration::from_millis(100)),
            );
        };
        tell(self.size(), true);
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

    fn failed(&self, said: &str) -> Problem {
        let said = said.replace(&*self.url.to_string_lossy(), "…");
        let said = excerpt(&one_line(&said));
        let remedy = "check the address, and that `git ls-remote` can read it without asking for a password";
        Problem::new("source.unreachable", format!("git cannot fetch {}: {said}", self.label), remedy)
    }
}
