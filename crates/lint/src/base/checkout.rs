//! Copies files of an earlier commit out of a repository. Only git's plumbing runs, so no filter or hook does.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use skillbridge_base::problem::Problem;
use skillbridge_base::temp_folder::TempFolder;
use skillbridge_base::words::{excerpt, shell_word};
use skillbridge_base::{files, git};
use skillbridge_runtime::Error;

const LINK: &str = "120000";
const EXECUTABLE: &str = "100755";

/// A commit to compare with, and the part of its files that lint needs.
pub struct Base {
    pub(super) reference: String,
    pub(super) commit: String,
    /// The top of the work tree.
    pub(super) top: PathBuf,
    copy: TempFolder,
}

struct Blob<'a> {
    mode: &'a str,
    id: &'a str,
    path: String,
}

fn failed(message: String, remedy: impl std::fmt::Display) -> Error {
    Error::Usage(Problem::new("lint.base", message, remedy))
}

impl Base {
    /// Finds the commit, in the repository that holds the roots.
    pub fn open(reference: &str, roots: &[PathBuf]) -> Result<Self, Error> {
        let top_of = |root: &PathBuf| {
            files::real(root).ancestors().find(|above| above.join(".git").exists()).map(PathBuf::from)
        };
        let top = roots
            .first()
            .and_then(top_of)
            .filter(|top| roots.iter().all(|root| files::real(root).starts_with(top)));
        let top = top.ok_or_else(|| {
            failed(
                "--base needs every path to lie in one git repository".into(),
                "lint each repository by itself",
            )
        })?;
        let copy = TempFolder::new(&["tree"]).map_err(Error::Start)?;
        let base = Self { reference: reference.into(), commit: String::new(), top, copy };
        match base.output(&[
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &format!("{reference}^{{commit}}"),
        ])? {
            Some(commit) => Ok(Self { commit: commit.trim().into(), ..base }),
            None => Err(base.missing()?),
        }
    }

