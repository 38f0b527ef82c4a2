//! One layer of policy: a `policy.yaml` and the Cedar files beside it, or the operator's flags.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cedar_policy::Effect;
use skillbridge_sandbox::Access;

use super::approval;
use super::cedar::{self, Written};
use super::document::{ANCHOR_REMEDY, Document, SkillEntry};
use super::grants::{self, PathGrant};
use super::host::HostPattern;
use super::listing::{FOLDER, Listing, base_of, is_cedar, is_policy_yaml, unreadable};
use super::of_case::CasePolicy;
use super::origin::{Origin, Set};
use super::seat::{Rank, Seat};
use super::selector::Selector;
use crate::base::digest::Digest;
use crate::base::files;
use crate::base::glob::Globs;
use crate::base::problem::Problem;
use crate::skill::Trust;

pub(super) const DEFAULTS: &str = include_str!("../../policies/defaults.yaml");
pub(crate) const MAX_FILE_BYTES: u64 = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Authority {
    /// Used only where no other layer sets a key.
    Default,
    /// Found in a folder, and perhaps a stranger's. It can do little but tighten.
    Unapproved,
    /// Found in a skill's folder. It can only tighten.
    InSkill,
    /// A test case's. It can tighten, switch scripts on, and grant paths in its workspace.
    Case,
    Approved,
    User,
    Flags,
    /// Not even a flag overrides it.
    Organisation,
}

#[derive(Debug)]
pub(crate) struct Layer {
    pub(super) authority: Authority,
    /// Its number in its stack.
    pub(super) order: usize,
    /// Canonical. Empty for the defaults and the flags.
    pub(crate) folder: PathBuf,
    /// Over the very bytes that were parsed.
    pub(super) digest: Digest,
    /// The files that it was read from.
    pub(crate) files: Vec<PathBuf>,
    /// What `--policy` said, if that named it.
    pub(crate) named: Option<PathBuf>,
    pub(super) document: Document,
    pub(super) cedar: Vec<Written>,
    /// What in its folder is not in force.
    pub(super) notices: Vec<Problem>,
}

/// What the operator says on the command line, or through the builder.
#[derive(Clone, Debug, Default)]
pub(crate) struct Flags {
    pub(crate) enable_scripts: Option<bool>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) workspace: Option<PathBuf>,
    pub(crate) read: Vec<PathBuf>,
    pub(crate) write: Vec<PathBuf>,
    pub(crate) env: Vec<String>,
    pub(crate) hosts: Vec<String>,
}

impl Layer {
    fn without_files(authority: Authority, document: Document) -> Self {
        Self {
            authority,
            order: 0,
            folder: PathBuf::new(),
            digest: Digest::of(""),
            files: Vec::new(),
            named: None,
            document,
            cedar: Vec::new(),
            notices: Vec::new(),
        }
    }

    pub(super) fn defaults() -> Result<Self, Problem> {
        let document =
            Document::parse(DEFAULTS.as_bytes(), "policies/defaults.yaml".as_ref(), "".as_ref(), true)?;
        let digest = Digest::of([DEFAULTS, cedar::BUILT_IN].concat());
        Ok(Self { digest, ..Self::without_files(Authority::Default, document) })
    }

    pub(super) fn flags(flags: &Flags) -> Result<Self, Problem> {
        fn set<T>(flag: &'static str) -> impl Fn(T) -> Set<T> {
            move |value| Set { value, origin: Origin::Flag { flag } }
        }
        let lists = [
            ("--workspace", Access::Write, flags.workspace.as_slice()),
            ("--allow-read", Access::Read, &flags.read),
            ("--allow-write", Access::Write, &flags.write),
        ];
        let paths = lists.into_iter().flat_map(|(flag, access, paths)| {
            paths.iter().map(move |path| PathGrant {
                path: path.clone(),
                access,
                origin: Origin::Flag { flag },
                base: None,
            })
        });
        let env = flags
            .env
            .iter()
            .cloned()
            .map(set("--allow-env"))
            .map(grants::variable)
            .collect::<Result<_, _>>()?;
        let entry = SkillEntry {
            paths: paths.collect(),
            env,
            hosts: flags
                .hosts
                .iter()
                .cloned()
                .map(set("--allow-host"))
                .map(HostPattern::parse)
                .collect::<Result<_, _>>()?,
            ..SkillEntry::empty(Origin::Flag { flag: "flags" })
        };
        let millis = |timeout: Duration| u64::try_from(timeout.as_millis()).unwrap_or(u64::MAX);
        let document = Document {
            scripts_enabled: flags.enable_scripts.map(set("--enable-scripts")),
            timeout_ms: flags.timeout.map(millis).map(set("--timeout-ms")),
            skills: vec![entry],
            ..Document::default()
        };
        Ok(Self::without_files(Authority::Flags, document))
    }

