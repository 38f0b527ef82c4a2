//! The tools that a skill declares in `manifest.json`.

use std::collections::BTreeSet;

use serde_json::Value;
use skillbridge_base::json::repaired;
use skillbridge_base::problem::Problem;
use skillbridge_base::text;
use skillbridge_base::words::excerpt;

use super::{SkillPath, Snapshot};

pub const MANIFEST: &str = "manifest.json";
const MAX_BYTES: u64 = 1 << 20;
const MAX_TOOLS: usize = 256;
/// The limit for all schemas together, with each `$ref` expanded.
const MAX_SCHEMA_PARTS: usize = 100_000;
const PARTS_PER_PATTERN: usize = 500;
const MAX_PATTERN_BYTES: usize = 2 << 20;
const MAX_SCHEMA_DEPTH: usize = 40;
/// The extensions of a tool's script, in the order in which they are tried.
const EXTENSIONS: [&str; 7] = ["js", "mjs", "cjs", "py", "sh", "ts", "wasm"];
const TYPES: [&str; 7] = ["string", "number", "integer", "boolean", "object", "array", "null"];

/// A tool of a skill's `manifest.json`.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct DeclaredTool {
    /// The name. It has only ASCII letters, digits, `_`, `-` and `.`, so it cannot be a path.
    pub name: String,
    /// What the tool is for.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub parameters: Value,
}

fn invalid(why: impl std::fmt::Display) -> Problem {
    let remedy = "make it an array of {name, description, parameters: {type: \"object\", properties}}";
    Problem::new("manifest.invalid", format!("{MANIFEST} {why}"), remedy)
}

/// Reads `manifest.json`. If it holds an object, it is some other program's manifest and declares no tools.
#[expect(
    clippy::disallowed_methods,
    reason = "no permit: a part of loading, from which the gate learns what to ask"
)]
pub fn declared_tools(snapshot: &Snapshot) -> Result<Vec<DeclaredTool>, Problem> {
    let Some(path) = snapshot.paths().find(|path| path.as_str() == MANIFEST) else { return Ok(Vec::new()) };
    let file = Some(snapshot.resolve(path)?).filter(|file| file.size <= MAX_BYTES);
    let bytes = snapshot.reader()?.read(&file.ok_or_else(|| invalid("is larger than 1 MiB"))?)?;
    let text = text::decode(&bytes).text;
    if text.trim_start().starts_with('{') {
        let parsed = jsonc_parser::parse_to_value(&text, &Default::default());
        return parsed.map(|_| Vec::new()).map_err(|error| invalid(format!("cannot be read: {error}")));
    }
    let items: Vec<Value> = serde_json::from_slice(&repaired(text.as_bytes()))
        .map_err(|error| invalid(format!("cannot be read: {error}")))?;
    if items.len() > MAX_TOOLS {
        return Err(invalid(format!("declares more than {MAX_TOOLS} tools")));
    }
    let (mut names, mut left) = (BTreeSet::new(), MAX_SCHEMA_PARTS);
    let tool = |(item, number): (&Value, usize)| {
        let tool = DeclaredTool::read(item)
            .map_err(|why| invalid(format!("is wrong in its tool {number}: {why}")))?;
        if !is_bounded(&tool.parameters, &tool.parameters, 0, &mut left) {
            let remedy = "use fewer parts and patterns, `unevaluated…` only at the top, and no `$ref` that loops or leads out";
            return Err(invalid(format!("has a schema for `{}` that is too costly to check", tool.name))
                .with_remedy(remedy));
        }
        if names.insert(tool.name.clone()) {
            Ok(tool)
        } else {
            Err(invalid(format!("declares `{}` twice", tool.name)))
        }
    };
    items.iter().zip(1..).map(tool).collect()
}

/// Whether a schema is cheap enough to use. Schemas are compiled and checked outside the sandbox.
fn is_bounded(part: &Value, whole: &Value, depth: usize, left: &mut usize) -> bool {
    let patterns = part.get("patternProperties").and_then(Value::as_object).map_or(0, |all| all.len())
        + usize::from(part.get("pattern").is_some_and(Value::is_string));
    *left = left.saturating_sub(1 + patterns * PARTS_PER_PATTERN);
    let has_room = *left > 0 && depth < MAX_SCHEMA_DEPTH;
    let is_draft_4 =
        whole.get("$schema").and_then(Value::as_str).is_some_and(|draft| draft.contains("draft-04"));
    let mut fits = |inner: &Value| is_bounded(inner, whole, depth + 1, left);
    has_room
        && match part {
            Value::Array(items) => items.iter().all(fits),
            Value::Object(members) => members.iter().all(|(key, value)| match (&**key, value.as_str()) {
                // The validator could resolve a percent-escaped reference to another target than we do.
                ("$ref", Some(to)) => to
                    .strip_prefix('#')
                    .filter(|to| !to.contains('%'))
                    .and_then(|to| whole.pointer(to))
                    .is_some_and(&mut fits),
                ("$dynamicRef" | "$recursiveRef", Some(_)) => false,
                // These keys change what a `$ref` resolves to.
                ("$id" | "$schema", Some(_)) => depth == 0,
                ("id", Some(_)) if is_draft_4 => depth == 0,
                // Each level of nesting of these keys doubles the work.
                ("unevaluatedProperties" | "unevaluatedItems", _) => depth == 0 && fits(value),
                _ => fits(value),
            }),
            _ => true,
        }
}

