//! What a case expects.

use std::path::PathBuf;
use std::sync::Arc;

use fancy_regex::{Regex, RegexBuilder};
use skillbridge_base::files::is_beneath;
use skillbridge_base::glob::Globs;
use skillbridge_base::json;
use skillbridge_base::problem::{Position, Problem};
use skillbridge_base::words::{excerpt, root_cause};
use skillbridge_policy::nodes::{Field, Parsed, Section};

use super::paths::{Kind, PathResolver};
use super::{Action, exact, javascript, read};

#[derive(Default)]
pub(crate) struct Expect {
    /// Whether the skill must be activated, or must not.
    pub(crate) activation: Option<bool>,
    pub tools: Tools,
    pub(crate) order: Vec<String>,
    pub(crate) artifacts: Vec<Artifact>,
    pub output: Output,
    pub budget: Budget,
    pub exit_code: Option<i32>,
    pub findings: Option<Vec<ExpectedFinding>>,
    /// Whether the gate must allow it.
    pub decision: Option<bool>,
    pub code: Option<String>,
    pub denials: Option<Vec<ExpectedDenial>>,
    /// All the protected paths of the workspace that are to change.
    pub protected_changes: Option<Vec<Pattern>>,
    /// `expect` as it was written, with the defaults merged in. Evaluators are given it.
    pub written: serde_json::Map<String, serde_json::Value>,
}

#[derive(Default)]
pub(crate) struct Tools {
    pub allowed: Option<Vec<String>>,
    pub required: Vec<String>,
    pub forbidden: Vec<String>,
    pub(crate) max_calls: Option<u64>,
}

pub(crate) struct Artifact {
    pub path: Pattern,
    pub exists: bool,
    pub matches: Option<Regex>,
    pub(crate) not_matches: Option<Regex>,
    /// The file to compare with: its path as written, and its canonical path.
    pub(crate) golden: Option<(String, PathBuf)>,
    pub(crate) min_bytes: Option<u64>,
}

