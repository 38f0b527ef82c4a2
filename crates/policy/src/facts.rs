//! Turns what is known into Cedar's entities and context, as `policies/schema.cedarschema` has them.

use std::collections::HashSet;
use std::net::IpAddr;
use std::path::Path;
use std::str::FromStr;

use cedar_policy::{Context, Entity, EntityId, EntityTypeName, EntityUid, RestrictedExpression as Value};
use skillbridge_base::files::slashed;
use skillbridge_base::problem::Problem;
use skillbridge_base::sandbox::Tier;
use skillbridge_base::words::fold;
use skillbridge_scan::Severity;
use skillbridge_skill::{File, Tool, Trust};

use super::grants::Variable;
use super::host::{Endpoint, is_private};
use super::rank::LayerRank;
use super::settings::Settings;
use super::{Action, Audience, Caller, HttpRequest, Origin, Subject, ToolUse};

/// Why facts could not be put to Cedar. Like any error in evaluation, it denies.
pub(crate) type Fault = Box<dyn std::error::Error>;
type Fact<T> = Result<T, Fault>;

/// The skill, command or worker that a question is about.
#[derive(Debug)]
pub(crate) struct Actor {
    /// If the actor could not be described to Cedar, every query is denied.
    pub(crate) entity: Result<Entity, String>,
    /// The same skill as each organisation's layer sees it, where that differs.
    pub(crate) views: Vec<(LayerRank, Entity)>,
    pub(crate) lapsed: Option<Problem>,
    /// The actor's name, if it is a worker.
    pub(crate) worker: Option<String>,
}

impl Actor {
    pub(crate) fn skill(subject: &Subject, action: Action) -> Self {
        let skill_policy = subject.skill_policy;
        let views = skill_policy.views.iter().map(|view| {
            Ok((view.rank, skill(subject, view.trust, view.audience, view.signer.as_deref(), action)?))
        });
        let (entity, views) = match views.collect::<Fact<_>>() {
            Ok(views) => {
                (skill(subject, skill_policy.trust(), Audience::Gate, skill_policy.signer(), action), views)
            }
            Err(fault) => (Err(fault), Vec::new()),
        };
        Self {
            entity: entity.map_err(|fault| fault.to_string()),
            views,
            lapsed: skill_policy.lapsed.clone(),
            worker: None,
        }
    }

    pub(crate) fn command(program: &str) -> Self {
        Self::named("Command", "program", &fold(program.rsplit('/').next().unwrap_or_default()))
    }

    pub(crate) fn worker(name: &str) -> Self {
        Self { worker: Some(name.into()), ..Self::named("Worker", "name", name) }
    }

    /// To Cedar it is a worker. Flags grant it something, so its remedies are those of a command.
    pub(crate) fn guarded(name: &str) -> Self {
        Self::named("Worker", "name", name)
    }

    fn named(kind: &str, attribute: &str, name: &str) -> Self {
        let entity = entity(kind, name, [(attribute, text(name))], HashSet::new());
        Self {
            entity: entity.map_err(|fault| fault.to_string()),
            views: Vec::new(),
            lapsed: None,
            worker: None,
        }
    }
}

/// The facts of a request that belong to no entity.
#[derive(Clone, Default)]
pub(crate) struct RequestContext<'a> {
    /// `None` for an action that starts nothing.
    pub(crate) tier: Option<Tier>,
    pub(crate) folder: &'a str,
    pub(crate) args: &'a [String],
    pub(crate) unlisted_in: Vec<&'static str>,
    pub(crate) granted: bool,
    pub(crate) above_ceiling: bool,
    pub(crate) unscanned: bool,
    pub(crate) for_script: bool,
    pub(crate) for_test: bool,
    pub(crate) by_model: bool,
    pub(crate) observing: bool,
    /// Whether a script would run in a guarded agent's sandbox, where it has no right that the agent lacks.
    pub(crate) is_in_guard: bool,
    /// What the skill's own entries say of the switch for scripts.
    pub(crate) own_switch: Option<bool>,
}

pub(crate) fn uid(kind: &str, id: &str) -> Fact<EntityUid> {
    Ok(EntityUid::from_type_name_and_id(EntityTypeName::from_str(kind)?, EntityId::new(id)))
}

pub(crate) fn caller(caller: &Caller) -> Fact<Entity> {
    let groups = caller.groups.iter().map(|group| uid("Group", group)).collect::<Fact<_>>()?;
    entity("Caller", &caller.name, [("surface", text(caller.surface)), ("name", text(&caller.name))], groups)
}

