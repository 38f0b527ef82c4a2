//! Loads Cedar policies, and remembers where each was written.

use std::path::Path;
use std::sync::LazyLock;

use cedar_policy::{
    ActionConstraint, Effect, EntityUid, Policy, PolicyId, PolicySet, Schema, ValidationMode, Validator,
};
use miette::Diagnostic;
use skillbridge_base::problem::{Location, Position, Problem};
use skillbridge_base::text;
use skillbridge_base::words::{excerpt, fold};

use super::{Action, Endpoint, Origin};

const SCHEMA: &str = skillbridge_policies::CEDAR_SCHEMA;
pub(crate) const BUILT_IN: &str = skillbridge_policies::BUILT_IN_CEDAR;
/// Cedar walks expressions recursively, so deep nesting would overflow the stack.
const MAX_DEPTH: usize = 100;

#[derive(Clone, Debug)]
pub struct CedarPolicy {
    /// The policy, under an id that no other policy has.
    pub policy: Policy,
    /// Its `@id`, or else its file and line.
    pub name: String,
    pub origin: Origin,
}

impl CedarPolicy {
    /// The policy as Cedar parsed it, on one line. Comments are left out, so that none can disguise code.
    pub fn plain(&self) -> String {
        let rebuilt = self.policy.to_json().ok().and_then(|json| Policy::from_json(None, json).ok());
        match rebuilt {
            Some(policy) => policy.to_string().lines().map(str::trim).collect::<Vec<_>>().join(" "),
            None => self.policy.to_string().escape_debug().to_string(),
        }
    }

    /// Whether this is a `permit` whose scope covers the action. Its conditions are not looked at.
    pub(crate) fn may_permit(&self, action: Action) -> bool {
        let is_it = |uid: &EntityUid| uid.id().unescaped() == action.name();
        self.policy.effect() == Effect::Permit
            && match self.policy.action_constraint() {
                ActionConstraint::Any => true,
                ActionConstraint::Eq(only) => is_it(&only),
                ActionConstraint::In(some) => some.iter().any(is_it),
            }
    }

    /// The ids of the entities of one type that it names.
    pub fn names(&self, kind: &str) -> impl Iterator<Item = String> {
        let literals = self.policy.entity_literals().into_iter();
        literals
            .filter(move |uid| uid.type_name().basename() == kind)
            .map(|uid| uid.id().unescaped().to_owned())
    }
}

/// Built only for a layer that has Cedar files. A test validates the built-in policies.
pub(crate) fn validator() -> Result<&'static Validator, Problem> {
    static VALIDATOR: LazyLock<Result<Validator, Problem>> = LazyLock::new(|| {
        let parsed = Schema::from_cedarschema_str(SCHEMA);
        let (schema, _) =
            parsed.map_err(|error| invalid(&error, SCHEMA, "policies/schema.cedarschema".as_ref()))?;
        Ok(Validator::new(schema))
    });
    VALIDATOR.as_ref().map_err(Problem::clone)
}

pub fn built_in() -> Result<&'static [CedarPolicy], Problem> {
    static POLICIES: LazyLock<Result<Vec<CedarPolicy>, Problem>> = LazyLock::new(|| {
        let file = Path::new("policies/builtin.cedar");
        Ok(locate(&parse(BUILT_IN, file)?, BUILT_IN, file, Origin::BuiltIn))
    });
    POLICIES.as_deref().map_err(Problem::clone)
}

/// Parses the built-in policies on another thread, while this one prepares the scanner. It only saves time.
pub fn parse_ahead() {
    let _ = std::thread::Builder::new().spawn(built_in);
}

/// A layer's file, validated strictly against the schema.
pub(crate) fn load(bytes: &[u8], file: &Path) -> Result<Vec<CedarPolicy>, Problem> {
    let without_comments = |text: &str| Some(parse(text, file).ok()?.to_json().ok()?.to_string());
    let source = text::decode_strictly(bytes, without_comments)
        .map_err(|error| error.problem("policy.invalid", file))?;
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

/// Refuses a policy that names an entity which no request can have. Such a `forbid` would load and forbid
/// nothing.
fn refuse_dead_names(written: CedarPolicy) -> Result<CedarPolicy, Problem> {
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
            "Request" => "test `resource.method`, `resource.host` and `resource.path`".into(),
            "Command" if id.contains('/') => "write the program's name without its folder".into(),
            _ => continue,
        };
        return dead(&uid, &remedy);
    }
    if let cedar_policy::ResourceConstraint::Eq(host) = written.policy.resource_constraint()
        && written.names("Action").any(|action| action == Action::HttpRequest.name())
    {
        return dead(&format!("`resource == {host}`"), "a request is `in` its host; write `resource in`");
    }
    // Only a skill's own `path` and a variable's `name` keep their case.
    let text = written.plain();
    let folded: [(&str, &[&str]); 4] = [
        ("host", &["http_request"]),
        ("path", &["read_path", "write_path", "read_resource", "run_script"]),
        ("extension", &["read_resource", "run_script"]),
        ("name", &["connect"]),
    ];
    let actions: Vec<_> = written.names("Action").collect();
    for (attribute, _) in folded.iter().filter(|(_, those)| {
        !actions.is_empty() && actions.iter().all(|action| those.contains(&action.as_str()))
    }) {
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
    for rest in text.split(".signer").skip(1) {
        let rest = rest.trim_start_matches([')', ' ']);
        let literal = ["== \"", "like \""].iter().find_map(|test| rest.strip_prefix(test)?.split('"').next());
        if let Some(literal) = literal.filter(|literal| *literal != fold(literal)) {
            return dead(&format!("\"{}\"", excerpt(literal)), "write it in lower case, as `signer` is");
        }
    }
    for rest in text.split("resource.method").skip(1) {
        let literal =
            rest.trim_start_matches([')', ' ']).strip_prefix("== \"").and_then(|rest| rest.split('"').next());
        if let Some(literal) = literal.filter(|literal| literal.contains(char::is_lowercase)) {
            return dead(&format!("\"{}\"", excerpt(literal)), "write it in upper case, as `method` is");
        }
    }
    Ok(written)
}

fn parse(source: &str, file: &Path) -> Result<PolicySet, Problem> {
    PolicySet::from_str_with_depth_limit(source, MAX_DEPTH).map_err(|error| invalid(&error, source, file))
}

fn locate(set: &PolicySet, source: &str, file: &Path, origin: fn(Location) -> Origin) -> Vec<CedarPolicy> {
    // Cedar numbers policies in their order, and keeps the text of each.
    let policies = (0..set.num_of_policies())
        .filter_map(|index| Some((index, set.policy(&PolicyId::new(format!("policy{index}")))?)));
    let (mut offset, mut line) = (0, 1);
    let written = policies.map(|(index, policy)| {
        let (rest, own) = (source.get(offset..).unwrap_or_default(), policy.to_string());
        let start = rest.find(&own).unwrap_or(0);
        let first_line = line + text::position(rest, start).line - 1;
        (offset, line) = (offset + start + own.len(), first_line + text::position(&own, own.len()).line - 1);
        let location = Position::line(first_line).line_in(file);
        let short = format!("{}:{first_line}", file.file_name().unwrap_or_default().display());
        CedarPolicy {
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
        "see the Cedar vocabulary in docs/reference/cedar.md"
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