    fn missing(&self) -> Result<Error, Error> {
        let is_shallow = self
            .output(&["rev-parse", "--is-shallow-repository"])?
            .is_some_and(|answer| answer.trim() == "true");
        let (reference, why) =
            (&self.reference, if is_shallow { "this shallow clone" } else { "the repository" });
        let fetch = if is_shallow { "git fetch --depth=1 origin" } else { "git fetch origin" };
        let remedy = match reference.strip_prefix("origin/").unwrap_or(reference) {
            relative if relative.contains(['~', '^']) => {
                "fetch more history with `git fetch --unshallow`".into()
            }
            id if id.len() >= 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                format!("run `{fetch} {id}`")
            }
            branch => format!(
                "run `{fetch} {}`, and pass `--base {}`",
                shell_word(&format!("{branch}:refs/remotes/origin/{branch}")),
                shell_word(&format!("origin/{branch}"))
            ),
        };
        Ok(failed(format!("{why} has no commit `{}`", excerpt(reference)), remedy))
    }

    #[expect(clippy::disallowed_methods, reason = "no permit: git only reads the operator's repository")]
    fn git(&self, args: &[&str]) -> Command {
        let mut command = git::command(&self.top, ".git", "none");
        command
            .args(args)
            .env("GIT_NO_LAZY_FETCH", "1")
            .env("GIT_NO_REPLACE_OBJECTS", "1")
            .stderr(Stdio::null());
        command
    }

    /// `None` if git fails.
    fn output(&self, args: &[&str]) -> Result<Option<String>, Error> {
        let output = self
            .git(args)
            .output()
            .map_err(|error| failed(format!("cannot start git: {error}"), "install it"))?;
        Ok(output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into()))
    }

    /// Where a path of the work tree lies in the copy. `None` for a path outside the repository.
    pub fn path(&self, now: &Path) -> Option<PathBuf> {
        Some(self.copy.path().join("tree").join(files::real(now).strip_prefix(&self.top).ok()?))
    }

    /// The same for a path that the operator has typed. The change may have made a link of it, which is not followed.
    pub fn typed_path(&self, now: &Path) -> Option<PathBuf> {
        self.as_typed(now).map(|within| self.copy.path().join("tree").join(within)).or_else(|| self.path(now))
    }

    fn as_typed(&self, path: &Path) -> Option<String> {
        let within = path
            .ancestors()
            .filter(|above| files::real(above) == self.top)
            .last()
            .and_then(|top| path.strip_prefix(top).ok());
        files::leads_to("", &files::slashed(within?))
    }

    pub(super) fn path_now(&self, then: &Path) -> Option<PathBuf> {
        Some(self.top.join(then.strip_prefix(files::real(&self.copy.path().join("tree"))).ok()?))
    }

    /// Copies what lies beneath these paths, and the manifests, licences and policies above them.
    pub fn check_out(&self, paths: &[PathBuf]) -> Result<(), Error> {
        let paths: Vec<_> = paths
            .iter()
            .filter_map(|path| Some(files::real(path).strip_prefix(&self.top).ok()?.to_owned()))
            .chain(paths.iter().filter_map(|path| self.as_typed(path)).map(PathBuf::from))
            .collect();
        let is_wanted = |blob: &Blob| {
            let file = Path::new(&blob.path);
            let is_hidden = |name: &std::ffi::OsStr| name.as_encoded_bytes().starts_with(b".");
            let owner: PathBuf =
                file.parent().into_iter().flatten().take_while(|name| !is_hidden(name)).collect();
            paths.iter().any(|path| file.starts_with(path) || path.starts_with(&owner))
        };
        let incomplete = |why: &dyn std::fmt::Display| {
            let message = format!("cannot read the files of `{}`: {why}", excerpt(&self.reference));
            failed(
                message,
                format!("in a partial clone, run `git fetch --refetch --no-filter origin {}`", self.commit),
            )
        };
        let listing = self
            .output(&["ls-tree", "-r", "-z", "--full-tree", &self.commit])?
            .ok_or_else(|| incomplete(&"its tree is missing"))?;
        let blobs = listing.split('\0').filter_map(|line| {
            let (about, path) = line.split_once('\t')?;
            let [mode, "blob", id] = about.split(' ').collect::<Vec<_>>()[..] else { return None };
            Some(Blob { mode, id, path: files::leads_to("", path)? })
        });
        self.write(blobs.filter(is_wanted).collect()).map_err(|error| incomplete(&error))
    }

    /// Links are made last, so that nothing is written through one.
    fn write(&self, blobs: Vec<Blob>) -> io::Result<()> {
        let (mut ids, mut links) = (tempfile::tempfile_in(self.copy.path())?, Vec::new());
        ids.write_all(blobs.iter().flat_map(|blob| [blob.id, "\n"]).collect::<String>().as_bytes())?;
        ids.rewind()?;
        let mut git = self.git(&["cat-file", "--batch"]).stdin(ids).stdout(Stdio::piped()).spawn()?;
        let mut output = BufReader::new(git.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        let written = blobs.iter().try_for_each(|Blob { mode, path, .. }| {
            let (mut head, file) = (String::new(), self.copy.path().join("tree").join(path));
            output.read_line(&mut head)?;
            let size = head.trim_end().rsplit(' ').next().and_then(|size| size.parse().ok());
            let mut content = (&mut output)
                .take(size.ok_or_else(|| io::Error::other(format!("{} is missing", excerpt(path))))?);
            file.parent().map_or(Ok(()), fs::create_dir_all)?;
            if *mode == LINK {
                links.push((io::read_to_string(content)?, file));
            } else {
                io::copy(&mut content, &mut files::create(&file, *mode == EXECUTABLE)?)?;
            }
            output.read_exact(&mut [0])
        });
        drop(output);
        git.wait().and(written)?;
        links.iter().try_for_each(|(target, link)| files::link(target.as_ref(), link))
    }
}
