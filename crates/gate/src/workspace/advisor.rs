//! Answers what a run's supervisor cannot find out from inside the sandbox.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use skillbridge_base::digest::Digest;
use skillbridge_base::files::slashed;
use skillbridge_base::git;
use skillbridge_base::sync::lock;
use skillbridge_sandbox::{Access, SYSTEM_PATH};

use crate::{RunLayout, RunningJob, StandIn};

/// After this time, or this much output, git is taken to have no answer.
const PATIENCE: Duration = Duration::from_secs(5);
const MAX_OUTPUT_BYTES: u64 = 32 << 20;
/// What git needs in order to commit as the user would. None of these names a program.
const SHARED_SETTINGS: &str = r"^(user\.(name|email)|core\.autocrlf)$";

pub(crate) struct Advisor<'a> {
    pub(crate) job: &'a RunningJob,
    pub(crate) stand_in: Option<StandIn<'a>>,
}

impl RunLayout {
    /// The work tree that holds a file, if the run can read its repository.
    fn work_tree_of<'p>(&self, file: &'p Path) -> Option<&'p Path> {
        let top = file.ancestors().skip(1).find(|folder| folder.join(".git").exists())?;
        let is_readable = |path: &Path| self.profile.access(path) >= Access::Read;
        let objects = || {
            let path = ask_git(
                &top.join(".git"),
                &["rev-parse", "--path-format=absolute", "--git-path", "objects"],
                "",
            );
            Some(PathBuf::from(String::from_utf8(path?).ok()?.trim_end()))
        };
        let objects = top.join(".git/objects").canonicalize().ok().or_else(objects)?;
        is_readable(&objects).then_some(top)
    }

    pub(super) fn committed(&self, files: &[PathBuf]) -> Vec<Option<String>> {
        let mut by_work_tree: BTreeMap<&Path, Vec<(&Path, &str)>> = BTreeMap::new();
        for file in files {
            let Some(top) = self.work_tree_of(file) else { continue };
            let name = file
                .strip_prefix(top)
                .ok()
                .and_then(Path::to_str)
                .filter(|name| !name.contains(['\r', '\n']));
            by_work_tree.entry(top).or_default().extend(name.map(|name| (&**file, name)));
        }
        let mut digests = BTreeMap::new();
        for (top, files) in by_work_tree {
            let input: String = files.iter().map(|(_, name)| format!("HEAD:{name}\n")).collect();
            let output = ask_git(&top.join(".git"), &["cat-file", "--batch=%(objectsize)"], &input)
                .unwrap_or_default();
            let mut rest = output.as_slice();
            digests.extend(
                files
                    .iter()
                    .filter_map(|(file, _)| Some((*file, Digest::of(next_object(&mut rest)?).hex(32)))),
            );
        }
        files.iter().map(|file| digests.get(&**file).cloned()).collect()
    }
}

impl skillbridge_sandbox::Advisor for Advisor<'_> {
    fn committed(&self, files: &[PathBuf]) -> Vec<Option<String>> {
        self.job.layout.committed(files)
    }

    fn is_unprotected(&self, path: &Path, is_new_folder: bool) -> bool {
        lock(&self.job.unprotected)
            .iter()
            .any(|file| file.starts_with(path) && (file == path) != is_new_folder)
    }

    fn is_reachable(&self, address: SocketAddr) -> bool {
        self.job.egress.may_reach(address)
    }

    fn stand_in(&self, file: &Path, command: &[String]) -> Option<String> {
        self.stand_in?(file, command)
    }

    fn is_protected(&self, folder: &Path) -> bool {
        self.job.layout.anchors.iter().any(|anchor| anchor.matches(&slashed(folder)))
    }

    fn git_settings(&self, repository: &Path) -> Vec<(String, String)> {
        let can_commit = self.job.layout.profile.access(repository) == Access::Write;
        let output =
            can_commit.then(|| ask_git(repository, &["config", "-z", "--get-regexp", SHARED_SETTINGS], ""));
        let output = String::from_utf8_lossy(&output.flatten().unwrap_or_default()).into_owned();
        let settings = output.split('\0').filter_map(|setting| setting.split_once('\n'));
        settings.map(|(key, value)| (key.into(), value.into())).collect()
    }
}

/// Each answer is a size, the bytes and a line end, or one line that says that there is no such object.
fn next_object<'a>(output: &mut &'a [u8]) -> Option<&'a [u8]> {
    let mut line = String::new();
    output.read_line(&mut line).ok()?;
    let (object, rest) = output.split_at_checked(line.trim_end().parse().ok()?)?;
    *output = rest.get(1..).unwrap_or_default();
    Some(object)
}

/// The user's `PATH` may lead into the workspace, so only the system's git is asked.
fn ask_git(repository: &Path, args: &[&str], input: &str) -> Option<Vec<u8>> {
    let mut stdin = tempfile::tempfile().ok()?;
    stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind()).ok()?;
    let mut command = git::command("/".as_ref(), repository.to_str()?, "none");
    command.args(args).env("PATH", SYSTEM_PATH).env("GIT_NO_LAZY_FETCH", "1");
    let mut child = command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let ((sender, receiver), stdout) = (mpsc::channel(), child.stdout.take());
    let read = move || {
        let mut output = Vec::new();
        BufReader::new(stdout?).take(MAX_OUTPUT_BYTES).read_to_end(&mut output).ok()?;
        sender.send(output).ok()
    };
    let output =
        std::thread::Builder::new().spawn(read).ok().and_then(|_| receiver.recv_timeout(PATIENCE).ok());
    // It has ended by itself, unless it took too long or said too much.
    let _ = child.kill().and_then(|()| child.wait());
    output
}