    pub(super) fn of_case(policy: &CasePolicy, workspace: &Path) -> Result<Self, Problem> {
        Ok(Self {
            digest: policy.digest(),
            ..Self::without_files(Authority::Case, policy.document(workspace)?)
        })
    }

    /// The layer that `--policy` names: a YAML file, a Cedar file, or their folder.
    pub(super) fn named(given: &Path) -> Result<Self, Problem> {
        let path = files::absolute(given).and_then(|path| Ok((fs::metadata(&path)?.is_dir(), path)));
        let (is_folder, path) = path.map_err(|error| unreadable(given, &error))?;
        let folder = if is_folder { &path } else { path.parent().unwrap_or(&path) };
        let listing = match Listing::lenient(folder)? {
            listing if is_folder || is_cedar(&path) => listing.strict()?,
            listing => Listing { yaml: vec![path.clone()], ..listing },
        };
        if listing.is_empty() {
            return Err(unreadable(given, &"it holds no policy.yaml and no .cedar file"));
        }
        let mut layer =
            Self { named: Some(path.clone()), ..Self::read(folder, &listing, Authority::Approved)? };
        // Such a file may be a draft that was saved in a stranger's checkout. Naming it approves no neighbour.
        if !is_folder && !is_cedar(&path) && !is_policy_yaml(&path) {
            let permits = layer.cedar.extract_if(.., |written| written.policy.effect() == Effect::Permit);
            let message = "only `forbid`s count beside a file that is not called policy.yaml, so this `permit` does not";
            let notice = |written: Written| {
                written.origin.blame(Problem::new(
                    "policy.unapproved_permit",
                    message,
                    "if it is yours, name their folder with --policy",
                ))
            };
            layer.notices = permits.map(notice).collect();
        }
        Ok(layer)
    }

    /// The organisation's or the user's layer. The folder must be there.
    pub(super) fn standing(folder: &Path, authority: Authority) -> Result<Self, Problem> {
        let listing = Listing::lenient(folder)?.strict()?;
        let stray = |file: &PathBuf| {
            Problem::new(
                "policy.not_read",
                "only policy.yaml and *.cedar are read, and not this file",
                "move what it says to policy.yaml",
            )
            .at(&**file)
        };
        let mut notices: Vec<_> =
            listing.other_yaml.iter().filter(|_| authority == Authority::Organisation).map(stray).collect();
        if listing.is_empty() && authority == Authority::Organisation {
            notices.pop().map_or(Ok(()), Err)?;
            let message = "the organisation's folder holds no policy.yaml and no .cedar file";
            notices.push(Problem::new("policy.empty", message, "put its policy there").at(folder));
        }
        Ok(Self { notices, ..Self::read(folder, &listing, authority)? })
    }

    /// The layer in a `.skillbridge` folder, unless the folder holds no policy.
    pub(crate) fn found(folder: &Path) -> Result<Option<Self>, Problem> {
        let listing = Listing::lenient(folder)?.strict()?;
        if listing.is_empty() {
            return Ok(None);
        }
        let mut layer = Self::read(folder, &listing, Authority::Unapproved)?;
        if approval::holds_for(&layer)? {
            layer.authority = Authority::Approved;
        }
        Ok(Some(layer))
    }

