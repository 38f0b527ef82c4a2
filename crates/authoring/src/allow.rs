//! The entry that `allow` keeps for a skill in the user's policy, pinned to the skill's place and digest.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::{Map, Value, json};
use skillbridge_base::files::{self, slashed};
use skillbridge_base::problem::Problem;
use skillbridge_base::words::excerpt;
use skillbridge_base::{places, yaml};
use skillbridge_policy::document::Document;
use skillbridge_policy::listing::base_of;
use skillbridge_policy::listing::unreadable;
use skillbridge_policy::{MAX_FILE_BYTES, Subject};
use skillbridge_scan::Use;
use skillbridge_skill::ledger::{Allowed, BoundSecret, HostRule, Want, digests_of};

use crate::secrets;

pub struct Entry {
    pub user: UserPolicy,
    key: String,
    /// Its `path` and `digest`.
    anchors: Map<String, Value>,
    /// What it grants the skill as it is now.
    members: Map<String, Value>,
    /// What it grants another version of the skill.
    pub lapsed: Vec<Want>,
}

/// The user's policy file, which need not exist yet.
pub struct UserPolicy {
    pub file: PathBuf,
    text: String,
}

impl UserPolicy {
    pub fn read() -> Result<Self, Problem> {
        let folder = places::user()
            .ok_or_else(|| Problem::new("policy.unreadable", "there is no home folder", "set HOME"))?;
        let file = Some(folder.join("policy.yml"))
            .filter(|file| file.exists())
            .unwrap_or(folder.join("policy.yaml"));
        let bytes =
            files::read_state_or_config(&file, MAX_FILE_BYTES).map_err(|error| unreadable(&file, &error))?;
        let text = String::from_utf8(bytes.unwrap_or_else(|| "version: 1\n".into())).map_err(|_| {
            Problem::new("policy.unwritable", "`allow` edits only a policy in UTF-8", "save it as UTF-8")
                .at(&*file)
        })?;
        Ok(Self { file, text })
    }

    fn section(&self, name: &str) -> Map<String, Value> {
        let document =
            yaml::parse(&skillbridge_base::text::unix_lines(self.text.trim_start_matches('\u{feff}')));
        let document = document.map(|node| node.to_json()).unwrap_or_default();
        document.get(name).and_then(Value::as_object).cloned().unwrap_or_default()
    }

    /// The whole policy with this entry. It has been read back, so writing it cannot break the policy.
    fn with(&self, section: &str, key: &str, entry: &Value) -> Result<String, Problem> {
        let text = yaml::edit::set_member(&self.text, section, key, entry).ok_or_else(|| {
            let remedy = format!("add this to its `{section}` yourself: {}: {entry}", Value::from(key));
            Problem::new("policy.unwritable", "its layout is not one that `allow` can edit", remedy)
                .at(&*self.file)
        })?;
        Document::parse(text.as_bytes(), &self.file, base_of(self.file.parent().unwrap_or(&self.file)), false)
            .map(|_| text)
    }

    /// The whole policy, with these hosts and protected files added to a guarded agent's entry.
    pub fn with_guard(&self, name: &str, hosts: &[String], files: &[PathBuf]) -> Result<String, Problem> {
        let mut members =
            self.section("guard").get(name).and_then(Value::as_object).cloned().unwrap_or_default();
        for (key, new) in
            [("hosts", json!(hosts)), ("unprotect", files.iter().map(|file| slashed(file)).collect())]
        {
            let old: Vec<_> = items(members.get(key)).cloned().collect();
            let all: Vec<_> =
                old.iter().chain(items(Some(&new)).filter(|item| !old.contains(item))).cloned().collect();
            if !all.is_empty() {
                members.insert(key.into(), all.into());
            }
        }
        self.with("guard", name, &members.into())
    }
}

impl Entry {
    pub fn read(subject: &Subject) -> Result<Self, Problem> {
        let user = UserPolicy::read()?;
        let (entries, file) = (user.section("skills"), &user.file);

        let snapshot = &subject.inspection.snapshot;
        let path = Value::from(globset::escape(&slashed(&subject.skill.folder.canonical)));
        let keys = [&subject.skill.ids.declared, &subject.skill.ids.alias].map(|id| globset::escape(id));
        // An entry with the skill's name may be another skill's, or one that the user wrote without a pin.
        let is_ours = |entry: &Value| entry.get("path") == Some(&path) && entry.get("digest").is_some();
        let key = keys.iter().find(|key| entries.get(*key).is_some_and(is_ours));
        let key = key.or(keys.iter().find(|key| !entries.contains_key(*key))).cloned().ok_or_else(|| {
            let message = format!(
                "the entries for `{}` were not written by `allow`",
                excerpt(&subject.skill.ids.declared)
            );
            Problem::new("policy.unwritable", message, "edit them yourself").at(&**file)
        })?;
        let mut members = entries.get(&key).and_then(Value::as_object).cloned().unwrap_or_default();
        members.shift_remove("path");
        let pinned = members.shift_remove("digest").and_then(|digest| serde_json::from_value(digest).ok());
        let mut lapsed = Vec::new();
        if !pinned.is_none_or(|pinned| snapshot.has_digest(pinned)) {
            lapsed = wants_in(&std::mem::take(&mut members));
        }
        let anchors = Map::from_iter([("path".into(), path), ("digest".into(), json!(snapshot.digest))]);
        Ok(Self { user, key, anchors, members, lapsed })
    }

    pub fn has(&self, want: &Want) -> bool {
        wants_in(&self.members).iter().any(|own| match (own, want) {
            (Want::Write(own), Want::Read(path)) => own == path,
            (Want::Secret(own), Want::Env(name)) => own.name == *name,
            _ => own == want,
        })
    }

