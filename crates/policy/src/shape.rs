//! The keys of `policy.yaml` and their types. The parser and the JSON Schema both come from here.

use serde_json::{Map, Value, json};

pub(crate) const FORMAT_VERSION: u64 = 1;
/// Within Cedar's `Long`, with room to turn megabytes into bytes.
pub(crate) const MAX_COUNT: u64 = 1 << 40;

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Version,
    Switch,
    Count,
    Port,
    Text,
    /// Text that matches a regular expression.
    Form(&'static str),
    Choice(&'static [&'static str]),
    List(&'static Shape),
    Section(&'static [Key]),
    /// A map with keys of the user's choosing.
    Named(&'static Shape),
    /// A word, or a map with these keys.
    WordOr(&'static Shape, &'static [Key]),
}

#[derive(Debug)]
pub struct Key {
    pub name: &'static str,
    pub shape: Shape,
    pub(crate) is_required: bool,
    /// Of the keys of a section that have this, exactly one must be given.
    is_alternative: bool,
    about: &'static str,
}

pub const fn key(name: &'static str, shape: Shape, about: &'static str) -> Key {
    Key { name, shape, is_required: false, is_alternative: false, about }
}

pub const fn required(name: &'static str, shape: Shape, about: &'static str) -> Key {
    Key { is_required: true, ..key(name, shape, about) }
}

const fn alternative(name: &'static str, shape: Shape, about: &'static str) -> Key {
    Key { is_alternative: true, ..key(name, shape, about) }
}

use Shape::{Choice, Count, Form, List, Named, Port, Section, Switch, Text, Version, WordOr};

pub const TEXTS: Shape = List(&Text);
pub const TIER: Shape = Choice(&["landlock", "namespaces"]);
const TRUST: Shape = Choice(&["untrusted", "community", "local", "trusted"]);
const VARIABLE: Shape = Form("^[A-Za-z0-9_]+$");
const VARIABLES: Shape = List(&VARIABLE);

const HOST: &[Key] = &[
    required("host", Text, "The host, with or without a port"),
    key(
        "methods",
        List(&Form("^[A-Za-z-]+$")),
        "The HTTP methods that may be sent to it. Without this key, any",
    ),
    key("paths", List(&Form("^/")), "Globs of the paths that may be asked for. Without this key, any"),
];
const HOSTS: Shape = List(&WordOr(&Text, HOST));

const BOUND_SECRET: &[Key] = &[
    required("name", VARIABLE, "The variable. The program gets a placeholder in it"),
    required("hosts", TEXTS, "The hosts to which its value is sent. This does not grant them"),
    key(
        "headers",
        TEXTS,
        "Further headers in which the value is sent, beside the usual ones for credentials",
    ),
    key("query", TEXTS, "The query parameters in which the value is sent"),
];
const SECRETS: Shape = List(&WordOr(&VARIABLE, BOUND_SECRET));

const PATH: Key = key("path", Text, "An anchor: the skill's folder must match this glob");
const SOURCE: Key = key(
    "source",
    Text,
    "An anchor: the source that skillbridge installed the skill from must match this glob",
);
const DIGEST: Key = key(
    "digest",
    Form("^sha256:[0-9a-fA-F]{64}$"),
    "An anchor: the skill's files must have exactly this digest",
);

const SIGNED_BY: Key =
    key("signer", Text, "An anchor: the skill must be signed by the signer with this name");

const SIGNER: &[Key] = &[
    alternative(
        "certificate",
        Text,
        "A PEM file with the root certificates to which a signature's chain must lead",
    ),
    alternative("publicKey", Text, "A PEM file with the public key that must have made a signature"),
];

const REVOCATION: &[Key] = &[
    alternative(
        "digest",
        Form("^sha256:[0-9a-fA-F]{64}$"),
        "Revokes the skill or plugin with exactly these files",
    ),
    alternative(
        "source",
        Form(r"^(\*|[A-Za-z-]+:[^/]|(folder|archive):/)"),
        "Revokes all that comes from the sources that match this glob",
    ),
    alternative("signer", Text, "Revokes all that the signer with this name has signed"),
    required("reason", Text, "What the user is told"),
];

const SCRIPTS: &[Key] = &[
    key("enabled", Switch, "Whether scripts run"),
    key(
        "timeoutMs",
        Count,
        "How many milliseconds a script may run. A caller can shorten it, never raise it",
    ),
    key(
        "allow",
        TEXTS,
        "The exact paths of the scripts that may run, which may lie outside scripts/. Without this key, every file in scripts/ may run",
    ),
    key(
        "maxOutputBytes",
        Count,
        "How many bytes are kept of stdout, and of stderr. The default does not cut output that is streamed",
    ),
    key("memoryMb", Count, "How many MiB of memory all the processes of a run may use together"),
    key("maxFileMb", Count, "The size in MiB to which a script may grow a file"),
    key("maxDiskMb", Count, "How many MiB a run may add to all files together"),
    key("maxProcesses", Count, "How many processes a run may have at one time"),
];

const WORKSPACE: &[Key] = &[
    key(
        "protect",
        TEXTS,
        "Further names that no run may create or change, such as `deploy.sh` or `ci/*.yml`",
    ),
    key("hide", TEXTS, "Further names that no run may read or change, even if they are committed"),
    key("undoMb", Count, "How many MiB of old bytes are saved for one run, so that `undo` can put them back"),
];

const TRUSTS: &[Key] = &[
    key("default", TRUST, "The trust of a skill for which no entry sets one"),
    key("minimumTrustForScripts", TRUST, "The trust that a skill needs before its scripts may run"),
    key("requireSignature", Switch, "Whether only skills that one of the `signers` has signed are admitted"),
];

const RESOURCES: &[Key] = &[
    key("maxFileBytes", Count, "The largest file that is served"),
    key("allow", TEXTS, "Globs of the files that may be served. Without it, any"),
    key("allowBinary", Switch, "Whether binary files are served"),
    key("allowedExtensions", TEXTS, "The extensions that may be served. Without it, any"),
    key("deniedExtensions", TEXTS, "The extensions that are never served"),
];

const ENTRY: &[Key] = &[
    PATH,
    SOURCE,
    DIGEST,
    SIGNED_BY,
    key("trust", TRUST, "The skill's trust"),
    key("read", TEXTS, "Paths that its scripts may read"),
    key("write", TEXTS, "Paths that its scripts may read and write"),
    key("hosts", HOSTS, "Hosts that its scripts may reach, such as api.example.com:443"),
    key("listen", List(&Port), "Ports of this machine's loopback on which its scripts may serve"),
    key("scripts", TEXTS, "The exact paths of further files that may run, outside scripts/"),
    key("enableScripts", Switch, "Whether its scripts run where no layer sets `scripts.enabled`"),
    key("env", VARIABLES, "Environment variables that its scripts are given"),
    key(
        "secrets",
        SECRETS,
        "Secret variables. Its scripts get a placeholder for one that has `hosts`, and otherwise the value, which is redacted from output",
    ),
];

const WORKER: &[Key] = &[
    key("workspaces", TEXTS, "The folders beneath which its tasks may run"),
    key("read", TEXTS, "Paths that it may read"),
    key("write", TEXTS, "Paths that it may read and write"),
    key("hosts", HOSTS, "Hosts that it may reach, such as its model's"),
    key("env", VARIABLES, "Environment variables that it is given"),
    key("secrets", SECRETS, "Secret variables, such as its model's key, as for a skill"),
    key("config", List(&Form("^~/.+$")), "Files and folders of your home, of which its own home gets a copy"),
    key(
        "tools",
        List(&Choice(super::workers::TOOL_KINDS)),
        "The kinds of tool that it is allowed when it asks. Without it, any",
    ),
    key("bypass", Switch, "Whether a task may start it in a mode in which it does not ask"),
    key("skills", Switch, "Whether a task is given skillbridge's skills over MCP"),
];

const GUARD: &[Key] = &[
    key("read", TEXTS, "Paths that it may read"),
    key("write", TEXTS, "Paths that it may read and write"),
    key("hosts", HOSTS, "Hosts that it may reach, beside those of its profile"),
    key("env", VARIABLES, "Environment variables that it is given"),
    key("secrets", SECRETS, "Secret variables, as for a skill"),
    key(
        "config",
        List(&Form("^~/.+$")),
        "Further files and folders of your home, of which its own home gets a copy",
    ),
    key("unprotect", TEXTS, "Protected files that it may change while they lie in its workspace"),
];

const CEILING: &[Key] = &[
    key("trust", TRUST, "The highest trust that lower layers may give"),
    key("read", TEXTS, "The folders within which lower layers may grant reading"),
    key("write", TEXTS, "The folders within which lower layers may grant writing"),
    key("hosts", HOSTS, "The hosts that lower layers may grant"),
    key("env", VARIABLES, "The environment variables that lower layers may pass on"),
    key("secrets", VARIABLES, "The environment variables that lower layers may pass on as secrets"),
    key("listen", List(&Port), "The ports on which lower layers may let a run serve"),
    key("scripts", Switch, "Whether the `scripts` of lower layers' entries count"),
    key("waivers", Switch, "Whether the waivers of lower layers count"),
    key(
        "signers",
        Switch,
        "`false` cancels the signers of lower layers. With `true` they also count for this layer",
    ),
];

const WAIVER: &[Key] = &[
    required("skill", Text, "The skill's id or name, or a glob"),
    PATH,
    SOURCE,
    DIGEST,
    SIGNED_BY,
    required("rule", Text, "A scanner rule, or the code of one of lint's other issues"),
    key("fingerprint", Text, "Limits the waiver to the one finding with this fingerprint"),
    required("reason", Text, "Why the finding is harmless"),
    key("expires", Form(r"^\d{4}-\d{2}-\d{2}$"), "The last day on which it holds, in UTC"),
];

const CALLER: &[Key] = &[
    required("tokenSha256", Form("^(sha256:)?[0-9a-fA-F]{64}$"), "The SHA-256 of the caller's bearer token"),
    key("groups", TEXTS, "The Cedar groups that it is in"),
];

const AUDIT: &[Key] = &[
    key("enabled", Switch, "Whether a log is kept in the state folder where no layer names one"),
    key(
        "path",
        Text,
        "The audit log. Each layer's log gets every record. `{user}` and `{host}` stand for those names",
    ),
    key("prompts", Switch, "Whether what a caller says, such as a script's arguments, is recorded"),
    key("maxFileBytes", Count, "The size at which this layer's log moves on to a new file"),
];

const KEYS: &[Key] = &[
    key("read", TEXTS, "Paths of the case's workspace that scripts may read"),
    key("write", TEXTS, "Paths of the case's workspace that scripts may read and write"),
    key("version", Version, "The format's version"),
    key(
        "requires",
        Form(r"^(>= *)?v?\d+(\.\d+){0,2}$"),
        "The oldest skillbridge that may read this policy, such as `\">=0.1.0\"`",
    ),
    key("scripts", Section(SCRIPTS), "Whether scripts run, and the limits of a run"),
    key(
        "sandbox",
        Section(&[key("require", TIER, "The weakest native tier that is accepted")]),
        "What the sandbox must guarantee",
    ),
    key("workspace", Section(WORKSPACE), "What holds within the folders that are granted"),
    key("trust", Section(TRUSTS), "How far skills are trusted"),
    key(
        "signers",
        Named(&Section(SIGNER)),
        "Those whose signatures count, each with a `certificate` or a `publicKey`",
    ),
    key(
        "revoked",
        List(&Section(REVOCATION)),
        "Skills that are withdrawn. No waiver and no other layer lifts this",
    ),
    key("resources", Section(RESOURCES), "What a caller may read of a skill"),
    key(
        "network",
        Section(&[key("enabled", Switch, "`false` forbids every host")]),
        "Whether scripts may be granted any host",
    ),
    key("skills", Named(&Section(ENTRY)), "Trust and grants, by a skill's id or name or a glob"),
    key("workers", Named(&Section(WORKER)), "The agent programs that may be started, by name"),
    key(
        "guard",
        Named(&Section(GUARD)),
        "What `guard` gives an agent or a command, by its name or `*` for all",
    ),
    key("ceiling", Section(CEILING), "The most that lower layers may give. An absent key sets no bound"),
    key(
        "lint",
        Section(&[key("waivers", List(&Section(WAIVER)), "Findings that are accepted")]),
        "How scanner findings and lint issues are treated",
    ),
    key("callers", Named(&Section(CALLER)), "Callers by name, with their groups"),
    key("audit", Section(AUDIT), "The audit log"),
    key(
        "mirrors",
        List(&Form("^[a-z0-9]+://.+$")),
        "The organisation's own servers. A skill that comes from one keeps the name of its source. Only the organisation's highest layer may set this",
    ),
];

pub(crate) const POLICY: Shape = Section(KEYS.split_at(2).1);

/// A test case has the first two keys as well.
pub(crate) const CASE_POLICY: Shape = Section(KEYS);

impl Shape {
    pub fn keys(self) -> &'static [Key] {
        if let Section(keys) | WordOr(_, keys) = self { keys } else { &[] }
    }

    /// The shape of a list's items, or of the value under a key.
    pub(crate) fn within(self, name: &str) -> Self {
        match self {
            List(inner) | Named(inner) => *inner,
            _ => self.keys().iter().find(|key| key.name == name).map_or(Text, |key| key.shape),
        }
    }

    /// It describes the usual spelling. The parser also takes `yes`, `no` and quoted numbers.
    pub(crate) fn json_schema(self, defaults: &Value) -> Map<String, Value> {
        let map = ["object", "null"];
        let schema = match self {
            Version => json!({ "const": FORMAT_VERSION }),
            Switch => json!({ "type": "boolean" }),
            Count => json!({ "type": "integer", "minimum": 1, "maximum": MAX_COUNT }),
            Port => json!({ "type": "integer", "minimum": 1, "maximum": u16::MAX }),
            Text => json!({ "type": "string", "minLength": 1 }),
            Form(pattern) => json!({ "type": "string", "pattern": pattern }),
            Choice(choices) => json!({ "enum": choices }),
            List(item) => json!({ "type": "array", "items": item.json_schema(&Value::Null) }),
            WordOr(word, keys) => {
                json!({ "oneOf": [word.json_schema(&Value::Null), Section(keys).json_schema(&Value::Null)] })
            }
            Named(value) => json!({ "type": map, "additionalProperties": value.json_schema(&Value::Null) }),
            Section(keys) => {
                let property = |key: &Key| {
                    let default = defaults.get(key.name).unwrap_or(&Value::Null);
                    let mut schema = Map::from_iter([("description".into(), key.about.into())]);
                    schema.extend(key.shape.json_schema(default));
                    if !default.is_null() && !default.is_object() {
                        schema.insert("default".into(), default.clone());
                    }
                    (key.name.to_owned(), Value::Object(schema))
                };
                let properties: Map<_, _> = keys.iter().map(property).collect();
                let required: Vec<_> =
                    keys.iter().filter(|key| key.is_required).map(|key| key.name).collect();
                let alternatives = keys.iter().filter(|key| key.is_alternative);
                let one_of = Vec::from_iter(alternatives.map(|key| json!({ "required": [key.name] })));
                let kind =
                    if required.is_empty() && one_of.is_empty() { json!(map) } else { json!("object") };
                let mut schema = json!({
                    "type": kind, "additionalProperties": false, "required": required, "oneOf": one_of, "properties": properties,
                });
                schema
                    .as_object_mut()
                    .into_iter()
                    .for_each(|members| members.retain(|_, value| *value != json!([])));
                schema
            }
        };
        if let Value::Object(members) = schema { members } else { Map::new() }
    }
}

/// The JSON Schema of `policy.yaml`.
pub fn json_schema() -> Value {
    let defaults = skillbridge_base::yaml::parse(super::layer::DEFAULTS).map(|node| node.to_json());
    let mut schema = Map::from_iter([
        ("$schema".to_owned(), "http://json-schema.org/draft-07/schema#".into()),
        ("title".to_owned(), "skillbridge policy".into()),
    ]);
    schema.extend(POLICY.json_schema(&defaults.unwrap_or_default()));
    schema.into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::Document;

    /// A value with every key. The leaf that `wrong` counts down to has the wrong type.
    /// `choice` picks among alternative keys.
    fn sample(shape: Shape, choice: usize, wrong: &mut isize) -> Value {
        let right = match shape {
            Section(keys) | WordOr(_, keys) => {
                let chosen = keys.iter().filter(|key| key.is_alternative).cycle().nth(choice);
                let given = keys.iter().filter(|key| !key.is_alternative).chain(chosen);
                return given.map(|key| (key.name, sample(key.shape, choice, wrong))).collect();
            }
            Named(value) => return json!({ "a": sample(*value, choice, wrong) }),
            List(item) => return json!([sample(*item, choice, wrong)]),
            Version => json!(FORMAT_VERSION),
            Switch => json!(true),
            Count => json!(MAX_COUNT),
            Port => json!(u16::MAX),
            Text => json!("word"),
            Choice(choices) => json!(choices.last()),
            Form(pattern) => {
                let fits = |text: &&str| regex::Regex::new(pattern).unwrap().is_match(text);
                json!(
                    [
                        "2027-06-30",
                        "TZ",
                        ">=0.1",
                        "github:a/b",
                        "~/a",
                        "/a",
                        "https://a.invalid",
                        &format!("sha256:{}", "0".repeat(64))
                    ]
                    .into_iter()
                    .find(fits)
                )
            }
        };
        *wrong -= 1;
        match shape {
            _ if *wrong != -1 => right,
            Text => json!({ "a": 1 }),
            Count => json!(MAX_COUNT + 1),
            _ => json!("not it"),
        }
    }

    #[test]
    fn the_parser_reads_every_key_as_the_type_that_the_schema_gives() {
        let pem = include_bytes!("../../../fuzz/seeds/signature/pem");
        for choice in 0..3 {
            let parse = |wrong: &mut isize| {
                let text = sample(POLICY, choice, wrong).to_string();
                Document::parse_with(text.as_bytes(), "p".as_ref(), "/".as_ref(), false, &mut |_| {
                    Ok(pem.into())
                })
                .map(drop)
            };
            let mut countdown = -1;
            parse(&mut countdown).unwrap();
            let leaves = -1 - countdown;
            assert!(leaves > 40);
            for mut leaf in 0..leaves {
                assert!(parse(&mut leaf).is_err(), "{leaf} from the end");
            }
        }
    }

    #[test]
    fn the_published_schema_is_current() {
        let published: Value =
            serde_json::from_str(include_str!("../../../policies/policy.schema.json")).unwrap();
        assert_eq!(published, json_schema(), "run `skillbridge policy schema > policies/policy.schema.json`");
    }
}
