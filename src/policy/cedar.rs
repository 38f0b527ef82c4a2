//! Loads Cedar policies, and remembers where each was written.

use std::path::Path;
use std::sync::LazyLock;

use cedar_policy::{
    ActionConstraint, Effect, EntityUid, Policy, PolicyId, PolicySet, Schema, ValidationMode, Validator,
};
use miette::Diagnostic;

use super::{Action, Endpoint, Origin};
use crate::base::problem::{Location, Position, Problem};
use crate::base::text;
use crate::base::words::{among, excerpt, fold};

const SCHEMA: &str = include_str!("../../policies/schema.cedarschema");
pub(super) const BUILT_IN: &str = include_str!("../../policies/builtin.cedar");
/// Cedar walks expressions recursively, so deep nesting would overflow the stack.
const MAX_DEPTH: usize = 100;

#[derive(Clone, Debug)]
pub(super) struct Written {
    /// Under an id that no other policy has.
    pub(super) policy: Policy,
    /// Its `@id`, or else its file and line.
    pub(super) name: String,
    pub(super) origin: Origin,
}

impl Written {
    /// As Cedar has understood it, on one line. Without comments, none can make code look like one.
    pub(super) fn plain(&self) -> String {
        let rebuilt = self.policy.to_json().ok().and_then(|json| Policy::from_json(None, json).ok());
        match rebuilt {
            Some(policy) => policy.to_string().lines().map(str::trim).collect::<Vec<_>>().join(" "),
            None => self.policy.to_string().escape_debug().to_string(),
        }
    }

    /// Going by its scope alone.
    pub(super) fn may_permit(&self, action: Action) -> bool {
        let is_it = |uid: &EntityUid| uid.id().unescaped() == action.name();
        self.policy.effect() == Effect::Permit
            && match self.policy.action_constraint() {
                ActionConstraint::Any => true,
                ActionConstraint::Eq(only) => is_it(&only),
                ActionConstraint::In(some) => some.iter().any(is_it),
            }
    }

    /// The ids of the entities of one type that it names.
    pub(super) fn names(&self, kind: &str) -> impl Iterator<Item = String> {
        let literals = self.policy.entity_literals().into_iter();
        literals
            .filter(move |uid| uid.type_name().basename() == kind)
            .map(|uid| uid.id().unescaped().to_owned())
    }
}

/// Built only for a layer that has Cedar files. A test validates the built-in policies.
pub(super) fn validator() -> Result<&'static Validator, Problem> {
    static VALIDATOR: LazyLock<Result<Validator, Problem>> = LazyLock::new(|| {
        let parsed = Schema::from_cedarschema_str(SCHEMA);
        let (schema, _) =
            parsed.map_err(|error| invalid(&error, SCHEMA, "policies/schema.cedarschema".as_ref()))?;
        Ok(Validator::new(schema))
    });
    VALIDATOR.as_ref().map_err(Problem::clone)
}

pub(super) fn built_in() -> Result<&'static [Written], Problem> {
    static POLICIES: LazyLock<Result<Vec<Written>, Problem>> = LazyLock::new(|| {
        let file = Path::new("policies/builtin.cedar");
        Ok(locate(&parse(BUILT_IN, file)?, BUILT_IN, file, Origin::BuiltIn))
    });
    POLICIES.as_deref().map_err(Problem::clone)
}

/// Parses the built-in policies on another thread, while this one prepares the scanner. It only saves time.
pub(crate) fn parse_ahead() {
    let _ = std::thread::Builder::new().spawn(built_in);
}

/// A layer's file, validated strictly against the schema.
pub(super) fn load(bytes: &[u8], file: &Path) -> Result<Vec<Written>, Problem> {
    let decoded = text::decode(bytes);
    let source = text::unix_lines(&decoded.text);
    let set = parse(&source, file)?;
    if set.num_of_templates() > 0 {
        let problem = Problem::new(
            "policy.invalid",
            "a template is never linked, so it would have no effect",
            "replace `?principal` and `?resource`",
        );
        return Err(problem.at(file));
    }
    match validator()?.validate(&set, ValidationMode::Strict).validation_errors().next() {
        Some(error) => Err(invalid(error, &source, file)),
        None => locate(&set, &source, file, Origin::File).into_iter().map(refuse_dead_names).collect(),
    }
}

