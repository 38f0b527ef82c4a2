//! Glob lists. `*` stays within a path's segment, and `**` crosses segments.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::words::fold;

const MAX_PATTERN_BYTES: usize = 4096;

#[derive(Clone, Debug)]
pub struct Globs {
    patterns: Vec<String>,
    set: GlobSet,
}

impl Globs {
    /// Globs for paths within a skill, to be matched against folded paths.
    pub fn relative(patterns: Vec<String>) -> Result<Self, String> {
        Self::build(patterns, |pattern| {
            let pattern = fold(pattern).replace('\\', "/");
            let pattern = pattern.trim_start_matches("./");
            if pattern.ends_with('/') { format!("{pattern}**") } else { pattern.to_owned() }
        })
    }

    /// One glob, matched as it is written.
    pub fn one(pattern: String) -> Result<Self, String> {
        Self::any(vec![pattern])
    }

    /// Several globs, each matched as it is written.
    pub fn any(patterns: Vec<String>) -> Result<Self, String> {
        Self::build(patterns, str::to_owned)
    }

    fn build(patterns: Vec<String>, prepare: impl Fn(&str) -> String) -> Result<Self, String> {
        let mut set = GlobSetBuilder::new();
        for pattern in &patterns {
            if pattern.len() > MAX_PATTERN_BYTES {
                return Err(format!("a glob is longer than {MAX_PATTERN_BYTES} bytes"));
            }
            let crossing = prepare(pattern).split('/').map(let_stars_cross).collect::<Vec<_>>().join("/");
            let glob = GlobBuilder::new(&crossing).literal_separator(true).backslash_escape(false).build();
            set.add(glob.map_err(|error| format!("`{pattern}` is not a valid glob: {}", error.kind()))?);
        }
        let set = set.build().map_err(|_| "the globs are too complex".to_owned())?;
        Ok(Self { patterns, set })
    }

    pub fn matches(&self, text: &str) -> bool {
        self.set.is_match(text)
    }

    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }
}

/// globset lets `**` cross only when it is a whole segment, but people write `docs/**.md`.
fn let_stars_cross(segment: &str) -> String {
    match segment.split_once("**") {
        Some((before, after)) if segment != "**" && !segment.contains(['{', '}']) => {
            format!("{{{before}*{after},{before}*/**/*{after}}}")
        }
        _ => segment.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_star_stays_in_a_segment_and_two_cross() {
        for (pattern, path, expected) in [
            ("references/*", "references/a.md", true),
            ("references/*", "references/deep/a.md", false),
            ("references/**", "references/deep/a.md", true),
            ("references/**", "references-extra/a.md", false),
            ("./References/", "references/deep/a.md", true),
            ("references\\*.md", "references/a.md", true),
            ("**/*.md", "a.md", true),
            ("docs/**.md", "docs/a.md", true),
            ("docs/**.md", "docs/x/a.md", true),
            ("docs/**.md", "docs/x/y/a.md", true),
            ("docs/**.md", "docs/x/a.txt", false),
        ] {
            let globs = Globs::relative(vec![pattern.into()]).unwrap();
            assert_eq!(globs.matches(path), expected, "{pattern} on {path}");
        }
    }

    #[test]
    fn an_empty_list_matches_nothing() {
        assert!(!Globs::relative(Vec::new()).unwrap().matches("a.md"));
    }

    #[test]
    fn deep_nesting_is_an_error() {
        assert!(Globs::relative(vec![format!("{}a{}", "{".repeat(2000), "}".repeat(2000))]).is_err());
    }
}