    /// Turns each variable among the wants into a bound secret, if it is likely to work as one. Its hosts are
    /// among those that the skill is allowed, or that its scripts name.
    pub fn bind_secrets(&self, wants: &mut [Want], subject: &Subject) {
        let own = wants_in(&self.members);
        let allowed = own.iter().chain(&*wants).filter_map(|want| match want {
            Want::Host(host) | Want::Requests(HostRule { host, .. }) => Some(host.clone()),
            _ => None,
        });
        let named = subject
            .inspection
            .notes
            .needs
            .iter()
            .filter(|need| need.kind == Use::Endpoint && need.is_in_script);
        let hosts: BTreeSet<_> = allowed.chain(named.map(|need| need.name.clone())).collect();
        for want in wants {
            let Want::Env(name) = &*want else { continue };
            let before = own.iter().find_map(|own| match own {
                Want::Secret(secret) if secret.name == *name => Some(secret),
                _ => None,
            });
            let secret = match (before.cloned(), secrets::bind(name, hosts.iter(), subject)) {
                (Some(before), Some(new)) => {
                    let hosts = BTreeSet::from_iter(before.hosts.iter().cloned().chain(new.hosts));
                    Some(BoundSecret { hosts: hosts.into_iter().collect(), ..before })
                }
                (before, new) => before.or(new),
            };
            *want = secret.map_or_else(|| want.clone(), Want::Secret);
        }
    }

    pub fn add(&mut self, want: &Want) {
        if let Want::Env(name) | Want::Secret(BoundSecret { name, .. }) = want {
            self.remove_variable(name);
        }
        let (key, value) = match want {
            _ if self.has(want) => return,
            Want::Package(_) => return,
            Want::Scripts => return drop(self.members.insert("enableScripts".into(), true.into())),
            Want::Trust(trust) => return drop(self.members.insert("trust".into(), json!(trust))),
            Want::Script(path) => ("scripts", json!(path)),
            Want::Read(path) => ("read", path.to_string_lossy().into()),
            Want::Write(path) => ("write", path.to_string_lossy().into()),
            Want::Host(host) => ("hosts", json!(host)),
            Want::Listen(port) => ("listen", json!(port)),
            Want::Requests(rule) => ("hosts", json!(rule)),
            Want::Secret(secret) => ("secrets", json!(secret)),
            // A URL may hold a password.
            Want::Env(name) if secrets::is_secret(name) || name.to_uppercase().contains("URL") => {
                ("secrets", json!(name))
            }
            Want::Env(name) => ("env", json!(name)),
        };
        let list = items(self.members.get(key)).cloned().chain([value]).collect();
        self.members.insert(key.into(), list);
    }

    /// A secret is in the entry in one form only.
    fn remove_variable(&mut self, name: &str) {
        if let Some(Value::Array(secrets)) = self.members.get_mut("secrets") {
            secrets.retain(|secret| secret.get("name").unwrap_or(secret) != name);
        }
    }

    /// The whole policy with this entry.
    pub fn policy(&self) -> Result<String, Problem> {
        let entry = Value::Object(self.anchors.clone().into_iter().chain(self.members.clone()).collect());
        self.user.with("skills", &self.key, &entry)
    }
}

/// The items of a list, or the one value that stands in its place.
fn items(list: Option<&Value>) -> impl Iterator<Item = &Value> {
    let list = list.filter(|list| !list.is_null());
    list.into_iter().flat_map(|list| list.as_array().map_or(std::slice::from_ref(list), Vec::as_slice))
}

fn wants_in(members: &Map<String, Value>) -> Vec<Want> {
    let kinds = [
        ("trust", "trust"),
        ("scripts", "script"),
        ("read", "read"),
        ("write", "write"),
        ("hosts", "host"),
        ("listen", "listen"),
        ("env", "env"),
        ("secrets", "env"),
        ("secrets", "secret"),
        ("hosts", "requests"),
    ];
    let listed = kinds.into_iter().flat_map(|(key, kind)| {
        items(members.get(key))
            .filter_map(move |target| serde_json::from_value(json!({ "kind": kind, "target": target })).ok())
    });
    let switch = (members.get("enableScripts") == Some(&Value::Bool(true))).then_some(Want::Scripts);
    switch.into_iter().chain(listed).collect()
}

/// The skill as it is now, for comparing a later version with.
pub fn record_of(subject: &Subject) -> Allowed {
    let (snapshot, used) = (&subject.inspection.snapshot, &subject.inspection.capabilities);
    let kinds =
        [("host", &used.hosts), ("variable", &used.env), ("program", &used.programs), ("path", &used.paths)];
    let uses = kinds
        .into_iter()
        .flat_map(|(kind, names)| names.iter().map(move |name| format!("the {kind} {name}")));
    let findings =
        subject.open_findings().map(|finding| format!("what `{}` finds in {}", finding.rule, finding.path));
    Allowed::new(snapshot.digest, digests_of(snapshot), uses.chain(findings).collect())
}

/// How a skill differs from the version that was allowed, a line each.
pub fn changes(then: &Allowed, now: &Allowed) -> Vec<String> {
    let paths: BTreeSet<_> = then.files.keys().chain(now.files.keys()).collect();
    let files = paths.into_iter().filter_map(|path| match (then.files.get(path), now.files.get(path)) {
        (None, _) => Some(format!("added {path}")),
        (_, None) => Some(format!("removed {path}")),
        (old, new) => (old != new).then(|| format!("changed {path}")),
    });
    now.uses.difference(&then.uses).map(|new| format!("now uses {new}")).chain(files).collect()
}
