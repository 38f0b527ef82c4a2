//! Unpacks an untrusted zip or tar archive into a new, private folder.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use skillbridge_base::files;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::{excerpt, fold};
use skillbridge_skill::SkillPath;

use crate::scratch::unwritable;
use crate::source::is_commit;

pub(super) const MAX_ARCHIVE_BYTES: u64 = 512 << 20;
const MAX_FILE_BYTES: u64 = 256 << 20;
const MAX_UNPACKED_BYTES: u64 = 1 << 30;
const MAX_ENTRIES: usize = 200_000;
const MAX_DEPTH: usize = 64;
/// The tar crate reads a long name, or an extended header, into memory.
const MAX_HEADER_BYTES: u64 = 1 << 20;

enum Kind {
    Folder,
    File { size: u64, is_executable: bool },
    Link(String),
}

/// Returns the commit that the archive says it was made from.
#[expect(clippy::disallowed_methods, reason = "no permit: the gate needs the fetched bytes to decide")]
pub(super) fn unpack(archive: &Path, to: &Path) -> Result<Option<String>, Problem> {
    let metadata = archive.metadata().map_err(damaged)?;
    if !metadata.is_file() {
        return Err(damaged("it is not a regular file"));
    }
    if metadata.len() > MAX_UNPACKED_BYTES {
        return Err(ArchiveError::TooLarge.into());
    }
    let (mut file, mut start) = (BufReader::new(File::open(archive).map_err(damaged)?), Vec::new());
    file.by_ref().take(512).read_to_end(&mut start).and_then(|_| file.rewind()).map_err(damaged)?;
    let mut tree = Tree {
        top: to,
        known: HashMap::new(),
        links: Vec::new(),
        skills: HashSet::new(),
        entries: 0,
        bytes: 0,
    };
    let comment = match start.as_slice() {
        [b'P', b'K', ..] => Some(tree.zip(file)?),
        [0x1f, 0x8b, ..] => tree.tar(flate2::bufread::MultiGzDecoder::new(file)).map(|()| None)?,
        _ if start.get(257..262) == Some(b"ustar") => tree.tar(file).map(|()| None)?,
        _ => return Err(damaged("it is neither a zip nor a tar.gz")),
    };
    tree.finish().map(|()| comment.filter(|comment| is_commit(comment)))
}

#[derive(Debug, thiserror::Error)]
enum ArchiveError {
    #[error("cannot read the archive: {}", excerpt(.0))]
    Damaged(String),
    #[error("the archive is larger than 1 GiB")]
    TooLarge,
    #[error("the archive has more than {MAX_ENTRIES} entries")]
    TooManyEntries,
    #[error("the archive holds a file of more than 256 MiB, or more than 1 GiB in all")]
    UnpacksTooLarge,
    #[error("the archive has two entries of one name")]
    DuplicateName,
    #[error("the archive's entry `{}` {why}", excerpt(.name))]
    UnsafeEntry { name: String, why: String },
}

#[doc(hidden)]
impl From<ArchiveError> for Problem {
    fn from(error: ArchiveError) -> Self {
        let (code, remedy) = match error {
            ArchiveError::Damaged(_) => {
                ("archive.invalid", "get a whole zip or tar.gz of the skill, and try again")
            }
            ArchiveError::TooLarge | ArchiveError::TooManyEntries | ArchiveError::UnpacksTooLarge => {
                ("archive.too_large", "unpack or clone it yourself, and install the skill's folder")
            }
            ArchiveError::DuplicateName | ArchiveError::UnsafeEntry { .. } => (
                "archive.unsafe",
                "ask its author to mend that; if it is a repository that you trust, clone it and install the skill's folder",
            ),
        };
        Self::new(code, error, remedy)
    }
}

fn damaged(why: impl Display) -> Problem {
    ArchiveError::Damaged(why.to_string()).into()
}

