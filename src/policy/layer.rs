//! One layer of policy: a `policy.yaml` and the Cedar files beside it, or the operator's flags.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use skillbridge_sandbox::Access;

use super::approval;
use super::cedar::{self, Written};
use super::document::{Document, SkillEntry};
use super::grants::{self, PathGrant};
use super::host::HostPattern;
use super::origin::{Origin, Set};
use crate::base::digest::Digest;
use crate::base::files;
use crate::base::glob::Globs;
use crate::base::places;
use crate::base::problem::Problem;

const FOLDER: &str = ".skillbridge";
const YAML_NAMES: [&str; 2] = ["policy.yaml", "policy.yml"];
const DEFAULTS: &str = include_str!("../../policies/defaults.yaml");
pub(super) const MAX_FILE_BYTES: u64 = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Authority {
    /// Used only where no other layer sets a key.
    Default,
    /// Found in a folder, and perhaps a stranger's. It can do little but tighten.
    Unapproved,
    /// Found in a skill's folder. It can only tighten.
    InSkill,
    Approved,
    Flags,
    /// Not even a flag overrides it.
    Organisation,
}

#[derive(Debug)]
pub(crate) struct Layer {
    pub(super) authority: Authority,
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
            folder: PathBuf::new(),
            digest: Digest::of(""),
            files: Vec::new(),
            named: None,
            document,
            cedar: Vec::new(),
        }
    }

    pub(super) fn defaults() -> Result<Self, Problem> {
        let document =
            Document::parse(DEFAULTS.as_bytes(), "policies/defaults.yaml".as_ref(), "".as_ref(), true)?;
        Ok(Self::without_files(Authority::Default, document))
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
            selector: None,
            origin: Origin::Flag { flag: "flags" },
            trust: None,
            paths: paths.collect(),
            env,
            secrets: Vec::new(),
            hosts: flags
                .hosts
                .iter()
                .cloned()
                .map(set("--allow-host"))
                .map(HostPattern::parse)
                .collect::<Result<_, _>>()?,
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

    /// The layer that `--policy` names: a YAML file, a Cedar file, or their folder.
    pub(super) fn named(given: &Path) -> Result<Self, Problem> {
        let path = files::absolute(given).and_then(|path| Ok((fs::metadata(&path)?.is_dir(), path)));
        let (is_folder, path) = path.map_err(|error| unreadable(given, &error))?;
        let folder = if is_folder { &path } else { path.parent().unwrap_or(&path) };
        let mut listing = Listing::of(folder)?;
        if !is_folder && !is_cedar(&path) {
            listing.yaml = vec![path.clone()];
        }
        if listing.is_empty() {
            return Err(unreadable(given, &"it holds no policy.yaml and no .cedar file"));
        }
        Ok(Self { named: Some(path.clone()), ..Self::read(folder, &listing, Authority::Approved)? })
    }

    /// The organisation's layers. A folder that is named must be there.
    pub(super) fn organisation() -> Result<Vec<Self>, Problem> {
        let standard = Path::new(places::ORGANISATION);
        let is_absent =
            fs::symlink_metadata(standard).is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
        let folders =
            (!is_absent).then(|| standard.to_owned()).into_iter().chain(places::named_organisation());
        folders.map(|folder| Self::read(&folder, &Listing::of(&folder)?, Authority::Organisation)).collect()
    }

    /// The layer in a `.skillbridge` folder, unless the folder holds no policy.
    pub(crate) fn found(folder: &Path) -> Result<Option<Self>, Problem> {
        let listing = Listing::of(folder)?;
        if listing.is_empty() {
            return Ok(None);
        }
        let mut layer = Self::read(folder, &listing, Authority::Unapproved)?;
        if approval::holds_for(&layer)? {
            layer.authority = Authority::Approved;
        }
        Ok(Some(layer))
    }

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
        Ok(Self { authority, folder, digest, files, named: None, document, cedar: policies })
    }

    /// The places by which its entries and waivers know their skills.
    pub(crate) fn anchors(&self) -> impl Iterator<Item = &Globs> {
        let entries = self.document.skills.iter().filter_map(|entry| entry.selector.as_ref());
        entries
            .chain(self.document.waivers.iter().map(|waiver| &waiver.selector))
            .filter_map(|selector| selector.path.as_ref())
    }

    /// Whether its grants, waivers and raised trust count.
    pub(crate) fn may_loosen(&self) -> bool {
        !matches!(self.authority, Authority::Unapproved | Authority::InSkill)
    }
}

/// Each `.skillbridge` at or above a folder, nearest first.
pub(crate) fn found_above(start: &Path) -> Vec<PathBuf> {
    let projects = start.ancestors().filter(|above| fs::symlink_metadata(above.join(FOLDER)).is_ok());
    projects.map(|project| project.canonicalize().unwrap_or_else(|_| project.into()).join(FOLDER)).collect()
}

struct Listing {
    yaml: Vec<PathBuf>,
    cedar: Vec<PathBuf>,
}

impl Listing {
    fn of(folder: &Path) -> Result<Self, Problem> {
        let paths = fs::read_dir(folder)
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>());
        let mut paths = paths.map_err(|error| unreadable(folder, &error))?;
        paths.sort();
        let is_yaml = |path: &&PathBuf| {
            path.file_name().is_some_and(|name| YAML_NAMES.iter().any(|yaml| name.eq_ignore_ascii_case(yaml)))
        };
        Ok(Self {
            yaml: paths.iter().filter(is_yaml).cloned().collect(),
            cedar: paths.into_iter().filter(|path| is_cedar(path)).collect(),
        })
    }

    fn is_empty(&self) -> bool {
        self.yaml.is_empty() && self.cedar.is_empty()
    }
}

fn is_cedar(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cedar"))
}

fn unreadable(path: &Path, why: &dyn std::fmt::Display) -> Problem {
    Problem::new(
        "policy.unreadable",
        format!("cannot read the policy: {why}"),
        "correct the path, or make it a readable regular file",
    )
    .at(path)
}

/// Where the relative paths of a policy in this folder start.
pub(super) fn base_of(folder: &Path) -> &Path {
    folder.parent().filter(|_| folder.ends_with(FOLDER)).unwrap_or(folder)
}

/// The YAML file of the nearest project layer, or where a new one would lie.
pub(crate) fn project_file(cwd: &Path) -> PathBuf {
    let folder = found_above(cwd).into_iter().next().unwrap_or(cwd.join(FOLDER));
    let [usual, other] = YAML_NAMES.map(|name| folder.join(name));
    if other.exists() { other } else { usual }
}
