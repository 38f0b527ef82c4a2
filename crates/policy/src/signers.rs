//! A layer's `signers`, and which layers accept which signer of a skill.

use std::path::{Path, PathBuf};

use skillbridge_base::digest::Digest;
use skillbridge_base::problem::{Position, Problem};
use skillbridge_base::words::fold;
use skillbridge_scan::{Finding, Severity};
use skillbridge_skill::Signature;
use skillbridge_skill::signature::{self, Checked, Signer};

use super::ceiling::Grant;
use super::layer::Layer;
use super::nodes::{Field, Parsed};
use super::origin::Origin;
use super::rank::LayerRank;
use super::selector::Identity;
use super::{PolicyEngine, grants};

/// Given a key's path as policy names it, reads the key. It may come from a copy of the layer.
pub(crate) type ReadKey<'a> = &'a mut dyn FnMut(&Path) -> Result<Vec<u8>, String>;

#[expect(clippy::disallowed_methods, reason = "no permit: policy is what the gate is made of")]
pub(crate) fn read_key(file: &Path) -> Result<Vec<u8>, String> {
    skillbridge_base::files::read(file, super::MAX_FILE_BYTES).map_err(|error| error.to_string())
}

#[derive(Debug)]
pub struct SignerEntry {
    /// Folded.
    pub name: String,
    pub file: PathBuf,
    /// The digest of that file.
    pub digest: Digest,
    pub origin: Origin,
    signer: Signer,
}

impl SignerEntry {
    pub(crate) fn parse(name: &str, field: &Field, base: &Path, read: ReadKey) -> Parsed<Self> {
        let section = field.section()?;
        let (item, parse, holds): (_, fn(&[u8]) -> _, _) =
            match (section.get("certificate"), section.get("publicKey")) {
                (Some(item), None) => (item, Signer::from_certificates, "certificate"),
                (None, Some(item)) => {
                    (item, Signer::from_public_key, "ECDSA public key on P-256, P-384 or P-521")
                }
                _ => {
                    return Err(
                        field.invalid("needs one of `certificate` and `publicKey`", "name one PEM file")
                    );
                }
            };
        if name.trim().is_empty() {
            return Err(field.invalid("has an empty name", "name the signer"));
        }
        let (start, rest) = grants::split_start(&item.text()?, base)
            .map_err(|why| item.invalid(why, "write the whole path"))?;
        let file = start.join(rest);
        let bytes = read(&file).map_err(|why| {
            item.invalid(
                &format!("cannot be read from {}: {why}", file.display()),
                "write the path of a PEM file",
            )
        })?;
        let signer = parse(&bytes).ok_or_else(|| {
            let remedy = "`certificate` takes a file that has BEGIN CERTIFICATE, and `publicKey` one that has \
                          BEGIN PUBLIC KEY, as `openssl pkey -in KEY -pubout` writes it";
            item.invalid(&format!("holds no {holds} in PEM"), remedy)
        })?;
        Ok(Self { name: fold(name.trim()), file, digest: Digest::of(bytes), origin: field.origin(), signer })
    }
}

/// A signer, with the layer that names it.
#[derive(Debug)]
struct Named {
    name: String,
    rank: LayerRank,
    /// Whether other layers may rely on it. Otherwise it serves only the restrictions of its own layer.
    is_in_force: bool,
}

/// What the layers make of one skill's signature.
#[derive(Debug, Default)]
pub(crate) struct Signed {
    pub(crate) signature: Option<Signature>,
    pub(crate) finding: Option<Finding>,
    accepted: Vec<Named>,
    /// The names of the signers whose keys made the signature, whether or not it still counts.
    pub(crate) authors: Vec<String>,
}

impl Signed {
    pub(crate) fn of(engine: &PolicyEngine, skill: Identity) -> Self {
        let entries =
            engine.layers().flat_map(|layer| layer.document.signers.iter().map(move |entry| (layer, entry)));
        let entries: Vec<_> = entries.collect();
        let signers = Vec::from_iter(entries.iter().map(|(_, entry)| &entry.signer));
        let Some(Checked { mut signature, accepted, authors }) =
            signature::check(skill.entry, skill.snapshot, &signers)
        else {
            return Self::default();
        };
        let named = |index: usize| {
            let &(layer, entry) = entries.get(index)?;
            let is_in_force = engine.why_signer_is_void(layer, entry).is_none();
            Some(Named { name: entry.name.clone(), rank: layer.rank(), is_in_force })
        };
        let accepted: Vec<_> = accepted.into_iter().filter_map(named).collect();
        signature.signer = accepted.iter().find(|named| named.is_in_force).map(|named| named.name.clone());
        if let Some(void) = accepted.first().filter(|_| signature.signer.is_none()) {
            let message =
                format!("the signer `{}` is not in force, so the skill counts as unsigned", void.name);
            let remedy = "`skillbridge policy show` says why";
            signature.unaccepted = Some(Problem::new("signature.unknown_signer", message, remedy));
        }
        Self {
            finding: signature.failure.as_ref().map(|failure| finding(failure, skill.snapshot.digest)),
            authors: authors.into_iter().filter_map(named).map(|named| named.name).collect(),
            signature: Some(signature),
            accepted,
        }
    }

    pub(crate) fn is_accepted(&self) -> bool {
        !self.accepted.is_empty()
    }

    /// The skill's signers as one layer knows them. A lower layer cannot make a skill count as signed for a higher
    /// one, unless that one's ceiling has `signers: true`.
    pub(crate) fn known_to(&self, layer: &Layer) -> Vec<&str> {
        let (rank, delegates) =
            (layer.rank(), layer.document.ceiling.signers.as_ref().is_some_and(|set| set.value));
        let is_known = |named: &&Named| match named.is_in_force {
            true => delegates || !rank.binds(named.rank),
            false => named.rank == rank && !layer.may_loosen(),
        };
        self.accepted.iter().filter(is_known).map(|named| named.name.as_str()).collect()
    }
}

/// Its fingerprint changes with any file of the skill, so that a waiver can be limited to these bytes.
fn finding(failure: &Problem, skill: Digest) -> Finding {
    let mut finding =
        Finding::new(signature::FAILED_RULE, Severity::High, "signature", signature::FILE, Position::START);
    (finding.message, finding.remedy) = (failure.message.clone(), failure.remedy.clone());
    finding.fingerprint = Digest::of_named([(failure.code, skill)]).hex(16);
    finding
}

impl PolicyEngine {
    /// Why no skill counts as signed by this entry, if none does.
    pub fn why_signer_is_void(&self, layer: &Layer, entry: &SignerEntry) -> Option<String> {
        let above =
            self.layers().take_while(|other| other.rank() < layer.rank()).filter(|other| other.may_loosen());
        let namesake = above.flat_map(|other| &other.document.signers).find(|other| other.name == entry.name);
        if !layer.may_loosen() {
            Some("its layer is not approved".into())
        } else if let Some(bound) = self.exceeded(Grant::Signer).binding(layer.rank()) {
            Some(format!("it goes beyond `ceiling.signers` at {}", bound.origin))
        } else {
            namesake.map(|other| format!("{} has a signer of that name", other.origin))
        }
    }

    pub fn has_signer(&self, name: &str) -> bool {
        self.layers().flat_map(|layer| &layer.document.signers).any(|entry| entry.name == name)
    }
}
