//! Makefiles, as GNU make reads them.

use makefile_lossless::{Makefile, MakefileVariant};

use super::{Fault, Rule, command};
use crate::repo::files::Lines;

pub(in crate::repo) fn parse(text: &str) -> Result<Vec<Rule>, Fault> {
    let parsed = Makefile::parse_with_variant(text, MakefileVariant::GNUMake);
    if let Some(error) = parsed.errors().first() {
        let why = format!("not a valid Makefile: {}", error.message);
        return Err(Fault { line: error.line.try_into().unwrap_or(u32::MAX), why });
    }
    let (makefile, lines) = (parsed.tree(), Lines::of(text));
    let rules = makefile.rules().filter(|rule| rule.scoped_assignment().is_none()).map(|rule| Rule {
        names: rule.targets().collect(),
        line: lines.position(rule.target_ranges().next().unwrap_or(rule.text_range()).start().into()).line,
        recipe: rule.recipes().map(|step| format!("{}\n", command(&step))).collect(),
    });
    Ok(rules.collect())
}
