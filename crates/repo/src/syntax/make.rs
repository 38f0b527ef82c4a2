//! Makefiles, as GNU make reads them.

use makefile_lossless::{Makefile, MakefileVariant};

use super::{Rule, SyntaxError, command};
use crate::files::Lines;

pub(crate) fn parse(text: &str) -> Result<Vec<Rule>, SyntaxError> {
    let parsed = Makefile::parse_with_variant(text, MakefileVariant::GNUMake);
    if let Some(error) = parsed.errors().first() {
        let why = format!("not a valid Makefile: {}", error.message);
        return Err(SyntaxError { line: error.line.try_into().unwrap_or(u32::MAX), why });
    }
    let (makefile, lines) = (parsed.tree(), Lines::of(text));
    let rules = makefile.rules().filter(|rule| rule.scoped_assignment().is_none()).map(|rule| Rule {
        names: rule.targets().collect(),
        line: lines.position(rule.target_ranges().next().unwrap_or(rule.text_range()).start().into()).line,
        recipe: rule.recipes().map(|step| format!("{}\n", command(&step))).collect(),
    });
    Ok(rules.collect())
}
