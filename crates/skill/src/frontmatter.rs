//! Extracts and parses the frontmatter of a `SKILL.md`. Frontmatter is never executed.

use std::ops::RangeInclusive;
use std::path::Path;

use skillbridge_base::problem::{Position, Problem};
use skillbridge_base::text;
use skillbridge_base::words::excerpt;
use skillbridge_base::yaml::Pair;

use super::{limits, repair};

/// Collects the warnings about one file.
pub(crate) struct Warnings<'a> {
    pub(crate) file: &'a Path,
    pub(crate) warnings: Vec<Problem>,
}

impl Warnings<'_> {
    pub(crate) fn problem(&self, code: &'static str, at: Position, message: &str, remedy: &str) -> Problem {
        Problem::new(code, message, remedy).at(at.in_file(self.file))
    }

    pub(crate) fn warn(&mut self, code: &'static str, at: Position, message: &str, remedy: &str) {
        self.warnings.push(self.problem(code, at, message, remedy));
    }
}

/// The top-level pairs, with positions in the whole file.
pub(crate) fn parse(bytes: &[u8], notes: &mut Warnings) -> Result<Vec<Pair>, Problem> {
    let decoded = text::decode(bytes);
    if let Some(at) = decoded.damage {
        notes.warn("frontmatter.encoding", at, &text::Undecodable(at).to_string(), text::SAVE_AS_UTF8);
    } else if decoded.text.as_bytes() != bytes {
        let message = "the file starts with a byte order mark, which some agents cannot read";
        notes.warn(
            "frontmatter.encoding",
            Position::START,
            message,
            "save it as UTF-8 without a byte order mark",
        );
    }
    let text = text::unix_lines(&decoded.text);
    let (open, lines) = split_frontmatter(&text)
        .map_err(|(line, error)| error.problem().at(Position::line(line).in_file(notes.file)))?;
    if open.line > 1 || open.text.trim_end() != "---" {
        let message = "the file does not start with `---`, so some agents see no frontmatter";
        notes.warn(
            "frontmatter.fence",
            Position::line(open.line),
            message,
            "make `---` the whole first line",
        );
    }
    repair::parse(open.line, lines, notes)
}

/// The line numbers of a `SKILL.md`'s frontmatter, which agents read before they choose a skill.
pub fn metadata_lines(text: &str) -> Option<RangeInclusive<u32>> {
    let (open, lines) = split_frontmatter(text).ok()?;
    Some(open.line..=open.line + u32::try_from(lines.len()).ok()?)
}

/// What follows the frontmatter of a `SKILL.md`, with line feeds for line ends.
pub fn body(text: &str) -> String {
    let text = text::unix_lines(text);
    let skipped = metadata_lines(&text).map_or(0, |lines| *lines.end() as usize + 1);
    text.split_inclusive('\n').skip(skipped).collect()
}

/// A `SKILL.md` with a `name` as the last line of its frontmatter, so that no other line moves.
pub fn with_name(bytes: &[u8], name: &str) -> Option<Vec<u8>> {
    // Writing back a text that did not decode would destroy it.
    let decoded = Some(text::decode(bytes)).filter(|decoded| decoded.damage.is_none())?;
    let text = text::unix_lines(&decoded.text);
    let end = *metadata_lines(&text)?.end() as usize;
    let named = format!("name: {}\n", serde_json::Value::from(name));
    let lines = || text.split_inclusive('\n');
    let is_empty_name = |line: &&str| {
        line.strip_prefix("name:").is_some_and(|rest| matches!(rest.trim(), "" | "''" | "\"\""))
    };
    let head = lines().take(end).map(|line| if is_empty_name(&line) { "\n" } else { line });
    Some(head.chain([&*named]).chain(lines().skip(end)).collect::<String>().into())
}

struct Fence<'a> {
    line: u32,
    text: &'a str,
}

#[derive(Debug, thiserror::Error)]
enum FenceError {
    #[error("the file is empty")]
    Empty,
    #[error("the file has NUL bytes, as UTF-16 without a byte order mark does")]
    NulBytes,
    #[error("the file has no YAML frontmatter")]
    Missing,
    #[error("frontmatter must be YAML, not `{0}`; it is never executed")]
    NotYaml(String),
    #[error("the frontmatter does not end within {} KiB", limits::FRONTMATTER_BYTES >> 10)]
    TooLarge,
    #[error("the frontmatter is never closed")]
    Unclosed,
}

impl FenceError {
    fn problem(&self) -> Problem {
        let add_it = "start the file with `---`, `name: …`, `description: …` and `---`, each on its own line";
        let (code, remedy) = match self {
            Self::Empty | Self::Missing => ("frontmatter.missing", add_it),
            Self::NulBytes => ("frontmatter.missing", text::SAVE_AS_UTF8),
            Self::NotYaml(_) => ("frontmatter.not_yaml", add_it),
            Self::TooLarge => ("frontmatter.too_large", "end it with `---`, and move long text beneath that"),
            Self::Unclosed => ("frontmatter.unclosed", "end it with `---` on a line of its own"),
        };
        Problem::new(code, self, remedy)
    }
}

/// The opening fence and the lines after it, up to the closing fence. An error comes with its line.
fn split_frontmatter(text: &str) -> Result<(Fence<'_>, Vec<&str>), (u32, FenceError)> {
    let mut lines = (1u32..).zip(text.lines());
    let mut in_comment = false;
    let first = lines.find(|(_, line)| {
        let line = visible(line);
        let skipped = in_comment || line.is_empty() || line.starts_with("<!--");
        in_comment = skipped && (in_comment || !line.is_empty()) && !line.ends_with("-->");
        !skipped
    });
    let (line, open) = first.ok_or((1, FenceError::Empty))?;
    if open.contains('\0') {
        return Err((line, FenceError::NulBytes));
    }
    let language = visible(open).trim_start_matches('-').trim();
    if !visible(open).starts_with("---") {
        return Err((line, FenceError::Missing));
    }
    if !matches!(language.to_ascii_lowercase().as_str(), "" | "yaml" | "yml") && !language.starts_with('#') {
        return Err((line, FenceError::NotYaml(excerpt(language))));
    }

    // An indented `---` is part of a value, unless the opening fence was indented as far.
    let indent = open.len() - open.trim_start().len();
    let (mut body, mut size) = (Vec::new(), 0);
    for (_, text) in lines {
        let fence = visible(text);
        let closes = fence == "..." || (fence.len() >= 3 && fence.bytes().all(|byte| byte == b'-'));
        if closes && text.len() - text.trim_start().len() <= indent {
            return Ok((Fence { line, text: open }, body));
        }
        size += text.len() + 1;
        if size > limits::FRONTMATTER_BYTES {
            return Err((line, FenceError::TooLarge));
        }
        body.push(text);
    }
    Err((line, FenceError::Unclosed))
}

fn visible(line: &str) -> &str {
    line.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\u{1a}'))
}
