//! Git's index, as gitformat-index(5) describes it: listing its entries, and marking some as not to be looked at.

use std::collections::BTreeSet;

use sha2::Digest;

pub(crate) const MAX_BYTES: u64 = 512 << 20;
/// An entry starts with ten 32-bit numbers from `stat`, of which the seventh is the mode.
const STAT_BYTES: usize = 40;
const EXTENDED: u16 = 0x4000;
const STAGE: u16 = 0x3000;
const NAME_LENGTH: u16 = 0x0fff;
const SKIP_WORKTREE: u16 = 0x4000;
const SHA1_BYTES: usize = 20;
const SHA256_BYTES: usize = 32;

struct Entry<'a> {
    /// The numbers from `stat`, and the object's id.
    head: &'a [u8],
    flags: u16,
    more_flags: u16,
    path: std::borrow::Cow<'a, [u8]>,
}

pub(crate) struct Index<'a> {
    id_bytes: usize,
    entries: Vec<Entry<'a>>,
    /// Each with its signature and length.
    extensions: Vec<&'a [u8]>,
}

impl<'a> Index<'a> {
    /// The file does not say how long its ids are. Only the right length makes it end where it should.
    pub(crate) fn parse_any(bytes: &'a [u8]) -> Option<Self> {
        Self::parse(bytes, false).or_else(|| Self::parse(bytes, true))
    }

    pub(crate) fn parse(bytes: &'a [u8], has_sha256: bool) -> Option<Self> {
        let id_bytes = if has_sha256 { SHA256_BYTES } else { SHA1_BYTES };
        let mut rest = bytes.get(..bytes.len().checked_sub(id_bytes)?)?.strip_prefix(b"DIRC")?;
        let version =
            Some(u32::from_be_bytes(take(&mut rest)?)).filter(|version| (2..=4).contains(version))?;
        let (mut entries, mut budget) = (Vec::<Entry>::new(), MAX_BYTES as usize);
        for _ in 0..u32::from_be_bytes(take(&mut rest)?) {
            let (left, head) = (rest.len(), rest.split_off(..STAT_BYTES + id_bytes)?);
            let flags = u16::from_be_bytes(take(&mut rest)?);
            let more_flags = if flags & EXTENDED == 0 { 0 } else { u16::from_be_bytes(take(&mut rest)?) };
            let previous = entries.last().map_or(&[][..], |entry| &entry.path);
            let shared = if version == 4 {
                previous.get(..previous.len().checked_sub(varint(&mut rest)?)?)?
            } else {
                &[]
            };
            let own = rest.split_off(..rest.iter().position(|byte| *byte == 0)?)?;
            let path: std::borrow::Cow<_> =
                if shared.is_empty() { own.into() } else { [shared, own].concat().into() };
            let padding = if version == 4 { 1 } else { 8 - (left - rest.len()) % 8 };
            rest.split_off(..padding)?;
            budget = budget.checked_sub(path.len())?;
            // Git trusts this length, and would otherwise read another path than we do.
            if usize::from(flags & NAME_LENGTH) != path.len().min(NAME_LENGTH.into()) {
                return None;
            }
            entries.push(Entry { head, flags, more_flags, path });
        }
        let mut extensions = Vec::new();
        while !rest.is_empty() {
            let length = u32::from_be_bytes(*rest.get(4..)?.first_chunk()?);
            extensions.push(rest.split_off(..usize::try_from(length).ok()?.checked_add(8)?)?);
        }
        Some(Self { id_bytes, entries, extensions })
    }

    /// The paths that git compares with the files on disk.
    pub(crate) fn watched_paths(&self) -> impl Iterator<Item = &[u8]> {
        let is_watched = |entry: &&Entry| entry.more_flags & SKIP_WORKTREE == 0 && entry.flags & STAGE == 0;
        self.entries.iter().filter(is_watched).map(|entry| &*entry.path)
    }

    /// Git checks a path when it enters the index, and not when it writes the file. So an index that was not
    /// written by git could have the next checkout write outside the work tree, or in the repository.
    pub(crate) fn is_safe(&self) -> bool {
        let is_plain =
            |name: &[u8]| !matches!(name, b"" | b"." | b"..") && !name.eq_ignore_ascii_case(b".git");
        let is_safe = |entry: &Entry| {
            entry.path.strip_suffix(b"/").unwrap_or(&entry.path).split(|byte| *byte == b'/').all(is_plain)
        };
        !self.is_split() && self.entries.iter().all(is_safe)
    }

    /// Whether most of its entries are in another file.
    pub(crate) fn is_split(&self) -> bool {
        self.extensions.iter().any(|extension| extension.starts_with(b"link"))
    }

    pub(crate) fn set_skipped(&mut self, paths: &BTreeSet<Vec<u8>>, is_skipped: bool) {
        for entry in self.entries.iter_mut().filter(|entry| paths.contains(&*entry.path)) {
            entry.more_flags =
                (entry.more_flags & !SKIP_WORKTREE) | if is_skipped { SKIP_WORKTREE } else { 0 };
        }
    }

    /// Writes version 2 or 3. Extensions that hold offsets, or git's memory of the files on disk, are left out.
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let version: u32 = if self.entries.iter().any(|entry| entry.more_flags != 0) { 3 } else { 2 };
        let mut bytes = [*b"DIRC", version.to_be_bytes(), (self.entries.len() as u32).to_be_bytes()].concat();
        for Entry { head, flags, more_flags, path } in &self.entries {
            let start = bytes.len();
            bytes.extend(*head);
            if *more_flags == 0 {
                bytes.extend((flags & !EXTENDED).to_be_bytes());
            } else {
                bytes.extend([flags | EXTENDED, *more_flags].map(u16::to_be_bytes).as_flattened());
            }
            bytes.extend(&**path);
            bytes.resize(bytes.len() + 8 - (bytes.len() - start) % 8, 0);
        }
        for extension in &self.extensions {
            if [b"TREE", b"REUC", b"sdir"].iter().any(|kept| extension.starts_with(*kept)) {
                bytes.extend(*extension);
            }
        }
        if self.id_bytes == SHA1_BYTES {
            bytes.extend(sha1::Sha1::digest(&bytes));
        } else {
            bytes.extend(sha2::Sha256::digest(&bytes));
        }
        bytes
    }

    /// Feeds what is staged to a hash. `git status` rewrites the rest whenever a file's times have changed.
    pub(crate) fn hash_staged(&self, hash: &mut sha2::Sha256) {
        for Entry { head, flags, more_flags, path } in &self.entries {
            let (mode, id) =
                (head.get(24..28).unwrap_or_default(), head.get(STAT_BYTES..).unwrap_or_default());
            for part in [mode, id, &(flags & !EXTENDED).to_be_bytes(), &more_flags.to_be_bytes(), path] {
                hash.update(part);
            }
        }
    }
}

fn take<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    rest.split_off(..N)?.try_into().ok()
}

fn varint(rest: &mut &[u8]) -> Option<usize> {
    let mut value = 0usize;
    loop {
        let [byte] = take(rest)?;
        value = value.checked_add(usize::from(byte & 0x7f))?;
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(128)?;
    }
}
