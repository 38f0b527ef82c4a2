//! One layer of policy: a `policy.yaml` and the Cedar files beside it, or the operator's flags.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cedar_policy::Effect;
use skillbridge_base::digest::Digest;
use skillbridge_base::files;
use skillbridge_base::glob::Globs;
use skillbridge_base::problem::Problem;
use skillbridge_base::sandbox::Access;
use skillbridge_skill::Trust;

use super::case_policy::CasePolicy;
use super::cedar::{self, CedarPolicy};
use super::document::{ANCHOR_REMEDY, Document, SkillEntry};
use super::grants::{self, PathGrant};
use super::host::HostPattern;
use super::listing::{FOLDER, Listing, base_of, is_absent, is_cedar, is_policy_yaml, unreadable};
use super::origin::{Origin, Sourced};
use super::rank::{LayerKind, LayerRank};
use super::selector::Selector;
use super::stray::{self, Extent};
use super::{shadow, signers};

pub(crate) const DEFAULTS: &str = skillbridge_policies::DEFAULTS;
pub const MAX_FILE_BYTES: u64 = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Authority {
    /// Used only where no other layer sets a key.
    Default,
    /// Found in a folder, and perhaps a stranger's. It can only tighten.
    Unapproved,
    /// The copy of a layer as it was last approved, whose files have changed since. Its
    /// restrictions, callers and audit log stay in force, and nothing that it grants does.
    Superseded,
    /// Found in a skill's folder. It can only tighten.
    InSkill,
    /// The policy of a test case. It can tighten, switch scripts on, and grant paths in its workspace.
    Case,
    Approved,
    User,
    Flags,
    /// Not even a flag overrides it.
    Organisation,
}

/// Where a layer's files are read from.
#[derive(Clone, Copy)]
enum Stored<'a> {
    InPlace,
    /// The copy that was kept at its approval.
    Copy(&'a Path),
    Shadow,
}

/// Where the copy of an approved layer has the key of its signer with this number.
pub(crate) fn key_in_copy(copy: &Path, number: usize) -> PathBuf {
    copy.join(format!("signer-{number}.pem"))
}

#[derive(Debug)]
pub struct Layer {
    pub authority: Authority,
    /// The layer's position in its stack.
    pub(crate) order: usize,
    /// Canonical. Empty for the defaults and the flags.
    pub folder: PathBuf,
    /// The digest of the bytes that were parsed.
    pub digest: Digest,
    /// The files that it was read from.
    pub files: Vec<PathBuf>,
    /// The files that its signers were read from, in their order.
    pub keys: Vec<PathBuf>,
    /// The argument of `--policy`, if that named this layer.
    pub named: Option<PathBuf>,
    pub document: Document,
    pub cedar: Vec<CedarPolicy>,
    /// Notices of the things in its folder that are not in force.
    pub(crate) notices: Vec<Problem>,
}

/// What the operator says on the command line, or through the builder.
#[derive(Clone, Debug, Default)]
pub struct Flags {
    pub enable_scripts: Option<bool>,
    pub timeout: Option<Duration>,
    pub workspace: Option<PathBuf>,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub env: Vec<String>,
    pub hosts: Vec<String>,
    pub listen: Vec<u16>,
}

impl Layer {
    fn without_files(authority: Authority, document: Document) -> Self {
        Self {
            authority,
            order: 0,
            folder: PathBuf::new(),
            digest: Digest::of(""),
            files: Vec::new(),
            keys: Vec::new(),
            named: None,
            document,
            cedar: Vec::new(),
            notices: Vec::new(),
        }
    }

    pub(crate) fn defaults() -> Result<Self, Problem> {
        let document =
            Document::parse(DEFAULTS.as_bytes(), "policies/defaults.yaml".as_ref(), "".as_ref(), true)?;
        let digest = Digest::of([DEFAULTS, cedar::BUILT_IN].concat());
        Ok(Self { digest, ..Self::without_files(Authority::Default, document) })
    }

