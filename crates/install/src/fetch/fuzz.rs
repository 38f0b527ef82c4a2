//! The invariants of unpacking.

use std::fs;
use std::io::{self, Cursor, Write};
use std::path::Path;

use zip::write::SimpleFileOptions;

use super::archive::unpack;

/// Nothing appears outside the folder, and only plain files, folders and links inside skills appear within it.
///
/// Checksums would reject most mutations of real archives. So if the first line is `zip` or `tar`, each further line
/// describes an entry: its tar type flag, its name, and its content or target.
pub fn archive(input: &[u8]) -> io::Result<()> {
    let text = String::from_utf8_lossy(input);
    let entries = text.lines().skip(1).filter_map(|line| {
        let mut words = line.splitn(3, ' ');
        Some((*words.next()?.as_bytes().first()?, words.next()?, words.next().unwrap_or_default()))
    });
    let made = match text.lines().next() {
        Some("zip") => zip_of(entries),
        Some("tar") => tar_of(entries),
        _ => Ok(input.into()),
    };
    let (Ok(bytes), top) = (made, tempfile::tempdir()?) else { return Ok(()) };
    let (file, out) = (top.path().join("archive"), top.path().join("1/2/3/out"));
    fs::create_dir_all(&out).and_then(|()| fs::write(&file, bytes))?;
    let has_failed = unpack(&file, &out).is_err();
    for above in out.ancestors().skip(1).take_while(|above| above.starts_with(top.path())) {
        assert_eq!(fs::read_dir(above)?.count(), if above == top.path() { 2 } else { 1 });
    }
    // The output of a failed unpack is never searched, so a link there need not be inside a skill.
    check(&out, has_failed)
}

fn check(folder: &Path, mut is_in_skill: bool) -> io::Result<()> {
    let entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    is_in_skill |= entries.iter().any(|entry| entry.file_name().eq_ignore_ascii_case("SKILL.md"));
    for entry in entries {
        let found = entry.metadata()?;
        assert!(!entry.file_name().eq_ignore_ascii_case(".git"));
        assert!(found.is_file() || found.is_dir() || (found.is_symlink() && is_in_skill));
        #[cfg(unix)]
        assert!(!found.is_file() || std::os::unix::fs::MetadataExt::mode(&found) & 0o7022 == 0);
        if found.is_dir() {
            check(&entry.path(), is_in_skill)?;
        }
    }
    Ok(())
}

fn zip_of<'a>(entries: impl Iterator<Item = (u8, &'a str, &'a str)>) -> io::Result<Vec<u8>> {
    let (mut zip, options) = (zip::ZipWriter::new(Cursor::new(Vec::new())), SimpleFileOptions::default());
    for (kind, name, rest) in entries {
        match kind {
            b'2' => zip.add_symlink(name, rest, options)?,
            b'5' => zip.add_directory(name, options)?,
            _ => {
                zip.start_file(name, options.unix_permissions(0o777))?;
                zip.write_all(rest.as_bytes())?;
            }
        }
    }
    Ok(zip.finish()?.into_inner())
}

/// The builder's own methods would refuse a name that leads out.
fn tar_of<'a>(entries: impl Iterator<Item = (u8, &'a str, &'a str)>) -> io::Result<Vec<u8>> {
    let mut tar = tar::Builder::new(Vec::new());
    for (kind, name, rest) in entries {
        let (mut header, is_link) = (tar::Header::new_gnu(), matches!(kind, b'1' | b'2'));
        let (target, content) = if is_link { (rest, "") } else { ("", rest) };
        header.as_old_mut().name.iter_mut().zip(name.bytes()).for_each(|(to, byte)| *to = byte);
        header.as_old_mut().linkname.iter_mut().zip(target.bytes()).for_each(|(to, byte)| *to = byte);
        header.set_entry_type(tar::EntryType::new(kind));
        header.set_size(content.len() as u64);
        header.set_mode(0o6777);
        header.set_cksum();
        tar.append(&header, content.as_bytes())?;
    }
    tar.into_inner()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn every_seed_keeps_the_invariants() {
        skillbridge_testkit::check_seeds("archive", archive);
    }
}
