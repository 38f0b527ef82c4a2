//! Scans files that are not text: programs, bytecode and archives, recognised by their content.

use std::collections::BTreeSet;
use std::io::{Cursor, Read};

use skillbridge_base::text;

use super::limits;
use super::rules::Fact;
use super::scanner::{Format, Scanner};
use super::site::Site;

/// Extensions of pictures, documents and data, which promise that nothing runs.
const INERT_EXTENSIONS: &[&str] = &[
    "png", "jpg", "jpeg", "gif", "webp", "ico", "bmp", "svg", "pdf", "txt", "md", "json", "csv", "ttf",
    "otf", "woff", "woff2", "mp3", "mp4", "wav", "dat", "log",
];

#[derive(Default)]
pub(crate) struct Binaries {
    unpacked: usize,
    members: usize,
    /// The names of the Python files, without folder or ending.
    python: BTreeSet<String>,
    bytecode: Vec<Site>,
}

fn module_name(path: &str) -> &str {
    path.rsplit('/').next().and_then(|name| name.split('.').next()).unwrap_or_default()
}

impl Binaries {
    pub(crate) fn note_name(&mut self, name: &str) {
        if name.ends_with(".py") {
            self.python.insert(module_name(name).to_owned());
        }
    }

    /// Counts bytes against the limit of what a skill may unpack to. `None` once that is exceeded.
    pub(crate) fn unpack(&mut self, bytes: usize) -> Option<()> {
        self.unpacked = self.unpacked.saturating_add(bytes);
        (self.unpacked <= limits::UNPACKED_BYTES).then_some(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Magic {
    Native,
    Python,
    Java,
    Wasm,
    Zip,
    Tar,
    Gzip,
    Zlib,
    Bzip2,
    /// An archive format that the scanner cannot open.
    Closed,
}

fn magic(bytes: &[u8]) -> Option<Magic> {
    Some(match bytes {
        [0x7f, b'E', b'L', b'F', ..]
        | [0xfe, 0xed, 0xfa, 0xce | 0xcf, ..]
        | [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..] => Magic::Native,
        [b'M', b'Z', ..] if bytes.iter().take(16).any(|byte| *byte == 0) => Magic::Native,
        // Mach-O for several processors starts as a Java class does, and then has a small count.
        [0xca, 0xfe, 0xba, 0xbe, 0, 0, 0, 1..=30, ..] => Magic::Native,
        [0xca, 0xfe, 0xba, 0xbe, ..] | [b'd', b'e', b'x', b'\n', ..] | [0x1b, b'L', b'u', b'a', ..] => {
            Magic::Java
        }
        [_, 0x0c..=0x0f | 0xf3, b'\r', b'\n', ..] => Magic::Python,
        [0, b'a', b's', b'm', ..] => Magic::Wasm,
        [b'P', b'K', 3, 4, ..] => Magic::Zip,
        [0x1f, 0x8b, 8, ..] => Magic::Gzip,
        [0x78, 0x01 | 0x9c | 0xda, ..] => Magic::Zlib,
        [b'B', b'Z', b'h', b'1'..=b'9', b'1', ..] => Magic::Bzip2,
        _ if infer::archive::is_tar(bytes) => Magic::Tar,
        _ => {
            use infer::archive::{is_7z, is_ar, is_cab, is_lz, is_rar, is_rpm, is_xz, is_zst};
            let tests: [fn(&[u8]) -> bool; 8] = [is_7z, is_rar, is_xz, is_zst, is_lz, is_cab, is_ar, is_rpm];
            tests.iter().any(|test| test(bytes)).then_some(Magic::Closed)?
        }
    })
}

/// A zip is found from its end, so it can follow a picture.
fn ends_as_zip(bytes: &[u8]) -> bool {
    let end = bytes.get(bytes.len().saturating_sub(22 + 0xffff)..).unwrap_or_default();
    memchr::memmem::find_iter(end, b"PK\x05\x06\0\0\0\0").any(|at| at + 22 <= end.len())
}

/// Whether a finding can be about such a file.
pub(crate) fn is_notable(bytes: &[u8]) -> bool {
    magic(bytes).is_some() || ends_as_zip(bytes)
}

/// Whether bytes with this start are worth decoding in full.
pub(crate) fn has_known_magic(start: &[u8]) -> bool {
    magic(start).is_some_and(|magic| magic != Magic::Python)
}

pub(crate) fn media_type(bytes: &[u8]) -> &'static str {
    infer::get(bytes).map_or("application/octet-stream", |kind| kind.mime_type())
}

fn has_inert_extension(site: &Site) -> bool {
    site.source
        .name()
        .rsplit_once('.')
        .is_some_and(|(_, extension)| INERT_EXTENSIONS.contains(&extension.to_lowercase().as_str()))
}

impl Scanner<'_> {
    /// Returns whether the file is an archive whose members were all scanned.
    pub(crate) fn scan_binary(&mut self, bytes: &[u8], site: &Site) -> bool {
        let is_encoded = site.via.is_some();
        let is_disguised = has_inert_extension(site) && !is_encoded;
        let Some(magic) = magic(bytes).or_else(|| ends_as_zip(bytes).then_some(Magic::Zip)) else {
            return false;
        };
        match magic {
            Magic::Native if is_disguised || is_encoded => {
                self.report_fact(Fact::DisguisedBinary, site, 0..0)
            }
            Magic::Native => self.report_fact(Fact::NativeBinary, site, 0..0),
            Magic::Python => self.binaries.bytecode.push(site.clone()),
            Magic::Java => self.report_fact(Fact::Bytecode, site, 0..0),
            Magic::Wasm => self.report_fact(Fact::Wasm, site, 0..0),
            Magic::Closed => self.record_gap(site, &ArchiveError::Unsupported(media_type(bytes)).to_string()),
            _ if site.layers >= limits::LAYERS => {
                self.record_gap(
                    site,
                    &format!("has more than {} encodings or archives within each other", limits::LAYERS),
                );
            }
            _ => {
                if is_disguised && magic != Magic::Zlib {
                    self.report_fact(Fact::FalseExtension, site, 0..0);
                }
                let opened = match magic {
                    Magic::Zip => self.scan_zip(bytes, site),
                    Magic::Tar => self.scan_tar(bytes, site),
                    Magic::Gzip => self.scan_stream(flate2::read::MultiGzDecoder::new(bytes), site),
                    Magic::Zlib => self.scan_stream(flate2::read::ZlibDecoder::new(bytes), site),
                    _ => self.scan_stream(bzip2::read::MultiBzDecoder::new(bytes), site),
                };
                // Two bytes are too few to be sure of zlib.
                match &opened {
                    Err(error) if magic != Magic::Zlib || matches!(error, ArchiveError::TooLarge) => {
                        self.record_gap(site, &error.to_string())
                    }
                    _ => {}
                }
                return opened.is_ok();
            }
        }
        false
    }

    /// Reports a script that is named as a picture or a document.
    pub(crate) fn report_false_extension(&mut self, site: &Site, format: Format) {
        let extension = site.source.name().rsplit('.').next().unwrap_or_default().to_lowercase();
        if matches!(format, Format::Code(_))
            && has_inert_extension(site)
            && Format::named(&extension).is_none()
        {
            self.report_fact(Fact::FalseExtension, site, 0..2);
        }
    }

    /// Reports bytecode. Whether it has its source is only known once every file has been seen.
    pub(crate) fn report_bytecode(&mut self) {
        for site in std::mem::take(&mut self.binaries.bytecode) {
            let has_source = self.binaries.python.contains(module_name(site.source.name()));
            self.report_fact(
                if has_source { Fact::Bytecode } else { Fact::BytecodeWithoutSource },
                &site,
                0..0,
            );
        }
    }

    /// Returns the bytes that could be read, and an error if there were more. The start of a truncated stream
    /// is still scanned.
    fn read_limited(&mut self, reader: impl Read) -> (Vec<u8>, Result<(), ArchiveError>) {
        let room = limits::UNPACKED_BYTES.saturating_sub(self.binaries.unpacked).min(limits::MEMBER_BYTES);
        let mut bytes = Vec::new();
        let read = reader.take(room as u64 + 1).read_to_end(&mut bytes);
        self.binaries.members += 1;
        if self.binaries.unpack(bytes.len()).is_none() || bytes.len() > room {
            return (Vec::new(), Err(ArchiveError::TooLarge));
        }
        (bytes, read.map(drop).map_err(damaged))
    }

    fn scan_stream(&mut self, reader: impl Read, site: &Site) -> Result<(), ArchiveError> {
        let (bytes, whole) = self.read_limited(reader);
        if site.via.is_some() {
            self.scan_decoded(&bytes, site);
        } else if magic(&bytes) == Some(Magic::Tar) {
            self.scan_tar(&bytes, site)?;
        } else {
            let name = site.source.name().rsplit('/').next().unwrap_or_default();
            self.scan_member(name.rsplit_once('.').map_or(name, |(bare, _)| bare), &bytes, site);
        }
        whole
    }

    fn scan_member(&mut self, name: &str, bytes: &[u8], archive: &Site) {
        if name.starts_with(['/', '\\']) || name.split(['/', '\\']).any(|part| part == "..") {
            self.report_fact(Fact::EscapingArchive, archive, 0..0);
        }
        if archive.via.is_some() {
            return self.scan_decoded(bytes, archive);
        }
        let name = archive.source.member.as_ref().map_or(name.into(), |outer| format!("{outer}/{name}"));
        let text = text::as_text(bytes);
        let text = text.as_ref().map(|decoded| &*decoded.text);
        self.scan_contents(&archive.source.path, Some(&name), bytes, text, archive.layers + 1);
    }

    fn check_member_limit(&self) -> Result<(), ArchiveError> {
        if self.binaries.members < limits::MEMBERS { Ok(()) } else { Err(ArchiveError::TooManyMembers) }
    }

    fn scan_zip(&mut self, bytes: &[u8], site: &Site) -> Result<(), ArchiveError> {
        let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
        let mut result = Ok(());
        for index in 0..archive.len() {
            self.check_member_limit()?;
            if archive.by_index_raw(index).is_ok_and(|member| member.encrypted()) {
                self.report_fact(Fact::EncryptedArchive, site, 0..0);
                result = Err(ArchiveError::Encrypted);
                continue;
            }
            // One bad member must not hide the others.
            let opened = archive.by_index(index).map_err(damaged).map(|member| {
                let name = String::from_utf8_lossy(member.name_raw()).into_owned();
                (name, self.read_limited(member))
            });
            match opened {
                Ok((name, (bytes, whole))) => {
                    self.scan_member(&name, &bytes, site);
                    result = result.and(whole);
                }
                Err(why) => result = Err(why),
            }
        }
        result
    }

    fn scan_tar(&mut self, bytes: &[u8], site: &Site) -> Result<(), ArchiveError> {
        let mut archive = tar::Archive::new(bytes);
        archive.set_ignore_zeros(true);
        for member in archive.entries().map_err(damaged)? {
            self.check_member_limit()?;
            let member = member.map_err(damaged)?;
            let name = String::from_utf8_lossy(&member.path_bytes()).into_owned();
            let (bytes, whole) = self.read_limited(member);
            self.scan_member(name.trim_start_matches("./"), &bytes, site);
            whole?;
        }
        Ok(())
    }
}

/// Why an archive was not scanned in full. Each message follows the file's name in a sentence.
#[derive(Debug, thiserror::Error)]
enum ArchiveError {
    #[error("is an archive of a kind that cannot be opened ({0})")]
    Unsupported(&'static str),
    #[error("is an archive that cannot be read: {0}")]
    Damaged(String),
    #[error("is an encrypted archive")]
    Encrypted,
    #[error("unpacks to more than {} MiB in one piece, or brings the skill to more than {} MiB", limits::MEMBER_BYTES >> 20, limits::UNPACKED_BYTES >> 20)]
    TooLarge,
    #[error("brings the skill's archives to more than {} members", limits::MEMBERS)]
    TooManyMembers,
}

fn damaged(error: impl std::fmt::Display) -> ArchiveError {
    ArchiveError::Damaged(skillbridge_base::words::excerpt(&error.to_string()))
}