/// The entity has the id that the skill declares, so that a `forbid` still matches when another skill takes
/// the same name.
fn skill(
    subject: &Subject,
    trust: Trust,
    audience: Audience,
    signer: Option<&str>,
    action: Action,
) -> Fact<Entity> {
    let Subject { skill, inspection, skill_policy } = subject;
    let rights = &skill.header.rights;
    let categories = |severity: Severity| {
        let findings =
            subject.unwaived(audience).filter(|finding| subject.weight_of(finding, action) == severity);
        (severity.name(), texts(findings.map(|finding| &finding.category)))
    };
    let tools = |tools: Option<&std::collections::BTreeSet<Tool>>| {
        texts(tools.into_iter().flatten().map(|tool| tool.name()))
    };
    let declared = record([
        ("allowedTools", tools(rights.allowed_tools.as_ref().map(|declared| &declared.value))),
        ("deniedTools", tools(rights.denied_tools.as_ref().map(|declared| &declared.value))),
        ("execute", Value::new_bool(rights.execute.as_ref().is_none_or(|declared| declared.value))),
        ("modelInvocation", Value::new_bool(rights.not_for_models.is_none())),
    ])?;
    let used = &inspection.capabilities;
    let capabilities = record([
        ("hosts", texts(&used.hosts)),
        ("env", texts(&used.env)),
        ("programs", texts(&used.programs)),
        ("paths", texts(&used.paths)),
    ])?;
    let id = fold(&skill.ids.declared);
    let attributes = [
        ("id", text(&id)),
        ("name", text(fold(&skill.header.manifest.name))),
        ("path", text(slashed(&skill.folder.canonical))),
        ("source", text(skill_policy.provenance.source.as_deref().unwrap_or_default())),
        ("digest", text(skill_policy.digest_for_cedar.unwrap_or(inspection.snapshot.digest).to_string())),
        ("signer", text(signer.unwrap_or_default())),
        ("lacksSignature", Value::new_bool(skill_policy.lacks_signature.is_some())),
        ("revoked", Value::new_bool(skill_policy.revocation.is_some())),
        ("pinned", Value::new_bool(skill_policy.pinned)),
        ("drifted", Value::new_bool(skill_policy.provenance.drift.is_some())),
        ("trust", text(trust.name())),
        ("trustLevel", Value::new_long(trust as i64)),
        ("complete", Value::new_bool(inspection.is_complete())),
        ("findings", record(Severity::ALL.map(categories))?),
        ("capabilities", capabilities),
        ("declared", declared),
    ];
    entity("Skill", &id, attributes, HashSet::new())
}

pub(crate) fn file(file: &File, skill: &Entity, is_left_unsigned: bool) -> Fact<Entity> {
    let path = file.path.folded();
    let attributes = [
        ("skill", Value::new_entity_uid(skill.uid())),
        ("path", text(&path)),
        ("extension", text(file.path.extension())),
        ("extensions", texts(file.path.extensions())),
        ("size", Value::new_long(file.size.try_into()?)),
        ("binary", Value::new_bool(file.binary)),
        ("sensitive", Value::new_bool(file.sensitive)),
        ("leftUnsigned", Value::new_bool(is_left_unsigned)),
    ];
    entity(
        "File",
        &format!("{}/{path}", skill.uid().id().unescaped()),
        attributes,
        HashSet::from([skill.uid()]),
    )
}

/// What is known of a path beyond its name.
#[derive(Clone, Copy, Default)]
pub(crate) struct PathFacts {
    pub(crate) protected: bool,
    pub(crate) guarded: bool,
    pub(crate) sensitive: bool,
}

/// `also_in` are other spellings of the path, or of folders above it.
pub(crate) fn path<'a>(
    canonical: &'a Path,
    also_in: impl Iterator<Item = &'a Path>,
    facts: PathFacts,
) -> Fact<Entity> {
    let id = slashed(canonical);
    let above = canonical.ancestors().chain(also_in).map(slashed).filter(|above| *above != id);
    let attributes = [
        ("path", text(fold(&id))),
        ("sensitive", Value::new_bool(facts.sensitive)),
        ("protected", Value::new_bool(facts.protected)),
        ("guarded", Value::new_bool(facts.guarded)),
    ];
    entity("Path", &id, attributes, above.map(|above| uid("Path", &above)).collect::<Fact<_>>()?)
}

pub(crate) fn host(endpoint: &Endpoint, address: Option<IpAddr>, named: bool) -> Fact<Entity> {
    let attributes = [
        ("name", text(&endpoint.host)),
        ("port", Value::new_long(endpoint.port.into())),
        ("address", text(address.map(|address| address.to_string()).unwrap_or_default())),
        ("private", Value::new_bool(address.is_some_and(is_private))),
        ("named", Value::new_bool(named)),
    ];
    entity("Host", &endpoint.host, attributes, HashSet::new())
}

