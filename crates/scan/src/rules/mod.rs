//! The rules in force: the built-in ones from `rules/`, and a team's custom ones.

mod examples;
#[cfg(test)]
mod language_tests;
mod rule;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use aho_corasick::AhoCorasick;
use skillbridge_base::digest::Digest;
use skillbridge_base::problem::{Location, Problem};
use skillbridge_base::words::excerpt;
use skillbridge_base::{files, text, yaml};

pub(super) use self::rule::{About, Fact, Scope};
pub use self::rule::{Contents, Example, Rule};
use self::rule::{Phrase, RuleFile};
use super::prose::{Compiler, Cues, PhraseIndex, PhraseMatcher, RulePhrase, Vocabulary};

/// All files of `rules/`, as that crate's build script has merged them.
const BUILT_IN: &str = skillbridge_rules::JSON;
const FORMAT_VERSION: &str = "1";
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_RULES: usize = 5000;

#[derive(Debug)]
pub struct RuleSet {
    pub rules: Vec<Rule>,
    /// The digest of the texts of the custom rules.
    pub digest: Digest,
    pub(super) phrase_matcher: PhraseMatcher,
    keywords: AhoCorasick,
    /// The index of each keyword's rule.
    owners: Vec<usize>,
    /// The digests of texts in which these rules found nothing, each with whether it was read as data.
    pub(super) known_clean: Mutex<HashSet<(Digest, bool)>>,
}

/// The rules of one file, which share their terms.
struct Group {
    file: Option<PathBuf>,
    text: String,
    written: RuleFile,
}

impl RuleSet {
    /// Loads the built-in rules, and those in the YAML files of `folders`.
    pub fn load(folders: &[PathBuf]) -> Result<Arc<Self>, Problem> {
        static BUILT_IN_RULES: LazyLock<Result<Arc<RuleSet>, Problem>> =
            LazyLock::new(|| RuleSet::build(vec![Group::built_in()?]).map(Arc::new));
        if folders.is_empty() {
            return BUILT_IN_RULES.clone();
        }
        let mut groups = vec![Group::built_in()?];
        for folder in folders {
            for path in rule_files(folder)? {
                // `--rules` may name the organisation's own rules, or a copy of them.
                let group = Group::read(&path)?;
                if groups.iter().all(|known| known.file.is_none() || known.text != group.text) {
                    groups.push(group);
                }
            }
        }
        Self::build(groups).map(Arc::new)
    }

    /// Replaces whatever looks like a key or a password with stars.
    pub fn mask(&self, text: &str) -> String {
        super::secrets::Redactor::new(self).mask(text)
    }

    fn build(mut groups: Vec<Group>) -> Result<Self, Problem> {
        let (mut vocabulary, mut phrases) = (Vocabulary::default(), PhraseIndex::default());
        let digest = Digest::of_digests(
            groups.iter().filter(|group| group.file.is_some()).map(|group| Digest::of(&group.text)),
        );
        let (mut rules, mut cues, mut custom) = (Vec::<Rule>::new(), None, Vec::new());
        for group in &mut groups {
            let written = std::mem::take(&mut group.written.rules);
            let group = &*group;
            let mut compiler = Compiler::new(&mut vocabulary, &group.written.terms);
            if cues.is_none() {
                cues = Some(Cues::new(&mut compiler).map_err(|why| group.invalid("words", &why))?);
            }
            for mut rule in written {
                check(&mut rule, &rules, group.file.is_some())
                    .and_then(|()| add_phrases(&rule, rules.len(), &mut compiler, &mut phrases))
                    .map_err(|why| group.invalid(&rule.id, &why))?;
                if group.file.is_some() {
                    custom.push((rules.len(), group));
                }
                rules.push(rule);
            }
        }
        let keywords = || {
            rules
                .iter()
                .enumerate()
                .flat_map(|(index, rule)| rule.keywords.iter().map(move |word| (word, index)))
        };
        let failed = |why: &dyn std::fmt::Display| invalid(&format!("the rules cannot be used: {why}"), None);
        let automaton =
            AhoCorasick::builder().ascii_case_insensitive(true).build(keywords().map(|(word, _)| word));
        let set = Self {
            keywords: automaton.map_err(|error| failed(&error))?,
            owners: keywords().map(|(_, index)| index).collect(),
            phrase_matcher: PhraseMatcher {
                vocabulary,
                phrases,
                cues: cues.ok_or_else(|| failed(&"there are none"))?,
            },
            rules,
            digest,
            known_clean: Mutex::default(),
        };
        for (rule, group) in custom.iter().filter_map(|(index, group)| Some((set.rules.get(*index)?, group)))
        {
            if let Some(why) = set.disagreements(rule).first() {
                return Err(group.invalid(&rule.id, why));
            }
        }
        Ok(set)
    }

    pub fn get(&self, id: &str) -> Option<&Rule> {
        self.rules.iter().find(|rule| rule.id == id)
    }