    #[expect(clippy::disallowed_methods, reason = "no permit: policy is what the gate is made of")]
    fn read(folder: &Path, listing: &Listing, authority: Authority) -> Result<Self, Problem> {
        // `.skillbridge` itself is not resolved. Were it a link to another project's approved
        // layer, this project's skills would come under that approval.
        let base = base_of(folder).canonicalize().map_err(|error| unreadable(folder, &error))?;
        let folder = if folder.ends_with(FOLDER) { base.join(FOLDER) } else { base.clone() };
        if let [_, second, ..] = listing.yaml.as_slice() {
            return Err(Problem::new(
                "policy.invalid",
                "policy.yaml lies beside this file",
                "keep one of the two",
            )
            .at(&**second));
        }

        let (mut document, mut policies, mut digests) = (Document::default(), Vec::new(), Vec::new());
        for file in listing.yaml.iter().chain(&listing.cedar) {
            let bytes = files::read(file, MAX_FILE_BYTES).map_err(|error| unreadable(file, &error))?;
            digests.push((file.file_name().unwrap_or_default().to_string_lossy(), Digest::of(&bytes)));
            if is_cedar(file) {
                policies.extend(cedar::load(&bytes, file)?);
            } else {
                document = Document::parse(&bytes, file, &base, false)?;
            }
        }
        let digest = Digest::of_named(digests.iter().map(|(name, digest)| (&**name, *digest)));
        let files = listing.yaml.iter().chain(&listing.cedar).cloned().collect();
        Ok(Self {
            authority,
            order: 0,
            folder,
            digest,
            files,
            named: None,
            document,
            cedar: policies,
            notices: Vec::new(),
        })
    }

    /// Whether this text, as its `policy.yaml`, is all of it.
    pub(crate) fn consists_of(&self, yaml: &str) -> bool {
        self.digest == Digest::of_named([("policy.yaml", Digest::of(yaml))])
    }

    /// A name must earn nothing. Until it is approved, its waivers earn nothing in any case.
    pub(super) fn refuse_names(&self, as_approved: bool) -> Result<(), Problem> {
        let by_name =
            |what: String| Problem::new("policy.invalid", format!("{what} by name alone"), ANCHOR_REMEDY);
        // Against its own default: a stricter layer elsewhere must not make this one invalid.
        let own_default = self.document.default_trust.as_ref().map_or(Trust::Local, |default| default.value);
        for entry in &self.document.skills {
            if let (Some(selector), Some(trust)) = (&entry.selector, &entry.trust)
                && !selector.is_anchored()
                && trust.value > own_default
            {
                return Err(entry.origin.blame(by_name(format!("`skills.{}` raises trust", selector.skill))));
            }
        }
        match self.document.waivers.iter().find(|waiver| as_approved && !waiver.selector.is_anchored()) {
            Some(waiver) => Err(waiver
                .origin
                .blame(by_name(format!("this waiver picks the skill `{}`", waiver.selector.skill)))),
            None => Ok(()),
        }
    }

    /// Those of its entries and its waivers, each with its line.
    pub(super) fn selectors(&self) -> impl Iterator<Item = (&Selector, &Origin)> {
        let entries =
            self.document.skills.iter().filter_map(|entry| Some((entry.selector.as_ref()?, &entry.origin)));
        entries.chain(self.document.waivers.iter().map(|waiver| (&waiver.selector, &waiver.origin)))
    }

    /// The places by which its entries and waivers know their skills.
    pub(crate) fn anchors(&self) -> impl Iterator<Item = &Globs> {
        self.selectors().filter_map(|(selector, _)| selector.path.as_ref())
    }

    pub(super) fn seat(&self) -> Seat {
        let rank = match self.authority {
            Authority::Organisation => Rank::Organisation,
            Authority::User => Rank::User,
            Authority::Approved | Authority::Unapproved | Authority::InSkill | Authority::Case => {
                Rank::Project
            }
            Authority::Flags => Rank::Flags,
            Authority::Default => Rank::BuiltIn,
        };
        Seat { rank, order: self.order }
    }

    /// Which of the five layers it is.
    pub(crate) fn kind(&self) -> &'static str {
        self.seat().rank.name()
    }

    /// Whether its grants, waivers and raised trust count.
    pub(crate) fn may_loosen(&self) -> bool {
        !matches!(self.authority, Authority::Unapproved | Authority::InSkill | Authority::Case)
    }
}