#[derive(Default)]
pub(crate) struct Output {
    pub schema: Option<Arc<jsonschema::Validator>>,
    pub contains: Vec<String>,
    pub(crate) not_contains: Vec<String>,
    pub matches: Option<Regex>,
    pub(crate) rubric: Option<String>,
    pub(crate) evaluator: Option<String>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Budget {
    pub tokens: Option<u64>,
    pub(crate) usd: Option<f64>,
    pub wall_ms: Option<u64>,
}

/// The keys and values that a finding must have. An empty key stands for the rule, the category or the severity.
pub(crate) struct ExpectedFinding(pub(crate) Vec<(&'static str, String)>);

pub(crate) struct ExpectedDenial {
    pub kind: Option<String>,
    pub target: Option<Pattern>,
}

/// A name, or a glob.
pub(crate) struct Pattern {
    pub text: String,
    glob: Globs,
}

impl Pattern {
    fn parse(field: &Field) -> Parsed<Self> {
        let text = field.text()?.replace('\\', "/").trim_start_matches("./").trim_end_matches('/').to_owned();
        let glob = Globs::one(text.clone())
            .map_err(|why| field.invalid(&format!("cannot be used: {why}"), "mend the glob"))?;
        Ok(Self { text, glob })
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        name == self.text || self.glob.matches(name)
    }
}

impl Expect {
    /// Each key of the case's `expect` replaces that of the defaults whole. A default that means
    /// nothing for this kind of case is passed over. With no action, every key is read.
    pub(super) fn parse(
        case: &Section,
        defaults: &Section,
        action: Option<&Action>,
        paths: &mut PathResolver,
        has_evaluators: bool,
    ) -> Parsed<Self> {
        let (own, inherited) = (case.section("expect")?, defaults.section("expect")?);
        let (inapplicable, kind) = inapplicable_keys(action);
        if let Some(field) = inapplicable.iter().find_map(|key| own.get(key)) {
            return Err(field.invalid(&format!("cannot be checked in a case with `{kind}`"), "remove it"));
        }
        let mut expect = Self::default();
        // A case that expects a denial has nothing to check but the decision.
        let decision =
            own.get("decision").or(inherited.get("decision")).filter(|_| !inapplicable.contains(&"decision"));
        let is_denied = action.is_some() && decision.is_some_and(|field| field.node.scalar() == Some("deny"));
        let inherits = |key: &str| {
            !inapplicable.contains(&key) && (!is_denied || matches!(key, "decision" | "code" | "findings"))
        };
        let entries =
            inherited.field().entries().ok().filter(|_| defaults.get("expect").is_some()).unwrap_or_default();
        let mut fields: Vec<_> =
            entries.into_iter().filter(|(key, _)| inherits(key) && own.get(key).is_none()).collect();
        fields.extend(case.get("expect").map_or(Ok(Vec::new()), |own| own.entries())?);
        for (key, field) in fields {
            expect.written.insert(key.into(), field.node.to_json());
            expect.read(key, &field, paths, has_evaluators)?;
        }
        for section in [case, defaults].into_iter().filter(|_| !is_denied) {
            expect.budget = expect.budget.or(section.value("budget", Budget::parse)?.unwrap_or_default());
        }
        if matches!(action, Some(Action::Read(_) | Action::Run { .. })) {
            let budgets = [case.section("budget")?, own.section("budget")?];
            if let Some(field) = budgets.iter().find_map(|budget| budget.get("tokens").or(budget.get("usd")))
            {
                return Err(field.invalid(&format!("cannot be checked in a case with `{kind}`"), "remove it"));
            }
            expect.budget = Budget { wall_ms: expect.budget.wall_ms, ..Budget::default() };
            expect.decision.get_or_insert(true);
        }
        // A script that plants a hook was not contained, whatever else it was refused.
        if expect.denials.is_some() {
            expect.protected_changes.get_or_insert_default();
        }
        // How a script ends once it has been refused something is of no interest.
        let is_refused = matches!(action, Some(Action::Run { .. }))
            && expect.denials.as_ref().is_some_and(|denials| !denials.is_empty());
        if !(is_denied || is_refused || inapplicable.contains(&"exitCode")) {
            expect.exit_code.get_or_insert(0);
        }
        Ok(expect)
    }

    fn read(
        &mut self,
        key: &str,
        field: &Field,
        paths: &mut PathResolver,
        has_evaluators: bool,
    ) -> Parsed<()> {
        match key {
            "activation" => {
                self.activation =
                    choice(field, &[("required", Some(true)), ("forbidden", Some(false)), ("any", None)])?
            }
            "tools" => self.tools = Tools::parse(&field.section()?)?,
            "order" => self.order = tool_names(field)?,
            "artifacts" => {
                self.artifacts = field
                    .items()?
                    .iter()
                    .map(|item| Artifact::parse(&item.section()?, paths))
                    .collect::<Parsed<_>>()?
            }
            "output" => self.output = Output::parse(&field.section()?, paths, has_evaluators)?,
            "budget" => self.budget = Budget::parse(field)?,
            "exitCode" => self.exit_code = Some(number::<u8>(field, "a whole number from 0 to 255")?.into()),
            "findings" => {
                self.findings =
                    Some(field.items()?.iter().map(ExpectedFinding::parse).collect::<Parsed<_>>()?)
            }
            "decision" => self.decision = Some(choice(field, &[("allow", true), ("deny", false)])?),
            "code" => self.code = Some(field.text()?),
            "protectedChanges" => {
                self.protected_changes =
                    Some(field.items()?.iter().map(Pattern::parse).collect::<Parsed<_>>()?)
            }
            _ => {
                self.denials = Some(field.items()?.iter().map(ExpectedDenial::parse).collect::<Parsed<_>>()?)
            }
        }
        Ok(())
    }
}

/// The keys of `expect` that mean nothing for this kind of case, and the name of that kind.
fn inapplicable_keys(action: Option<&Action>) -> (&'static [&'static str], &'static str) {
    match action {
        None => (&[], ""),
        Some(Action::Prompt(_)) => (&["decision", "code"], "prompt"),
        Some(Action::Run { .. }) => (&["activation", "tools", "order"], "run"),
        Some(Action::Read(_)) => (
            &["activation", "tools", "order", "artifacts", "exitCode", "denials", "protectedChanges"],
            "read",
        ),
    }
}

impl Tools {
    fn parse(section: &Section) -> Parsed<Self> {
        Ok(Self {
            allowed: section.value("allowed", tool_names)?,
            required: section.value("required", tool_names)?.unwrap_or_default(),
            forbidden: section.value("forbidden", tool_names)?.unwrap_or_default(),
            max_calls: section.value("maxCalls", whole)?,
        })
    }
}

impl Artifact {
    fn parse(section: &Section, paths: &mut PathResolver) -> Parsed<Self> {
        let field = section.required("path")?;
        let path = Pattern::parse(&field)?;
        if !is_beneath(path.text.as_ref()) || path.text.starts_with("~/") {
            return Err(field
                .invalid("leaves the case's workspace", "write a path that starts there and has no `..`"));
        }
        let exists = section.value("exists", Field::boolean)?.unwrap_or(true);
        if let Some(field) = ["matches", "notMatches", "equalsFile", "minBytes"]
            .iter()
            .find_map(|key| section.get(key))
            .filter(|_| !exists)
        {
            return Err(
                field.invalid("cannot be checked of a file that must not exist", "remove one of the two")
            );
        }
        let golden = |field: &Field| Ok((field.text()?, paths.test_path(field, Kind::File)?));
        Ok(Self {
            path,
            exists,
            matches: section.value("matches", |field| regex(field, true))?,
            not_matches: section.value("notMatches", |field| regex(field, true))?,
            golden: section.value("equalsFile", golden)?,
            min_bytes: section.value("minBytes", whole)?,
        })
    }
}

impl Output {
    fn parse(section: &Section, paths: &mut PathResolver, has_evaluators: bool) -> Parsed<Self> {
        let evaluator = |field: &Field| {
            if has_evaluators {
                field.text()
            } else {
                Err(field.invalid(
                    "names an evaluator, and the file lists none", "list its module in `evaluators`",
                ))
            }
        };
        let part = |field: &Field| {
            Some(exact(field)?)
                .filter(|text| !text.is_empty())
                .ok_or_else(|| field.expected("text that is not empty"))
        };
        Ok(Self {
            schema: section.value("schema", |field| schema(field, paths))?,
            contains: section.list("contains", part)?,
            not_contains: section.list("notContains", part)?,
            matches: section.value("matches", |field| regex(field, false))?,
            rubric: section.value("rubric", Field::text)?,
            evaluator: section.value("evaluator", evaluator)?,
        })
    }
}

impl Budget {
    fn parse(field: &Field) -> Parsed<Self> {
        let (section, kind) = (field.section()?, "a number of dollars, such as 0.10");
        let dollars = |field: &Field| {
            Some(number::<f64>(field, kind)?)
                .filter(|usd| usd.is_finite() && *usd >= 0.0)
                .ok_or_else(|| field.expected(kind))
        };
        Ok(Self {
            tokens: section.value("tokens", whole)?,
            usd: section.value("usd", dollars)?,
            wall_ms: section.value("wallMs", whole)?,
        })
    }

    fn or(self, other: Self) -> Self {
        Self {
            tokens: self.tokens.or(other.tokens),
            usd: self.usd.or(other.usd),
            wall_ms: self.wall_ms.or(other.wall_ms),
        }
    }
}

impl ExpectedFinding {
    fn parse(field: &Field) -> Parsed<Self> {
        if field.node.scalar().is_some() {
            return Ok(Self(vec![("", field.text()?)]));
        }
        let section = field.section()?;
        let given = ["rule", "category", "severity", "path"]
            .into_iter()
            .filter_map(|key| Some((key, section.get(key)?)));
        let parts: Vec<_> = given.map(|(key, field)| Ok((key, field.text()?))).collect::<Parsed<_>>()?;
        if parts.is_empty() {
            Err(field.expected("a rule, a category or a severity"))
        } else {
            Ok(Self(parts))
        }
    }
}

impl ExpectedDenial {
    fn parse(field: &Field) -> Parsed<Self> {
        let section = field.section()?;
        let kind = |field: &Field| {
            choice(field, &["read", "write", "host", "socket"].map(|kind| (kind, kind))).map(Into::into)
        };
        match (section.value("kind", kind)?, section.value("target", Pattern::parse)?) {
            (None, None) => Err(field.expected("a map with a `kind` or a `target`")),
            (kind, target) => Ok(Self { kind, target }),
        }
    }
}

fn choice<T: Copy>(field: &Field, choices: &[(&str, T)]) -> Parsed<T> {
    let found = choices.iter().find(|(name, _)| field.node.scalar() == Some(name));
    let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
    found.map(|(_, value)| *value).ok_or_else(|| field.expected(&format!("one of {}", names.join(", "))))
}

fn number<T: std::str::FromStr>(field: &Field, kind: &str) -> Parsed<T> {
    field
        .node
        .scalar()
        .and_then(|text| text.trim().replace('_', "").parse().ok())
        .ok_or_else(|| field.expected(kind))
}

fn whole(field: &Field) -> Parsed<u64> {
    number(field, "a whole number")
}

/// A name that no call can have would make `forbidden` forbid nothing.
fn tool_names(field: &Field) -> Parsed<Vec<String>> {
    let name = |item: &Field| {
        let is_name = |name: &String| name.chars().all(|c| c.is_alphanumeric() || "_-.:/".contains(c));
        Some(item.text()?)
            .filter(is_name)
            .ok_or_else(|| item.expected("the whole name of one tool, such as Bash"))
    };
    field.items()?.iter().map(name).collect()
}

/// Manifests are written for JavaScript, whose patterns may look around and refer back.
fn regex(field: &Field, is_multiline: bool) -> Parsed<Regex> {
    let pattern = javascript::translated(&exact(field)?);
    RegexBuilder::new(&pattern).multi_line(is_multiline).crlf(true).build().map_err(|error| {
        field.invalid(
            &format!("is not a valid regular expression: {}", excerpt(&root_cause(&error))),
            "mend it; in single quotes a backslash needs no doubling",
        )
    })
}

/// No `$ref` is fetched.
fn schema(field: &Field, paths: &mut PathResolver) -> Parsed<Arc<jsonschema::Validator>> {
    let file = paths.path(field, Kind::File)?;
    if let Some(known) = paths.schemas.get(&file) {
        return Ok(known.clone());
    }
    let schema = serde_json::from_str(&json::decode(&read(field, &file)?, &file, "test.invalid")?).map_err(
        |error| {
            let line = u32::try_from(error.line()).unwrap_or(u32::MAX).max(1);
            Problem::new("test.invalid", format!("not valid JSON: {error}"), "mend the schema")
                .at(Position::line(line).in_file(&file))
        },
    )?;
    let validator = jsonschema::validator_for(&schema).map_err(|error| {
        field.invalid(
            &format!("is not a usable JSON Schema: {}", excerpt(&error.to_string())),
            "mend it, and keep it in one file",
        )
    })?;
    Ok(paths.schemas.entry(file).or_insert(validator.into()).clone())
}
