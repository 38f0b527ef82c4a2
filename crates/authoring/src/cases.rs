//! A team's tests of its policy: YAML cases, each with the decision that it expects.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use skillbridge_base::files;
use skillbridge_base::sandbox::Tier;
use skillbridge_policy::listing::{base_of, found_above, holds_policy, unreadable};
use skillbridge_policy::nodes::{self, Field, Parsed, Section};
use skillbridge_policy::shape::Shape::{Choice, List, Section as Map, Switch, Text, Version};
use skillbridge_policy::shape::{Key, Shape, TEXTS, TIER, key, required};
use skillbridge_policy::{Action, Caller, Decision, Flags, Origin, grants, layer};
use skillbridge_skill::is_skill_folder;

const FLAGS: &[Key] = &[
    key("enableScripts", Switch, "--enable-scripts"),
    key("workspace", Text, "--workspace"),
    key("allowRead", TEXTS, "--allow-read"),
    key("allowWrite", TEXTS, "--allow-write"),
    key("allowHost", TEXTS, "--allow-host"),
    key("allowListen", Shape::List(&Shape::Port), "--allow-listen"),
    key("allowEnv", TEXTS, "--allow-env"),
];

const CASE: &[Key] = &[
    key("name", Text, "What the case shows"),
    key("skill", Text, "The skill's id or name"),
    required("action", Text, "The action"),
    key("target", Text, "The file, script, program, path, host or variable"),
    required("expect", Choice(&["allow", "deny"]), "The decision"),
    key("code", Text, "The decision's code"),
    key("policy", Text, "The id of a deciding policy"),
    key("args", TEXTS, "A run's arguments"),
    key("caller", Text, "The caller's name"),
    key("groups", TEXTS, "Its groups, beside those that `callers` gives it"),
    key("tier", TIER, "The sandbox tier"),
    key("source", Text, "Where the skill is taken to have been installed from"),
    key("address", Text, "What the host's name is taken to resolve to"),
    key("flags", Map(FLAGS), "The operator's flags"),
];

const SUITE: Shape = Map(&[
    key("version", Version, "The format's version"),
    key("root", Text, "The folder that holds the skills"),
    key("organisation", Text, "A folder to test as the organisation's layer"),
    key("policy", TEXTS, "The project's layers"),
    required("cases", List(&Map(CASE)), "The cases"),
]);

pub struct Suite {
    pub root: PathBuf,
    pub organisation: Option<PathBuf>,
    /// These layers count as approved, since a test takes no action.
    pub policies: Vec<PathBuf>,
    pub cases: Vec<Case>,
}

pub struct Case {
    pub name: String,
    pub origin: Origin,
    pub skill: String,
    pub action: Action,
    pub target: String,
    pub args: Vec<String>,
    pub caller: Caller,
    pub tier: Tier,
    pub source: Option<String>,
    pub addresses: Vec<IpAddr>,
    /// `None` for no flags.
    pub flags: Option<Flags>,
    allowed: bool,
    code: Option<String>,
    policy: Option<String>,
}

impl Suite {
    /// `file` is absolute. Its relative paths start where those of a policy beside it would.
    #[expect(clippy::disallowed_methods, reason = "no skill's file: the operator's")]
    pub fn read(file: &Path) -> Parsed<Self> {
        let bytes = files::read(file, layer::MAX_FILE_BYTES).map_err(|error| unreadable(file, &error))?;
        let node = nodes::read(&bytes, file)?;
        let top = Field::top(file, false, &node, SUITE)?;
        let folder = file.parent().unwrap_or(file);
        let base = base_of(folder);
        let optional_path = |key| top.get(key).map(|field| path(&field, base)).transpose();

        let organisation = optional_path("organisation")?;
        let root = optional_path("root")?.unwrap_or(base.into());
        let policies = match top.get("policy") {
            Some(one) if one.node.scalar().is_some() => vec![path(&one, base)?],
            Some(_) => top.list("policy", |field| path(field, base))?,
            None => {
                let found = [folder, &root].into_iter().flat_map(found_above);
                let outside_skills = found.filter(|found| !found.parent().is_some_and(is_skill_folder));
                [folder.into()]
                    .into_iter()
                    .chain(outside_skills)
                    .filter(|folder| holds_policy(folder))
                    .collect()
            }
        };
        let cases = top.required("cases")?;
        if cases.items()?.is_empty() {
            return Err(cases.invalid("is empty, so nothing would be tested", "add a case"));
        }
        Ok(Self { root, organisation, policies, cases: top.list("cases", |field| Case::parse(field, base))? })
    }
}