    /// The rules whose pattern can match: those with a keyword in the text, and those with no keywords.
    pub(super) fn candidate_rules(&self, text: &str) -> impl Iterator<Item = (usize, &Rule)> {
        let mut candidate_rules: Vec<_> = self.rules.iter().map(|rule| rule.keywords.is_empty()).collect();
        for hit in self.keywords.find_overlapping_iter(text) {
            if let Some(flag) =
                self.owners.get(hit.pattern().as_usize()).and_then(|&owner| candidate_rules.get_mut(owner))
            {
                *flag = true;
            }
        }
        let rules = self.rules.iter().enumerate().zip(candidate_rules);
        rules
            .filter(|((_, rule), candidate_rules)| *candidate_rules && rule.pattern.is_some())
            .map(|(rule, _)| rule)
    }
}

impl Group {
    fn built_in() -> Result<Self, Problem> {
        let written =
            serde_json::from_str(BUILT_IN).map_err(|error| invalid(&format!("rules/: {error}"), None))?;
        Ok(Self { file: None, text: String::new(), written })
    }

    #[expect(clippy::disallowed_methods, reason = "no skill's file: the operator's")]
    fn read(path: &Path) -> Result<Self, Problem> {
        let bytes = files::read(path, MAX_FILE_BYTES)
            .map_err(|error| invalid(&format!("cannot read the rule file: {error}"), Some(path.into())))?;
        let text = yaml::decode_strictly(&bytes).map_err(|error| error.problem("rules.invalid", path))?;
        let at = |error: yaml::SyntaxError| {
            invalid(&format!("not a valid rule file: {}", error.message), Some(error.position.in_file(path)))
        };
        // The version comes first, since a later one may have keys that this one does not know.
        let version = yaml::parse_strictly(&text).map_err(at)?.to_json().get("version").cloned();
        if version.as_ref().is_some_and(|version| version.to_string().trim_matches('"') != FORMAT_VERSION) {
            let why = format!("this skillbridge reads rule files of `version: {FORMAT_VERSION}` only");
            return Err(invalid(&why, Some(path.into())));
        }
        let written: RuleFile = yaml::typed(&text).map_err(at)?;
        if written.rules.is_empty() {
            return Err(invalid("the file has no `rules`", Some(path.into())));
        }
        Ok(Self { file: Some(path.into()), text, written })
    }

    fn invalid(&self, id: &str, why: &str) -> Problem {
        let is_its_line = |line: &str| line.split_once("id:").is_some_and(|(_, rest)| rest.contains(id));
        let offset =
            text::lines(&self.text).find(|(_, line)| is_its_line(line)).map_or(0, |(offset, _)| offset);
        let location = self.file.as_ref().map(|file| text::position(&self.text, offset).in_file(file));
        invalid(&format!("the rule `{}` is invalid: {why}", excerpt(id)), location)
    }
}

fn invalid(why: &str, location: Option<Location>) -> Problem {
    let remedy = if location.is_some() {
        "mend it; docs/reference/rules.md gives the format"
    } else {
        "report this as a bug"
    };
    Problem::new("rules.invalid", why, remedy).with_location(location)
}

fn rule_files(folder: &Path) -> Result<Vec<PathBuf>, Problem> {
    let unusable = |why: String| {
        Problem::new("rules.invalid", why, "give --rules a folder with .yaml files in it, or one such file")
            .at(folder)
    };
    if folder.is_file() {
        return Ok(vec![folder.into()]);
    }
    let listed =
        std::fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> =
        listed.map_err(|error| unusable(format!("cannot read the rules: {error}")))?;
    paths.retain(|path| {
        let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let is_yaml = |extension: &std::ffi::OsStr| {
            extension.eq_ignore_ascii_case("yaml") || extension.eq_ignore_ascii_case("yml")
        };
        !is_hidden && path.extension().is_some_and(is_yaml)
    });
    paths.sort();
    if paths.is_empty() { Err(unusable("the folder holds no rule file".into())) } else { Ok(paths) }
}