fn refused(name: &str, why: &str) -> Problem {
    ArchiveError::UnsafeEntry { name: name.into(), why: why.into() }.into()
}

struct SeenPath {
    path: String,
    is_folder: bool,
    /// Whether the archive has an entry for the path itself, and not only for paths beneath it.
    is_listed: bool,
}

struct Tree<'a> {
    top: &'a Path,
    /// Keyed by the folded path, since some file systems ignore case and Unicode form.
    known: HashMap<String, SeenPath>,
    /// Links are created last, so that nothing is written through one.
    links: Vec<(PathBuf, String)>,
    skills: HashSet<PathBuf>,
    entries: usize,
    bytes: u64,
}

impl Tree<'_> {
    fn zip(&mut self, mut file: BufReader<File>) -> Result<String, Problem> {
        // The zip crate holds the whole directory in memory before it can be asked for its length.
        let header = aho_corasick::AhoCorasick::new(["PK\x01\x02"]).map_err(damaged)?;
        if header.stream_find_iter(&mut file).take_while(Result::is_ok).nth(MAX_ENTRIES).is_some() {
            return Err(ArchiveError::TooManyEntries.into());
        }
        let mut zip = zip::ZipArchive::new(file).map_err(damaged)?;
        if zip.has_duplicate_names() {
            return Err(ArchiveError::DuplicateName.into());
        }
        for index in 0..zip.len() {
            let mut entry = zip.by_index(index).map_err(damaged)?;
            let name = entry.name().map_err(damaged)?.into_owned();
            let kind = if entry.is_dir() {
                Kind::Folder
            } else if entry.is_symlink() {
                let mut target = String::new();
                entry.by_ref().take(4096).read_to_string(&mut target).map_err(damaged)?;
                Kind::Link(target)
            } else {
                Kind::File {
                    size: entry.size(),
                    is_executable: entry.unix_mode().is_some_and(|mode| mode & 0o111 != 0),
                }
            };
            self.add(&name, kind, &mut entry)?;
        }
        Ok(String::from_utf8_lossy(zip.comment()).into())
    }

    fn tar(&mut self, reader: impl Read) -> Result<(), Problem> {
        let budget = Cell::new(MAX_HEADER_BYTES);
        let mut tar = tar::Archive::new(BudgetedReader {
            reader: reader.take(2 * MAX_UNPACKED_BYTES),
            budget: &budget,
        });
        for entry in tar.entries().map_err(damaged)? {
            let mut entry = entry.map_err(damaged)?;
            let name =
                String::from_utf8(entry.path_bytes().into()).map_err(|_| damaged("a name is not UTF-8"))?;
            let (size, header) = (entry.size(), entry.header());
            let kind = match header.entry_type() {
                tar::EntryType::XGlobalHeader => continue,
                tar::EntryType::Directory => Kind::Folder,
                tar::EntryType::Regular if name.ends_with('/') => Kind::Folder,
                tar::EntryType::Regular => {
                    Kind::File { size, is_executable: header.mode().is_ok_and(|mode| mode & 0o111 != 0) }
                }
                tar::EntryType::Symlink => {
                    Kind::Link(String::from_utf8_lossy(&entry.link_name_bytes().unwrap_or_default()).into())
                }
                _ => return Err(refused(&name, "is a hard link, a device or another special file")),
            };
            budget.set(size.saturating_add(1));
            self.add(&name, kind, &mut entry)?;
            budget.set(MAX_HEADER_BYTES);
        }
        // Read to the end, so that gzip's checksum is verified.
        io::copy(&mut tar.into_inner(), &mut io::sink()).map(drop).map_err(damaged)
    }

    fn add(&mut self, name: &str, kind: Kind, content: &mut dyn Read) -> Result<(), Problem> {
        let size = if let Kind::File { size, .. } = kind { size } else { 0 };
        (self.entries, self.bytes) = (self.entries + 1, self.bytes.saturating_add(size));
        if self.entries.max(self.known.len()) > MAX_ENTRIES {
            return Err(ArchiveError::TooManyEntries.into());
        }
        if size > MAX_FILE_BYTES || self.bytes > MAX_UNPACKED_BYTES {
            return Err(ArchiveError::UnpacksTooLarge.into());
        }
        let is_folder = matches!(kind, Kind::Folder);
        if is_folder && matches!(name, "." | "./" | "/") {
            return Ok(());
        }
        let path = SkillPath::parse(name).ok().filter(|path| path.segments().count() <= MAX_DEPTH);
        let path = path.ok_or_else(|| refused(name, "leads out of the archive, or lies too deep"))?;
        // Skip `.git`, which holds hooks and settings that git would obey.
        if path.segments().any(|segment| matches!(&*fold(segment), ".git" | "__macosx")) {
            return copy(content, size, &mut io::sink(), self.top);
        }
        self.claim(&path, is_folder)?;
        let file = self.top.join(path.as_path());
        let folder = file.parent().unwrap_or(self.top);
        fs::create_dir_all(folder).map_err(unwritable(folder))?;
        if !is_folder && path.segments().next_back().is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md"))
        {
            self.skills.insert(folder.into());
        }
        match kind {
            Kind::Folder => fs::create_dir_all(&file).map_err(unwritable(&file))?,
            Kind::Link(target) => self.links.push((file, target)),
            Kind::File { is_executable, .. } => {
                copy(
                    content,
                    size,
                    &mut files::create(&file, is_executable).map_err(unwritable(&file))?,
                    &file,
                )?;
            }
        }
        Ok(())
    }

    fn claim(&mut self, path: &SkillPath, is_folder: bool) -> Result<(), Problem> {
        for (above, own) in path.as_path().ancestors().filter_map(Path::to_str).enumerate() {
            let is_folder = is_folder || above > 0;
            let known = self.known.entry(fold(own)).or_insert_with(|| SeenPath {
                path: own.into(),
                is_folder,
                is_listed: false,
            });
            let why = match known {
                _ if known.path != own => {
                    format!("is the same as `{}` where case is ignored", excerpt(&known.path))
                }
                _ if known.is_folder != is_folder => "is both a folder and a file or link".into(),
                SeenPath { is_listed: true, .. } if above == 0 => "is there twice".into(),
                _ => {
                    known.is_listed |= above == 0;
                    continue;
                }
            };
            return Err(refused(own, &why));
        }
        Ok(())
    }

    /// Creates the links inside skills, which are scanned with their skill. Other links are dropped, since the
    /// search for skills would follow them.
    fn finish(self) -> Result<(), Problem> {
        if self.known.is_empty() {
            return Err(damaged("it is empty"));
        }
        let in_skills =
            self.links.iter().filter(|(path, _)| path.ancestors().any(|above| self.skills.contains(above)));
        for (path, target) in in_skills {
            files::link(target.as_ref(), path)
                .map_err(|error| damaged(format!("a link cannot be made: {error}")))?;
        }
        Ok(())
    }
}

fn copy(content: &mut dyn Read, size: u64, to: &mut dyn io::Write, path: &Path) -> Result<(), Problem> {
    match io::copy(&mut content.take(size + 1), to) {
        Ok(copied) if copied == size => Ok(()),
        Ok(_) => Err(damaged("an entry is not of the size that it states")),
        Err(error) if error.raw_os_error().is_some() => Err(unwritable(path)(error)),
        Err(error) => Err(damaged(error)),
    }
}

struct BudgetedReader<'a, R> {
    reader: R,
    budget: &'a Cell<u64>,
}

impl<R: Read> Read for BudgetedReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.reader.read(buffer)?;
        let left = self.budget.get().checked_sub(read as u64);
        self.budget.set(left.ok_or_else(|| io::Error::other("it has more than 1 MiB between two files"))?);
        Ok(read)
    }
}