pub(crate) fn port(number: u16) -> Fact<Entity> {
    entity("Port", &number.to_string(), [("number", Value::new_long(number.into()))], HashSet::new())
}

pub(crate) fn request(request: &HttpRequest, is_ambiguous: bool) -> Fact<Entity> {
    let HttpRequest { endpoint, method, path, .. } = request;
    let attributes = [
        ("method", text(method)),
        ("host", text(&endpoint.host)),
        ("port", Value::new_long(endpoint.port.into())),
        ("path", text(path)),
        ("ambiguous", Value::new_bool(is_ambiguous)),
    ];
    entity(
        "Request",
        &request.to_string(),
        attributes,
        endpoint.names().map(|name| uid("Host", name)).collect::<Fact<_>>()?,
    )
}

pub(crate) fn variable(Variable { name, is_secret, binding }: &Variable) -> Fact<Entity> {
    let attributes = [
        ("name", text(name)),
        ("secret", Value::new_bool(*is_secret)),
        ("bound", Value::new_bool(binding.is_some())),
        ("hosts", texts(binding.iter().flat_map(|binding| &binding.hosts).map(ToString::to_string))),
    ];
    entity("Variable", name, attributes, HashSet::new())
}

pub(crate) fn tool(ToolUse { kind, title, .. }: &ToolUse) -> Fact<Entity> {
    entity("Tool", kind, [("name", text(kind)), ("title", text(title))], HashSet::new())
}

pub(crate) fn context(settings: &Settings, request_context: &RequestContext) -> Fact<Context> {
    // `--observe` is meant for skills that are not yet trusted, so only the organisation's switch and minimum
    // trust apply.
    let (has_scripts, floor) = if request_context.observing {
        (settings.organisations_switch.is_none(), settings.organisations_floor)
    } else if request_context.is_in_guard {
        // The skill's text could have the agent type the same, so only what a layer sets keeps a script away.
        let is_set = !matches!(settings.minimum_trust.origin, Origin::BuiltIn(_));
        let floor = if is_set { settings.minimum_trust.value } else { Trust::Community };
        (settings.has_scripts_with(request_context.own_switch), floor)
    } else {
        (settings.has_scripts_with(request_context.own_switch), settings.minimum_trust.value)
    };
    let settings = record([
        ("scriptsEnabled", Value::new_bool(has_scripts)),
        ("commandsEnabled", Value::new_bool(settings.organisations_switch.is_none())),
        ("minimumTrustForScripts", Value::new_long(floor as i64)),
        ("maxFileBytes", Value::new_long(settings.max_file_bytes.value.try_into()?)),
        ("allowBinary", Value::new_bool(settings.allow_binary.value)),
        ("deniedExtensions", texts(settings.denied_extensions.iter().flat_map(|list| &list.value))),
        ("networkEnabled", Value::new_bool(settings.network_enabled.value)),
        ("requiredTier", text(settings.required_tier.value.name())),
        ("requiredGuarantees", texts(settings.required_tier.value.required_guarantees())),
    ])?;
    Ok(Context::from_pairs(owned([
        ("tier", text(request_context.tier.map_or("", Tier::name))),
        ("guarantees", texts(request_context.tier.into_iter().flat_map(Tier::guarantees))),
        ("folder", text(request_context.folder)),
        ("args", texts(request_context.args)),
        ("argsText", text(request_context.args.join(" "))),
        ("settings", settings),
        ("unlistedIn", texts(&request_context.unlisted_in)),
        ("granted", Value::new_bool(request_context.granted)),
        ("aboveCeiling", Value::new_bool(request_context.above_ceiling)),
        ("unscanned", Value::new_bool(request_context.unscanned)),
        ("forScript", Value::new_bool(request_context.for_script)),
        ("forTest", Value::new_bool(request_context.for_test)),
        ("byModel", Value::new_bool(request_context.by_model)),
        ("observing", Value::new_bool(request_context.observing)),
    ]))?)
}

fn entity<const N: usize>(
    kind: &str,
    id: &str,
    attributes: [(&str, Value); N],
    parents: HashSet<EntityUid>,
) -> Fact<Entity> {
    Ok(Entity::new(uid(kind, id)?, owned(attributes).collect(), parents)?)
}

fn record<const N: usize>(fields: [(&str, Value); N]) -> Fact<Value> {
    Ok(Value::new_record(owned(fields))?)
}

fn owned<const N: usize>(fields: [(&str, Value); N]) -> impl Iterator<Item = (String, Value)> {
    fields.into_iter().map(|(name, value)| (name.to_owned(), value))
}

fn text(text: impl AsRef<str>) -> Value {
    Value::new_string(text.as_ref().to_owned())
}

fn texts(items: impl IntoIterator<Item = impl AsRef<str>>) -> Value {
    Value::new_set(items.into_iter().map(text))
}
