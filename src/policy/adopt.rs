//! Adds waivers to a policy file, and leaves the rest of its text as it was.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};

use super::document::Document;
use super::layer::MAX_FILE_BYTES;
use super::listing::base_of;
use crate::base::files::{self, ReadError, slashed};
use crate::base::problem::Problem;
use crate::base::text::{self, part};
use crate::base::yaml::{self, Node, Pair, Value};

pub(crate) struct NewWaiver<'a> {
    pub(crate) skill: &'a str,
    /// The skill's folder, absolute.
    pub(crate) folder: PathBuf,
    pub(crate) rule: &'a str,
    pub(crate) fingerprint: &'a str,
}

/// `file` is absolute, and need not exist. Nothing is written unless the result reads back as the
/// old policy with exactly these waivers more.
#[expect(clippy::disallowed_methods, reason = "no skill's file: the operator's")]
pub(crate) fn add_waivers(
    file: &Path,
    new: &[NewWaiver],
    reason: &str,
    expires: Option<jiff::civil::Date>,
) -> Result<(), Problem> {
    let failed = |why: &dyn std::fmt::Display, remedy: &str| {
        Problem::new("policy.unwritable", format!("cannot add the waivers: {why}"), remedy).at(file)
    };
    let elsewhere = "name another file with --write-waivers=FILE";
    let folder = file.parent().unwrap_or(file);
    let base = base_of(folder);
    let old = match files::read(file, MAX_FILE_BYTES) {
        Err(ReadError::Io(error)) if error.kind() == ErrorKind::NotFound => "version: 1\n".to_owned(),
        read => String::from_utf8(read.map_err(|error| failed(&error, elsewhere))?)
            .map_err(|_| failed(&"the file is not UTF-8", "save it as UTF-8"))?,
    };
    Document::parse(old.as_bytes(), file, base, false)?;

    let entry = |waiver: &NewWaiver| {
        let mut entry = json!({
            "skill": globset::escape(waiver.skill),
            "path": globset::escape(&relative(&waiver.folder, base)),
            "rule": waiver.rule,
            "fingerprint": waiver.fingerprint,
            "reason": reason,
        });
        entry
            .as_object_mut()
            .into_iter()
            .zip(expires)
            .for_each(|(entry, day)| drop(entry.insert("expires".into(), day.to_string().into())));
        entry
    };
    let entries: Vec<Json> = new.iter().map(entry).collect();
    let (mark, body) = old.split_at(if old.starts_with('\u{feff}') { 3 } else { 0 });
    let plain = text::unix_lines(body);
    let edited = edit(&plain, &entries).ok_or_else(|| {
        failed(
            &"the file's layout is one that cannot be edited safely",
            "write `lint:` and `waivers:` on lines of their own",
        )
    })?;
    let edited = mark.to_owned() + &if old.contains("\r\n") { edited.replace('\n', "\r\n") } else { edited };
    if edited.len() as u64 > MAX_FILE_BYTES {
        return Err(failed(
            &format!("the file would be larger than {} MiB", MAX_FILE_BYTES >> 20),
            "adopt fewer skills at a time",
        ));
    }
    Document::parse(edited.as_bytes(), file, base, false)?;

    if file.is_symlink() {
        return Err(failed(&"it is a link", "name the link's target with --write-waivers=FILE"));
    }
    files::replace(file, edited.as_bytes()).map_err(|error| failed(&error, elsewhere))
}

/// With `..` where needed, so that the policy can move with the skills.
fn relative(folder: &Path, base: &Path) -> String {
    let up = base
        .ancestors()
        .enumerate()
        .find_map(|(steps, above)| Some((steps, folder.strip_prefix(above).ok()?)));
    up.map_or_else(
        || slashed(folder),
        |(steps, rest)| {
            format!("{}{}", if steps == 0 && rest == "" { "./" } else { "" }, "../".repeat(steps))
                + &slashed(rest)
        },
    )
}

