//! The invariants of the audit log.

use std::{fs, io};

use serde_json::Map;

use super::chain::Head;
use super::{Expected, read};

/// Any text can be recorded. The first three bytes then say where the log is changed and how much is
/// cut out, and the rest goes in there. If that log still verifies, its records are the ones that were written.
pub fn log(input: &[u8]) -> io::Result<()> {
    let [high, low, cut, new @ ..] = input else { return Ok(()) };
    let mut head = Head::START;
    let lines = ["a", &String::from_utf8_lossy(new), "b"]
        .map(|text| head.seal(&Map::from_iter([("target".into(), text.into())])));
    let folder = tempfile::tempdir()?;
    let verified = |bytes: &[u8]| {
        let (file, mut records) = (folder.path().join("audit.jsonl"), Vec::new());
        fs::write(&file, bytes)?;
        let mut keep = |line: &[u8]| {
            records.push(format!("{}\n", String::from_utf8_lossy(line)));
            true
        };
        let summary = read(&file, Expected { head: Some(head.hash), ..Expected::default() }, &mut keep);
        io::Result::Ok(summary.is_ok_and(|summary| summary.fault.is_none()).then_some(records))
    };
    let mut bytes = lines.concat().into_bytes();
    assert_eq!(verified(&bytes)?, Some(lines.to_vec()));
    let start = usize::from(u16::from_be_bytes([*high, *low])) % (bytes.len() + 1);
    bytes.splice(start..bytes.len().min(start + usize::from(*cut)), new.iter().copied());
    assert!(verified(&bytes)?.is_none_or(|records| records == lines));
    Ok(())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn every_seed_keeps_the_invariants() {
        skillbridge_testkit::check_seeds("audit", log);
    }
}
