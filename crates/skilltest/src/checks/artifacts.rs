//! Checks of the files that a run leaves in its workspace.

use skillbridge_base::text;

use super::{Check, Evidence, search};
use crate::manifest::Artifact;
use crate::tree::Entry;

pub(super) fn checks(evidence: &Evidence) -> Vec<Check> {
    evidence.expect().artifacts.iter().flat_map(|artifact| check(evidence, artifact)).collect()
}

fn check(
    evidence: &Evidence,
    Artifact { path, exists, matches, not_matches, golden, min_bytes }: &Artifact,
) -> Vec<Check> {
    let (tree, name) = (&evidence.record.files.0, &path.text);
    // A glob matches only files, while an exact name may also be a folder's.
    let found: Vec<_> = match tree.get_key_value(name) {
        Some(named) => vec![named],
        None => {
            tree.iter().filter(|(other, entry)| **entry != Entry::Folder && path.matches(other)).collect()
        }
    };
    if !exists {
        return vec![Check::expecting(
            "artifacts.exists",
            format_args!("no `{name}`"),
            found.first().map(|(path, _)| format!("`{}`", evidence.show(path))),
        )];
    }
    let mut checks = vec![Check::expecting(
        "artifacts.exists",
        format_args!("`{name}`"),
        found.is_empty().then(|| "no such file".into()),
    )];
    // A check must hold for every file that the glob matches, so the worst result counts.
    let mut each = |id: &str,
                    is_sought: bool,
                    expected: String,
                    instead: &dyn Fn(&[u8]) -> Option<String>| {
        let of_file = |(path, entry): &(&String, &Entry)| {
            let instead = if let Entry::File { bytes, .. } = entry {
                instead(bytes)
            } else {
                Some("no regular file".into())
            };
            evidence.in_part(
                path,
                is_sought,
                Check::expecting(id, format_args!("`{}` {expected}", evidence.show(path)), instead),
            )
        };
        let all: Vec<_> = found.iter().map(of_file).collect();
        let worst = [super::Verdict::Failed, super::Verdict::NotVerified]
            .into_iter()
            .find_map(|status| all.iter().find(|check| check.status == status));
        checks.push(
            worst.or(all.first()).cloned().unwrap_or_else(|| Check::unverified(id, "there is no such file")),
        );
    };
    let quoted = |text: &str| format!("{:?}", evidence.show(text));
    if let Some(pattern) = matches {
        each("artifacts.matches", true, format!("to match /{pattern}/"), &|bytes| {
            let text = text::decode(bytes).text;
            search(pattern, &text).map_or_else(Some, |found| found.is_none().then(|| quoted(&text)))
        });
    }
    if let Some(pattern) = not_matches {
        each("artifacts.notMatches", false, format!("not to match /{pattern}/"), &|bytes| {
            search(pattern, &text::decode(bytes).text).map_or_else(Some, |found| found.map(quoted))
        });
    }
    if let Some((file, golden)) = golden {
        let golden = evidence.trial.golden(evidence.env, golden);
        each("artifacts.equalsFile", true, format!("to equal {file}"), &|bytes| {
            let (ours, theirs) = match &golden {
                Ok(golden) => (lines(bytes), lines(golden)),
                Err(error) => return Some(format!("no answer, as that cannot be read: {error}")),
            };
            let line = (0..ours.len().max(theirs.len())).find(|&line| ours.get(line) != theirs.get(line))?;
            let show = |lines: &[&[u8]]| {
                lines.get(line).map_or("the end".into(), |line| quoted(&String::from_utf8_lossy(line)))
            };
            Some(format!("{} for {} in line {}", show(&ours), show(&theirs), line + 1))
        });
    }
    if let Some(least) = *min_bytes {
        each("artifacts.minBytes", true, format!("to have at least {least} bytes"), &|bytes| {
            ((bytes.len() as u64) < least).then(|| bytes.len().to_string())
        });
    }
    checks
}

/// Splits a file into lines, without white space at the end of each line or of the file.
fn lines(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.trim_ascii_end().split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii_end).collect()
}