fn edit(text: &str, entries: &[Json]) -> Option<String> {
    let top = yaml::parse(text).ok()?;
    let lint = member(&top, "lint");
    let waivers = lint.and_then(|lint| member(&lint.node, "waivers"));
    let line = |number: u32| text::lines(text).nth((number as usize).saturating_sub(1));
    let items = |indent: usize| {
        entries.iter().map(|entry| format!("\n{}- {}", " ".repeat(indent), flow(entry))).collect::<String>()
    };
    // Puts lines beneath a key, in place of any empty value that it has.
    let beneath = |pair: &Pair, lines: String| {
        let (start, line) = line(pair.position.line)?;
        let (key, rest) = line.split_at(line.find(':')? + 1);
        let comment = rest.find(" #").map_or("", |offset| part(rest, offset..));
        Some([part(text, ..start), key, comment, &lines, part(text, start + line.len()..)].concat())
    };
    let indent_of = |number: u32| line(number).map(|(_, line)| line.len() - line.trim_start().len());
    let edited = match (lint, waivers) {
        (_, Some(waivers)) => match &waivers.node.value {
            Value::List(old) if !old.is_empty() => {
                let (start, key_line) = line(waivers.position.line)?;
                match key_line.split('#').next()?.find('[') {
                    Some(bracket) => {
                        let new: String = entries.iter().map(|entry| flow(entry) + ", ").collect();
                        [part(text, ..start + bracket + 1), &new, part(text, start + bracket + 1..)].concat()
                    }
                    None => {
                        let (_, first) = text::lines(part(text, start..))
                            .skip(1)
                            .find(|(_, line)| line.trim_start().starts_with('-'))?;
                        beneath(waivers, items(first.find('-')?))?
                    }
                }
            }
            _ => beneath(waivers, items(indent_of(waivers.position.line)? + 2))?,
        },
        (Some(lint), None) => beneath(lint, format!("\n  waivers:{}", items(4)))?,
        (None, None) => {
            format!("{}\nlint:\n  waivers:{}\n", text.trim_end(), items(4)).trim_start().to_owned()
        }
    };

    let apart = |node: &Node| {
        let mut rest = node.to_json().as_object().cloned().unwrap_or_default();
        let waivers = rest.remove("lint").and_then(|lint| lint.get("waivers")?.as_array().cloned());
        (rest, waivers.unwrap_or_default())
    };
    let ((rest, old), (rest_now, now)) = (apart(&top), apart(&yaml::parse(&edited).ok()?));
    (rest == rest_now && now == [entries, &old].concat()).then_some(edited)
}

fn member<'a>(node: &'a Node, key: &str) -> Option<&'a Pair> {
    let Value::Map(pairs) = &node.value else { return None };
    pairs.iter().find(|pair| pair.key == key)
}

/// One line. A JSON string is also one of YAML's.
fn flow(entry: &Json) -> String {
    let members: Vec<_> =
        entry.as_object().into_iter().flatten().map(|(key, value)| format!("{key}: {value}")).collect();
    format!("{{ {} }}", members.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waivers_are_added_to_every_layout_and_comments_stay() {
        for old in [
            "# keep\n",
            "version: 1 # keep",
            "lint: # keep\nscripts: { enabled: true }\n",
            "lint: {} # keep\n",
            "lint:\n    waivers: [] # keep\n",
            "lint:\n  waivers:\n  # keep\n  - skill: b\n    rule: r\nversion: 1\n",
            "lint: { waivers: [{ skill: b }] } # keep\n",
        ] {
            let edited = edit(old, &[json!({ "skill": "a: \"x\"\n#" })]).expect(old);
            assert!(edited.contains("# keep") && edited.contains(r#"{ skill: "a: \"x\"\n#" }"#), "{edited}");
        }
        assert_eq!(edit("{ version: 1 }", &[json!({ "skill": "a" })]), None);
    }
}
