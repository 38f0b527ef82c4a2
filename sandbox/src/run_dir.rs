//! The private folder of one run.

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use crate::error::{Error, Step};

pub(crate) const SCRATCH: &str = "scratch";
const RUNS: &str = "skillbridge-";

pub(crate) fn is_runs_folder(name: &std::ffi::OsStr) -> bool {
    name.to_str().and_then(|name| name.strip_prefix(RUNS)).is_some_and(|user| user.parse::<u32>().is_ok())
}

/// A folder that lives as long as one run. It holds the scratch folder, and the caller may put
/// files for the run beside that.
#[derive(Debug)]
pub struct RunDir(PathBuf);

impl RunDir {
    /// Places the folder in the system's temporary folder, or in another if the program may write
    /// to that: not every tier can keep part of a grant from it.
    pub fn create(writable: &[&Path]) -> Result<Self, Error> {
        let temp = env::temp_dir();
        let temp = temp.canonicalize().step(format_args!("use the temporary folder {}", temp.display()))?;
        let others =
            [Some("/var/tmp".into()), env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from), Some("/tmp".into())];
        let mut places = [temp.clone()]
            .into_iter()
            .chain(others.into_iter().flatten().filter_map(|place| place.canonicalize().ok()));
        let runs = runs_folder(
            &places.find(|place| !writable.iter().any(|grant| place.starts_with(grant))).unwrap_or(temp),
        )?;

        // Short, because the path of a socket in the scratch folder may have only 107 bytes.
        let name = RandomState::new().hash_one(std::process::id()) >> 16;
        Ok(Self(runs.join(format!("{name:012x}"))))
    }

    /// The folder's canonical path. Whoever first puts something there makes it, as a run with
    /// namespaces may need nothing on disk.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The folder that the program may always write to. It exists while the program runs.
    pub fn scratch(&self) -> PathBuf {
        self.0.join(SCRATCH)
    }

    /// The folder that holds this run and others.
    pub fn parent(&self) -> &Path {
        self.0.parent().unwrap_or(&self.0)
    }
}

impl Drop for RunDir {
    fn drop(&mut self) {
        // The launcher tries too. What is left is in a private temporary folder.
        let _ = remove(&self.0);
    }
}

/// Removes a folder that a program could write, once its processes have gone. It may have taken away its own
/// permissions, or nested folders deeper than a path or a stack can follow, so each folder is
/// opened up, and those in it are moved to the top instead of being entered. Each is held by a
/// descriptor, so that not even a process that lives on could lead this through a link.
#[cfg(target_os = "linux")]
pub fn remove(run: &Path) -> io::Result<()> {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};

    let hold = |path: &Path| {
        let folder = fs::File::options()
            .read(true)
            .custom_flags(libc::O_PATH | libc::O_DIRECTORY | libc::O_NOFOLLOW)
            .open(path)?;
        let held = PathBuf::from(format!("/proc/self/fd/{}", folder.as_raw_fd()));
        fs::set_permissions(&held, fs::Permissions::from_mode(0o700))?;
        io::Result::Ok((folder, held))
    };
    let (_top, top) = hold(run)?;
    let mut pending: Vec<PathBuf> =
        fs::read_dir(&top)?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
    let mut moved = 0u64;
    while let Some(path) = pending.pop() {
        if fs::remove_file(&path).is_ok() {
            continue;
        }
        let (_folder, folder) = hold(&path)?;
        for entry in fs::read_dir(&folder)?.collect::<io::Result<Vec<_>>>()? {
            if fs::remove_file(entry.path()).is_err() {
                moved += 1;
                let higher = top.join(format!("moved-{moved}"));
                hold(&entry.path()).and_then(|_| fs::rename(entry.path(), &higher))?;
                pending.push(higher);
            }
        }
        fs::remove_dir(path)?;
    }
    fs::remove_dir(run)
}

/// Only WebAssembly runs here, and it cannot change permissions.
#[cfg(not(target_os = "linux"))]
pub fn remove(run: &Path) -> io::Result<()> {
    fs::remove_dir_all(run)
}

/// All of a user's runs share one parent, so that hiding it hides each from the others.
#[cfg(target_os = "linux")]
fn runs_folder(temp: &Path) -> Result<PathBuf, Error> {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};

    let user = nix::unistd::geteuid().as_raw();
    let runs = temp.join(format!("{RUNS}{user}"));
    let using = format!("use {}", runs.display());
    match fs::DirBuilder::new().mode(0o700).create(&runs) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error).step(using),
        _ => {}
    }
    // The name is predictable, so another user may have been there first.
    let found = fs::symlink_metadata(&runs).step(&using)?;
    if !found.is_dir() || found.uid() != user || found.mode() & 0o077 != 0 {
        return Err(Error::setup(using, "it is not this user's private folder; remove it or set TMPDIR"));
    }
    Ok(runs)
}

/// Here the temporary folder is the user's own.
#[cfg(not(target_os = "linux"))]
fn runs_folder(temp: &Path) -> Result<PathBuf, Error> {
    let runs = temp.join("skillbridge");
    fs::create_dir_all(&runs).step(format_args!("use {}", runs.display())).map(|()| runs)
}
