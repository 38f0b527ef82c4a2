//! The invariants of reading frontmatter and signatures.

use std::io;
use std::path::Path;

use super::manifest::Header;

/// Parsing gives a name and a description, or an error with a location. A byte order mark or CRLF changes neither.
pub fn frontmatter(input: &[u8]) -> io::Result<()> {
    let read = |bytes: &[u8]| {
        Header::parse(bytes, Path::new("SKILL.md"))
            .map(|Header { manifest, rights, .. }| {
                assert!(!manifest.name.trim().is_empty() && !manifest.description.trim().is_empty());
                format!("{manifest:?} {rights:?}")
            })
            .map_err(|problem| {
                assert!(problem.location.is_some() && !problem.remedy.is_empty());
                problem.code
            })
    };
    let usual = read(input);
    if let Some(text) = str::from_utf8(input).ok().filter(|text| !text.contains(['\r', '\0', '\u{feff}'])) {
        assert_eq!(usual, read(format!("\u{feff}{}", text.replace('\n', "\r\n")).as_bytes()));
        assert!(text.ends_with(&super::body(text)));
    }
    Ok(())
}

pub fn signature(input: &[u8]) -> io::Result<()> {
    super::signature::read_any(input);
    Ok(())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn every_seed_keeps_the_invariants() {
        skillbridge_testkit::check_seeds("frontmatter", frontmatter);
        skillbridge_testkit::check_seeds("signature", signature);
    }
}