/// Validates a rule, and fills in its message or explanation from the other.
fn check(rule: &mut Rule, earlier: &[Rule], is_custom: bool) -> Result<(), String> {
    let is_name = |name: &str| {
        (1..=100).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    for text in [&mut rule.message, &mut rule.explanation, &mut rule.remedy] {
        *text = text.trim().to_owned();
    }
    if rule.message.is_empty() {
        rule.message.clone_from(&rule.explanation);
    } else if rule.explanation.is_empty() {
        rule.explanation.clone_from(&rule.message);
    }
    let has_matcher = rule.pattern.is_some() || rule.phrases.len() + rule.acts.len() + rule.facts.len() > 0;
    let faults = [
        (
            !is_name(&rule.id) || !is_name(&rule.category),
            "an id or a category has only letters, digits, `-` and `_`",
        ),
        (
            earlier.iter().any(|other| other.id == rule.id),
            "another rule has this id, and none can be replaced",
        ),
        (earlier.len() >= MAX_RULES, "there are more than 5,000 rules"),
        (rule.message.is_empty(), "it has no `explanation`"),
        (!has_matcher, "it has no `phrases`, `pattern` or `acts`"),
        (rule.in_documents > Some(rule.severity), "`inDocuments` is above `severity`"),
        (rule.keywords.iter().any(|word| word.is_empty()), "a keyword is empty"),
    ];
    if let Some((_, why)) = faults.into_iter().find(|(is_wrong, _)| *is_wrong) {
        return Err(why.into());
    }
    if is_custom || cfg!(test) {
        for pattern in rule.pattern.iter().chain(rule.acts.iter().flat_map(|act| act.patterns())) {
            let cause = |error: &regex::Error| {
                error.to_string().lines().last().unwrap_or_default().replace("error: ", "")
            };
            pattern.regex().map_err(|error| format!("its regex does not compile: {}", cause(error)))?;
        }
        if rule.pattern.iter().any(|pattern| pattern.regex().is_ok_and(|regex| regex.is_match(b""))) {
            return Err("its `pattern` matches an empty text".into());
        }
    }
    Ok(())
}

fn add_phrases(
    rule: &Rule,
    index: usize,
    compiler: &mut Compiler,
    phrases: &mut PhraseIndex,
) -> Result<(), String> {
    let shared = rule.unless.as_ref().map(|text| compiler.phrase(text)).transpose()?;
    for phrase in &rule.phrases {
        let (say, [with, near, stated, passage, unless, unless_passage]): (_, [&[String]; 6]) = match phrase {
            Phrase::Alone(say) => (say, [&[]; 6]),
            Phrase::Qualified { say, with, near, stated, passage, unless, unless_passage } => {
                (say, [with, near, stated, passage, unless.as_slice(), unless_passage.as_slice()])
            }
        };
        let phrase = compiler.phrase(say)?;
        let mut all =
            |texts: &[String]| texts.iter().map(|text| compiler.phrase(text)).collect::<Result<Vec<_>, _>>();
        let (with, near, stated, mut unless) = (all(with)?, all(near)?, all(stated)?, all(unless)?);
        let (passage, unless_passage) = (all(passage)?, all(unless_passage)?);
        unless.extend(shared.clone());
        phrases.add(RulePhrase {
            rule: index,
            phrase,
            with,
            near,
            stated,
            unless,
            passage,
            unless_passage,
        })?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flags_as_plugin(set: &RuleSet, rule: &Rule, example: &Example) -> bool {
        let (top, Example::Files(files)) = (tempfile::tempdir().unwrap(), example) else {
            return false;
        };
        for (path, contents) in files {
            if let Contents::Text(text) = contents {
                let file = top.path().join(path);
                std::fs::create_dir_all(file.parent().unwrap()).unwrap();
                std::fs::write(file, text).unwrap();
            }
        }
        let catalog =
            skillbridge_skill::Catalog::load(vec![skillbridge_skill::Root::open(top.path()).unwrap()]);
        let findings = crate::Inspection::take(&catalog.plugins[0].folder, set).unwrap().findings;
        findings.iter().any(|finding| finding.rule == rule.id)
    }

    #[test]
    fn every_rule_is_whole_and_agrees_with_its_examples() {
        let set = RuleSet::load(&[]).unwrap();
        let mut wrong = Vec::new();
        for rule in &set.rules {
            if rule.facts.contains(&Fact::LeavesPlugin) {
                assert!(rule.examples.flagged.iter().all(|example| flags_as_plugin(&set, rule, example)));
                assert!(!rule.examples.passed.iter().any(|example| flags_as_plugin(&set, rule, example)));
                continue;
            }
            assert!(!rule.examples.flagged.is_empty() && !rule.examples.passed.is_empty(), "{}", rule.id);
            assert!(rule.message != rule.explanation && !rule.remedy.is_empty(), "{}", rule.id);
            assert!(rule.yields_to.iter().all(|other| set.get(other).is_some()), "{}", rule.id);
            wrong.extend(set.disagreements(rule).into_iter().map(|why| format!("{}: {why}", rule.id)));
        }
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    }

    #[test]
    fn keywords_never_hide_a_match() {
        let set = RuleSet::load(&[]).unwrap();
        let examples =
            set.rules.iter().flat_map(|rule| rule.examples.flagged.iter().chain(&rule.examples.passed));
        let texts = examples.flat_map(|example| match example {
            Example::Text(text) => vec![text],
            Example::Files(files) => files
                .values()
                .filter_map(|file| if let Contents::Text(text) = file { Some(text) } else { None })
                .collect(),
        });
        let mut matches = 0;
        for text in texts {
            for (index, rule) in set.rules.iter().enumerate() {
                if rule.pattern.iter().any(|pattern| pattern.regex().unwrap().is_match(text.as_bytes())) {
                    assert!(
                        set.candidate_rules(text).any(|(candidate_rules, _)| candidate_rules == index),
                        "the keywords of {} hide a match in {text}",
                        rule.id
                    );
                    matches += 1;
                }
            }
        }
        assert!(matches > 5);
    }
}