    pub fn flags(flags: &Flags) -> Result<Self, Problem> {
        fn set<T>(flag: &'static str) -> impl Fn(T) -> Sourced<T> {
            move |value| Sourced { value, origin: Origin::Flag { flag } }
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
            listen: flags.listen.iter().copied().map(set("--allow-listen")).collect(),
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

    pub(crate) fn case_policy(policy: &CasePolicy, workspace: &Path) -> Result<Self, Problem> {
        Ok(Self {
            digest: policy.digest(),
            ..Self::without_files(Authority::Case, policy.document(workspace)?)
        })
    }

    /// The layer that `--policy` names: a YAML file, a Cedar file, or their folder. Here and below,
    /// `named` are the files and folders that are read as layers of their own.
    pub fn named(given: &Path, named: &[PathBuf]) -> Result<Self, Problem> {
        let path = files::absolute(given).and_then(|path| Ok((fs::metadata(&path)?.is_dir(), path)));
        let (is_folder, path) = path.map_err(|error| unreadable(given, &error))?;
        let folder = if is_folder { &path } else { path.parent().unwrap_or(&path) };
        let listing = Listing::of(folder)?;
        let listing = if is_folder || is_cedar(&path) {
            stray::refuse(folder, Extent::Files, named)?;
            listing
        } else {
            stray::refuse(folder, Extent::Cedar, named)?;
            Listing { yaml: vec![path.clone()], ..listing }
        };
        if listing.is_empty() {
            return Err(unreadable(given, &"it holds no policy.yaml and no .cedar file"));
        }
        let mut layer =
            Self { named: Some(path.clone()), ..Self::read(folder, &listing, Authority::Approved)? };
        // Such a file may be a draft that was saved in a stranger's checkout, so naming it does not approve
        // the Cedar files beside it.
        if !is_folder && !is_cedar(&path) && !is_policy_yaml(&path) {
            let permits = layer.cedar.extract_if(.., |written| written.policy.effect() == Effect::Permit);
            let message = "only `forbid`s count beside a file that is not called policy.yaml, so this `permit` does not";
            let notice = |written: CedarPolicy| {
                written.origin.blame(Problem::new(
                    "policy.unapproved_permit", message, "if it is yours, name their folder with --policy",
                ))
            };
            layer.notices = permits.map(notice).collect();
        }
        Ok(layer)
    }

    /// The organisation's or the user's layer. The folder must be there.
    pub(crate) fn in_config_folder(
        folder: &Path,
        authority: Authority,
        named: &[PathBuf],
    ) -> Result<Self, Problem> {
        let (listing, mut notices) = (Listing::of(folder)?, Vec::new());
        stray::refuse(folder, Extent::Everything, named)?;
        if listing.is_empty() && authority == Authority::Organisation && is_absent(&shadow::folder_in(folder))
        {
            let message = "the organisation's folder holds no policy.yaml and no .cedar file";
            notices.push(Problem::new("policy.empty", message, "put its policy there").at(folder));
        }
        Ok(Self { notices, ..Self::read(folder, &listing, authority)? })
    }

    /// The layer in a `.skillbridge` folder, not yet approved. `None` if the folder holds no policy.
    pub fn found(folder: &Path, named: &[PathBuf]) -> Result<Option<Self>, Problem> {
        if is_absent(folder) {
            return Ok(None);
        }
        let listing = Listing::of(folder)?;
        stray::refuse(folder, Extent::Everything, named)?;
        (!listing.is_empty()).then(|| Self::read(folder, &listing, Authority::Unapproved)).transpose()
    }

    /// The layer of a `.skillbridge` folder, from a copy of its files.
    pub(crate) fn from_copy(folder: &Path, copy: &Path) -> Result<Self, Problem> {
        Self::read_stored(folder, &Listing::of(copy)?, Authority::Superseded, Stored::Copy(copy))
    }

    /// What the layer in this folder would become. Its paths start where the layer's own do.
    pub(crate) fn shadow(folder: &Path, authority: Authority) -> Result<Option<Self>, Problem> {
        let own = shadow::folder_in(folder);
        if !own.is_dir() {
            return Ok(None);
        }
        let listing = Listing::of(&own)?;
        stray::refuse(&own, Extent::Candidate, &[])?;
        (!listing.is_empty())
            .then(|| Self::read_stored(folder, &listing, authority, Stored::Shadow))
            .transpose()
    }

    fn read(folder: &Path, listing: &Listing, authority: Authority) -> Result<Self, Problem> {
        Self::read_stored(folder, listing, authority, Stored::InPlace)
    }

    #[expect(clippy::disallowed_methods, reason = "no permit: policy is what the gate is made of")]
    fn read_stored(
        folder: &Path,
        listing: &Listing,
        authority: Authority,
        stored: Stored,
    ) -> Result<Self, Problem> {
        // `.skillbridge` itself is not resolved. Were it a link to another project's approved
        // layer, this project's skills would come under that approval.
        let base = base_of(folder).canonicalize().map_err(|error| unreadable(folder, &error))?;
        let folder = if folder.ends_with(FOLDER) { base.join(FOLDER) } else { base.clone() };
        if let [_, second, ..] = listing.yaml.as_slice() {
            return Err(Problem::new(
                "policy.invalid", "policy.yaml lies beside this file", "keep one of the two",
            )
            .at(&**second));
        }

        let (mut document, mut policies, mut digests) = (Document::default(), Vec::new(), Vec::new());
        let mut keys = Vec::<PathBuf>::new();
        let mut read_key = |named: &Path| {
            let file = match stored {
                Stored::InPlace => None,
                Stored::Copy(copy) => Some(key_in_copy(copy, keys.len())),
                // A candidate may bring keys that the layer does not have yet.
                Stored::Shadow => {
                    let within = named.strip_prefix(&folder).ok();
                    within.map(|within| shadow::folder_in(&folder).join(within)).filter(|own| !is_absent(own))
                }
            };
            signers::read_key(keys.push_mut(file.unwrap_or(named.into())))
        };
        for file in listing.yaml.iter().chain(&listing.cedar) {
            let bytes = files::read(file, MAX_FILE_BYTES).map_err(|error| unreadable(file, &error))?;
            digests.push((file.file_name().unwrap_or_default().to_string_lossy(), Digest::of(&bytes)));
            if is_cedar(file) {
                policies.extend(cedar::load(&bytes, file)?);
            } else {
                document = Document::parse_with(&bytes, file, &base, false, &mut read_key)?;
            }
        }
        // An approval covers the keys too, or a project could swap one afterwards.
        digests.extend(document.signers.iter().map(|signer| ("/signer".into(), signer.digest)));
        let digest = Digest::of_named(digests.iter().map(|(name, digest)| (&**name, *digest)));
        let files = listing.yaml.iter().chain(&listing.cedar).cloned().collect();
        Ok(Self {
            authority,
            order: 0,
            folder,
            digest,
            files,
            keys,
            named: None,
            document,
            cedar: policies,
            notices: Vec::new(),
        })
    }

    /// Whether the layer is a single `policy.yaml` with exactly this text.
    pub fn consists_of(&self, yaml: &str) -> bool {
        self.digest == Digest::of_named([("policy.yaml", Digest::of(yaml))])
    }

    /// Refuses an entry that raises trust, or a waiver, for a skill picked by name alone, since any skill can
    /// choose its name. Waivers are checked only `as_approved`, as they count for nothing before that.
    pub fn refuse_unanchored_grants(&self, as_approved: bool) -> Result<(), Problem> {
        let by_name =
            |what: String| Problem::new("policy.invalid", format!("{what} by name alone"), ANCHOR_REMEDY);
        // Trust is compared with this layer's own default, so that a stricter layer elsewhere does not make
        // this one invalid.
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

    /// The selectors of the layer's entries and waivers, each with its line.
    pub fn selectors(&self) -> impl Iterator<Item = (&Selector, &Origin)> {
        let entries =
            self.document.skills.iter().filter_map(|entry| Some((entry.selector.as_ref()?, &entry.origin)));
        entries.chain(self.document.waivers.iter().map(|waiver| (&waiver.selector, &waiver.origin)))
    }

    /// The paths to which the layer's entries and waivers are anchored.
    pub fn anchors(&self) -> impl Iterator<Item = &Globs> {
        self.selectors().filter_map(|(selector, _)| selector.path.as_ref())
    }

    pub fn rank(&self) -> LayerRank {
        let kind = match self.authority {
            Authority::Organisation => LayerKind::Organisation,
            Authority::User => LayerKind::User,
            Authority::Approved
            | Authority::Unapproved
            | Authority::Superseded
            | Authority::InSkill
            | Authority::Case => LayerKind::Project,
            Authority::Flags => LayerKind::Flags,
            Authority::Default => LayerKind::BuiltIn,
        };
        LayerRank { kind, order: self.order }
    }

    /// Which of the five layers it is.
    pub fn kind(&self) -> &'static str {
        self.rank().kind.name()
    }

    /// Whether its grants, waivers and raised trust count.
    pub fn may_loosen(&self) -> bool {
        self.was_approved() && !self.is_superseded()
    }

    /// Whether the operator wrote or approved these very bytes, so that its callers, its audit log
    /// and the names of its secrets count.
    pub fn was_approved(&self) -> bool {
        !matches!(self.authority, Authority::Unapproved | Authority::InSkill | Authority::Case)
    }

    pub fn is_superseded(&self) -> bool {
        self.authority == Authority::Superseded
    }
}
