//! The invariants of scanning a file.

use std::io;
use std::sync::{Arc, LazyLock};

use skillbridge_base::text;

use super::RuleSet;
use super::scanner::Scanner;

/// The input's first line names the file. Checks that each finding lies within the file, and that the
/// prefilter changes no finding.
pub fn file(input: &[u8]) -> io::Result<()> {
    static RULES: LazyLock<Option<Arc<RuleSet>>> = LazyLock::new(|| RuleSet::load(&[]).ok());
    let rules = RULES.as_ref().ok_or(io::ErrorKind::InvalidData)?;
    let mut parts = input.splitn(2, |byte| *byte == b'\n');
    let (path, bytes) =
        (String::from_utf8_lossy(parts.next().unwrap_or_default()), parts.next().unwrap_or_default());
    let decoded = text::as_text(bytes);
    let text = decoded.as_ref().map(|decoded| &*decoded.text);
    let [quick, whole] = [true, false].map(|skips_idle_code| {
        let mut scanner = Scanner::new(rules, "SKILL.md");
        scanner.skips_idle_code = skips_idle_code;
        scanner.file(&path, bytes, text);
        scanner.finish()
    });
    // A file that claims to be UTF-16 is also read byte by byte, as a shell would read it.
    let readings = [text.unwrap_or_default().as_bytes(), bytes];
    let lines =
        readings.map(|reading| reading.split(|byte| b"\r\n".contains(byte)).count()).into_iter().max();
    for finding in &quick.findings {
        assert!(finding.line >= 1 && finding.column >= 1, "{finding:?}");
        assert!(finding.path != path || Some(finding.line as usize) <= lines, "{finding:?}");
        assert!(finding.matched.chars().count() <= 201, "{finding:?}");
        assert!(
            finding.shown.as_ref().is_none_or(|line| line.text.get(line.marked.clone()).is_some()),
            "{finding:?}"
        );
    }
    if whole.notes.gaps.is_empty() {
        let [quick, whole] = [quick, whole]
            .map(|scan| scan.findings.into_iter().map(|one| (one.rule, one.line)).collect::<Vec<_>>());
        assert_eq!(quick, whole);
    }
    Ok(())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn every_seed_keeps_the_invariants() {
        skillbridge_testkit::check_seeds("scanner", file);
    }
}