/// A `forbid` that names what no request can name would load, and forbid nothing.
fn refuse_dead_names(written: Written) -> Result<Written, Problem> {
    let dead = |what: &dyn std::fmt::Display, remedy: &str| {
        Err(written.origin.blame(Problem::new("policy.invalid", format!("{what} can never match"), remedy)))
    };
    for uid in written.policy.entity_literals() {
        let id = uid.id().unescaped();
        let is_plain_host = || Endpoint::parse(id, Some(1)).is_ok_and(|endpoint| endpoint.host == id);
        let remedy = match uid.type_name().basename() {
            "Path" if !Path::new(id).is_absolute() => "write an absolute path, without `~`".to_owned(),
            "Path" if id.contains('*') => "name a file or a folder; all beneath a folder is `in` it".into(),
            "Skill" | "File" | "Host" | "Command" if id != fold(id) => {
                format!("write it in lower case: \"{}\"", fold(id))
            }
            "Host" if !is_plain_host() => {
                "write the bare name; test `resource.port`, or `resource.name like \"*.example.org\"`".into()
            }
            "Command" if id.contains('/') => "write the program's name without its folder".into(),
            _ => continue,
        };
        return dead(&uid, &remedy);
    }
    // Only a skill's own `path` and a variable's `name` keep their case.
    let text = written.plain();
    let folded = [
        ("path", "read_path write_path read_resource run_script"),
        ("extension", "read_resource run_script"),
        ("name", "connect"),
    ];
    let actions: Vec<_> = written.names("Action").collect();
    for (attribute, _) in folded
        .iter()
        .filter(|(_, those)| !actions.is_empty() && actions.iter().all(|action| among(action, those)))
    {
        for (start, _) in text.match_indices(&format!("resource.{attribute}")) {
            let rest = text::part(&text, start + "resource.".len() + attribute.len()..)
                .trim_start_matches([')', ' ']);
            let literal = rest
                .strip_prefix("like \"")
                .or(rest.strip_prefix("== \""))
                .and_then(|rest| rest.split('"').next());
            if let Some(literal) =
                literal.filter(|literal| literal.contains(|c: char| c.is_ascii_uppercase()))
            {
                return dead(
                    &format!("\"{}\"", excerpt(literal)),
                    &format!("write it in lower case, as `{attribute}` is"),
                );
            }
        }
    }
    Ok(written)
}

fn parse(source: &str, file: &Path) -> Result<PolicySet, Problem> {
    PolicySet::from_str_with_depth_limit(source, MAX_DEPTH).map_err(|error| invalid(&error, source, file))
}

fn locate(set: &PolicySet, source: &str, file: &Path, origin: fn(Location) -> Origin) -> Vec<Written> {
    // Cedar numbers policies in their order, and keeps the text of each.
    let policies = (0..set.num_of_policies())
        .filter_map(|index| Some((index, set.policy(&PolicyId::new(format!("policy{index}")))?)));
    let (mut offset, mut line) = (0, 1);
    let written = policies.map(|(index, policy)| {
        let (rest, own) = (source.get(offset..).unwrap_or_default(), policy.to_string());
        let start = rest.find(&own).unwrap_or(0);
        let first_line = line + text::position(rest, start).line - 1;
        (offset, line) = (offset + start + own.len(), first_line + text::position(&own, own.len()).line - 1);
        let location = Location { column: None, ..Position::line(first_line).in_file(file) };
        let short = format!("{}:{first_line}", file.file_name().unwrap_or_default().display());
        Written {
            policy: policy.new_id(PolicyId::new(format!("{}#{index}", file.display()))),
            name: policy.annotation("id").map_or(short, str::to_owned),
            origin: origin(location),
        }
    });
    written.collect()
}

fn invalid(error: &dyn Diagnostic, source: &str, file: &Path) -> Problem {
    let offset = error.labels().and_then(|mut labels| labels.next()).map_or(0, |label| label.offset());
    let otherwise = if error.to_string().contains("depth") {
        "nest less: write a long chain of `||` as `[…].contains(…)`"
    } else {
        "see the Cedar vocabulary in docs/cedar.md"
    };
    let remedy = error.help().map_or_else(|| otherwise.to_owned(), |help| help.to_string());
    Problem::new("policy.invalid", error, remedy).at(text::position(source, offset).in_file(file))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_policies_fit_the_schema_and_know_their_lines() {
        let policies = load(BUILT_IN.as_bytes(), "builtin.cedar".as_ref()).unwrap();
        assert_eq!(policies.len(), BUILT_IN.matches("@id(").count());
        for written in policies {
            let Origin::File(Location { line: Some(line), .. }) = written.origin else { panic!() };
            assert_eq!(
                BUILT_IN.lines().nth(line as usize - 1).unwrap(),
                format!("@id(\"{}\")", written.name)
            );
            assert!(written.policy.annotation("code").is_some());
        }
    }
}