impl DeclaredTool {
    fn read(item: &Value) -> Result<Self, String> {
        let text = |key: &str| {
            let text = item.get(key).and_then(Value::as_str).filter(|text| !text.trim().is_empty());
            text.map(str::to_owned).ok_or(format!("`{key}` must be a string that is not empty"))
        };
        let (name, description) = (text("name")?, text("description")?);
        if name.len() > 64
            || name.starts_with('.')
            || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
        {
            return Err(format!(
                "the name `{}` must be up to 64 letters, digits, `_`, `-` and `.`",
                excerpt(&name)
            ));
        }
        let parameters = item.get("parameters").cloned().unwrap_or_default();
        if parameters.get("type").is_none_or(|kind| kind != "object")
            || !parameters.get("properties").is_some_and(Value::is_object)
        {
            return Err("`parameters` must have the `type` \"object\", and `properties`".into());
        }
        Ok(Self { name, description, parameters })
    }

    #[doc(hidden)]
    pub fn script(&self, snapshot: &Snapshot) -> String {
        let paths = EXTENSIONS.map(|extension| format!("scripts/{}.{extension}", self.name));
        let is_there =
            |path: &&String| SkillPath::parse(path).and_then(|path| snapshot.resolve(&path)).is_ok();
        paths.iter().find(is_there).or(paths.first()).cloned().unwrap_or_default()
    }

    /// Undeclared keys are refused unless the schema says otherwise, and a type that JSON Schema lacks admits anything.
    /// No `$ref` is fetched.
    #[doc(hidden)]
    pub fn validator(&self) -> Result<jsonschema::Validator, Problem> {
        let mut schema = self.parameters.clone();
        let properties = schema
            .get_mut("properties")
            .and_then(Value::as_object_mut)
            .into_iter()
            .flat_map(|all| all.values_mut());
        for property in properties.filter_map(Value::as_object_mut) {
            property.retain(|key, value| {
                key != "type" || value.as_str().is_none_or(|kind| TYPES.contains(&kind))
            });
        }
        if let Some(members) =
            schema.as_object_mut().filter(|members| !members.contains_key("unevaluatedProperties"))
        {
            members.entry("additionalProperties").or_insert(false.into());
        }
        let fault = |error: jsonschema::ValidationError| {
            invalid(format!("has no valid schema for `{}`: {}", self.name, excerpt(&error.to_string())))
        };
        // The `regex` engine does not backtrack, so a pattern cannot take exponential time.
        jsonschema::options()
            .with_pattern_options(jsonschema::PatternOptions::regex().size_limit(MAX_PATTERN_BYTES))
            .build(&schema)
            .map_err(fault)
    }

    /// Validates arguments, and reports every fault. A null counts as an omitted argument.
    #[doc(hidden)]
    pub fn check(&self, arguments: &str) -> Result<(), Problem> {
        let refused = |why: String| {
            let message = format!("the arguments of `{}` are not valid: {why}", self.name);
            Problem::new(
                "tool.invalid_arguments",
                message,
                "give a JSON object, as the tool's `parameters` say",
            )
        };
        let mut given: Value = serde_json::from_str(arguments)
            .map_err(|error| refused(format!("they are not JSON: {error}")))?;
        if let Value::Object(members) = &mut given {
            members.retain(|_, value| !value.is_null());
        }
        let validator = self.validator()?;
        let describe = |error: jsonschema::ValidationError| match error
            .instance_path()
            .to_string()
            .trim_start_matches('/')
        {
            "" => excerpt(&error.to_string()),
            key => excerpt(&format!("{key}: {error}")),
        };
        let faults: Vec<_> = validator.iter_errors(&given).take(50).map(describe).collect();
        if faults.is_empty() { Ok(()) } else { Err(refused(faults.join("; "))) }
    }
}
