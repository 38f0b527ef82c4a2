//! What lies at a path, looked at without following any link.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat, openat2, readlinkat};
use nix::sys::stat::Mode;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::workspace::git_index::{self, Index};

/// A path with any bytes in it. JSON has it as text if it is UTF-8, and else as a list of bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Spelling", into = "Spelling")]
pub struct RawPath(pub PathBuf);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Spelling {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<Spelling> for RawPath {
    fn from(spelling: Spelling) -> Self {
        match spelling {
            Spelling::Text(text) => Self(text.into()),
            Spelling::Bytes(bytes) => Self(OsString::from_vec(bytes).into()),
        }
    }
}

impl From<RawPath> for Spelling {
    fn from(path: RawPath) -> Self {
        path.0.into_os_string().into_string().map_or_else(|other| Self::Bytes(other.into_vec()), Self::Text)
    }
}

/// The type of an entry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A regular file.
    File,
    /// A folder.
    Folder,
    /// A symbolic link, with what it says.
    Link(RawPath),
    /// A named pipe.
    Fifo,
    /// A socket or a device.
    Other,
}

/// An entry at one moment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct State {
    /// Its type.
    pub kind: Kind,
    /// Its permissions.
    pub mode: u32,
    /// As [`inode_of`] names it.
    pub inode: String,
    /// How many names it has.
    pub links: u64,
    /// Its length.
    pub size: u64,
    /// When its content last changed, in nanoseconds since 1970.
    pub modified: i64,
    /// When anything about it last changed. No program can set this.
    pub changed: i64,
    /// As [`Held::digest`] gives it, if it was taken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
}

impl State {
    pub(crate) fn new(found: &Metadata, read_link: impl FnOnce() -> io::Result<PathBuf>) -> io::Result<Self> {
        let time =
            |seconds: i64, nanoseconds| seconds.saturating_mul(1_000_000_000).saturating_add(nanoseconds);
        let kind = match found.file_type() {
            kind if kind.is_file() => Kind::File,
            kind if kind.is_dir() => Kind::Folder,
            kind if kind.is_symlink() => Kind::Link(RawPath(read_link()?)),
            kind if kind.is_fifo() => Kind::Fifo,
            _ => Kind::Other,
        };
        Ok(Self {
            kind,
            mode: found.mode() & 0o7777,
            inode: inode_of(found),
            links: found.nlink(),
            size: found.len(),
            modified: time(found.mtime(), found.mtime_nsec()),
            changed: time(found.ctime(), found.ctime_nsec()),
            digest: None,
        })
    }
}

/// A name for an inode. Its number alone is soon reused, and a device's number can change with a restart.
pub fn inode_of(found: &Metadata) -> String {
    match found.created() {
        Ok(born) => format!("{:x}-{:x}", found.ino(), super::nanoseconds(born)),
        Err(_) => format!("{:x}-on-{:x}", found.ino(), found.dev()),
    }
}

/// Opens a folder by its canonical path. A link on the way is an error.
pub fn open_folder(path: &Path) -> nix::Result<OwnedFd> {
    let flags = OFlag::O_PATH | OFlag::O_DIRECTORY | OFlag::O_CLOEXEC;
    openat2(AT_FDCWD, path, OpenHow::new().flags(flags).resolve(ResolveFlag::RESOLVE_NO_SYMLINKS))
}

/// Copies a file into an empty one. Its holes stay holes.
pub fn copy_bytes(from: &File, to: &File) -> io::Result<()> {
    use rustix::fs::{SeekFrom, seek};
    let (length, mut end) = (from.metadata()?.len(), 0);
    while end < length {
        let start = match seek(from, SeekFrom::Data(end)) {
            Err(rustix::io::Errno::NXIO) => break,
            start => start?,
        };
        end = seek(from, SeekFrom::Hole(start))?.clamp(start + 1, length.max(start + 1));
        seek(from, SeekFrom::Start(start))?;
        seek(to, SeekFrom::Start(start))?;
        io::copy(&mut from.take(end - start), &mut &*to)?;
    }
    to.set_len(length)
}

/// An entry of any type, held by a descriptor, so that what was looked at is what is used.
#[derive(Debug)]
pub struct Held {
    /// It is open only as a path.
    pub file: File,
    /// What it was when it was opened.
    pub found: Metadata,
}

impl Held {
    pub(crate) fn new(file: OwnedFd) -> nix::Result<Self> {
        let file = File::from(file);
        let found = file.metadata().map_err(|error| Errno::try_from(error).unwrap_or(Errno::EIO))?;
        Ok(Self { file, found })
    }

    /// The entry with this name in a folder, if there is one.
    pub fn within(folder: impl AsFd, name: &OsStr) -> nix::Result<Option<Self>> {
        match openat(folder, name, OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC, Mode::empty()) {
            Err(Errno::ENOENT) => Ok(None),
            file => Self::new(file?).map(Some),
        }
    }

    /// The entry at a canonical path. There is none if a link or a file has taken the place of a folder above it.
    pub fn at(path: &Path) -> nix::Result<Option<Self>> {
        let flags = OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        match openat2(AT_FDCWD, path, OpenHow::new().flags(flags).resolve(ResolveFlag::RESOLVE_NO_SYMLINKS)) {
            Err(Errno::ENOENT | Errno::ENOTDIR | Errno::ELOOP) => Ok(None),
            file => Self::new(file?).map(Some),
        }
    }

    /// A path that leads to this very entry for as long as it is held.
    pub fn proc_path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.file.as_raw_fd()).into()
    }

    /// Its state, without a digest.
    pub fn state(&self) -> io::Result<State> {
        State::new(&self.found, || Ok(readlinkat(&self.file, "")?.into()))
    }

    /// Opens a regular file for reading, even if its owner has taken that permission away.
    pub fn read(&self) -> io::Result<File> {
        if !self.found.is_file() {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        let path = self.proc_path();
        let open = || File::options().read(true).custom_flags(libc::O_NONBLOCK).open(&path);
        match open() {
            Err(error)
                if error.kind() == io::ErrorKind::PermissionDenied && self.found.mode() & 0o400 == 0 =>
            {
                fs::set_permissions(&path, fs::Permissions::from_mode(self.found.mode() | 0o400))?;
                let file = open();
                fs::set_permissions(&path, self.found.permissions()).and(file)
            }
            file => file,
        }
    }

    /// At most the first `limit` bytes of a regular file.
    pub fn bytes(&self, limit: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(usize::try_from(self.found.len().min(limit)).unwrap_or(0));
        self.read()?.take(limit).read_to_end(&mut bytes).map(|_| bytes)
    }

    /// The SHA-256 of a regular file that belongs at `path`. For git's index it is that of what is staged.
    pub fn digest(&self, path: &Path) -> io::Result<String> {
        let mut hash = Sha256::new();
        let index = is_index(path).then(|| self.bytes(git_index::MAX_BYTES)).transpose()?;
        if let Some(index) = index.as_deref().and_then(Index::parse_any).filter(|index| !index.is_split()) {
            index.hash_staged(&mut hash);
        } else {
            let (mut file, mut buffer) =
                (self.read()?, vec![0; self.found.len().clamp(1, 64 << 10) as usize]);
            while let read @ 1.. = file.read(&mut buffer)? {
                hash.update(buffer.get(..read).unwrap_or_default());
            }
        }
        Ok(hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
    }
}

pub(super) fn is_index(path: &Path) -> bool {
    path.ends_with("index") && path.iter().any(|name| name.as_bytes().ends_with(b".git"))
}