fn path(field: &Field, base: &Path) -> Parsed<PathBuf> {
    let (start, rest) = grants::split_start(&field.text()?, base)
        .map_err(|why| field.invalid(why, "write the whole path"))?;
    Ok(start.join(rest).components().collect())
}

impl Case {
    fn parse(field: &Field, base: &Path) -> Parsed<Self> {
        let case = field.section()?;
        let text = |key| case.get(key).map(|field| field.text()).transpose();
        let action = case.required("action")?;
        let action = Action::parse(&action.text()?).map_err(|choices| action.expected(&choices))?;
        let skill = if matches!(action, Action::RunCommand | Action::Dispatch) {
            String::new()
        } else {
            case.required("skill")?.text()?
        };
        let target = match action {
            Action::Activate | Action::Install | Action::Uninstall => String::new(),
            Action::ReadPath | Action::WritePath => {
                path(&case.required("target")?, base)?.to_string_lossy().into()
            }
            _ => case.required("target")?.text()?,
        };
        let expect = case.required("expect")?;
        let address = |field: Field| field.text()?.parse().map_err(|_| field.expected("an IP address"));
        let described = [&skill, action.name(), &text("target")?.unwrap_or_default()].join(" ");
        Ok(Self {
            name: text("name")?.unwrap_or(described.trim().into()),
            origin: field.origin(),
            args: case
                .list("args", |arg| arg.node.scalar().map(Into::into).ok_or_else(|| arg.expected("text")))?,
            caller: Caller {
                by_model: false,
                surface: "cli",
                name: text("caller")?.unwrap_or("operator".into()),
                groups: case.list("groups", Field::text)?,
            },
            tier: case.get("tier").map_or(Ok(Tier::STRONGEST), |tier| tier.tier())?,
            source: text("source")?,
            addresses: case.get("address").map(address).into_iter().collect::<Parsed<_>>()?,
            flags: case.get("flags").map(|field| flags(&field.section()?, base)).transpose()?,
            allowed: match expect.text()?.to_ascii_lowercase().as_str() {
                "allow" | "allowed" => true,
                "deny" | "denied" => false,
                _ => return Err(expect.expected("allow or deny")),
            },
            code: text("code")?,
            policy: text("policy")?,
            skill,
            action,
            target,
        })
    }

    /// How the decision differs from the one that is expected, if it does.
    pub fn mismatch(&self, decision: &Decision) -> Option<String> {
        let verdict = |allowed| if allowed { "allow" } else { "deny" };
        let has_decided = |id: &&String| {
            decision.policy == **id || decision.policies.iter().any(|policy| policy.id == **id)
        };
        let expected = if decision.allowed != self.allowed {
            verdict(self.allowed).into()
        } else if decision.policy == "containment" && self.code.is_none() {
            // Most likely a slip in the target, which would pass for a denial.
            "a file of the skill, or else a `code`".into()
        } else if let Some(code) = self.code.as_ref().filter(|code| **code != decision.code) {
            format!("the code {code}")
        } else {
            format!("the policy `{}`", self.policy.as_ref().filter(|id| !has_decided(id))?)
        };
        let Decision { code, policy, reason, .. } = decision;
        Some(format!(
            "expected {expected}, but got {} ({code}) from `{policy}`: {reason}",
            verdict(decision.allowed)
        ))
    }
}

fn flags(section: &Section, base: &Path) -> Parsed<Flags> {
    let paths = |key| section.list(key, |field| path(field, base));
    Ok(Flags {
        // Like the flag, this key can only switch scripts on.
        enable_scripts: section
            .get("enableScripts")
            .map(|field| field.boolean())
            .transpose()?
            .filter(|on| *on),
        timeout: None,
        workspace: section.get("workspace").map(|field| path(&field, base)).transpose()?,
        read: paths("allowRead")?,
        write: paths("allowWrite")?,
        hosts: section.list("allowHost", Field::text)?,
        listen: section.list("allowListen", Field::port)?,
        env: section.list("allowEnv", Field::text)?,
    })
}
