//! Signatures in the OpenSSF Model Signing format. docs/reference/signatures.md is the manual.
//!
//! Two questions are kept apart: whether the files are those that were signed, and whose key signed them.

mod bundle;
mod certificate;
mod fault;
mod sign;
mod signer;
mod statement;

use std::collections::BTreeSet;

use serde::Serialize;
use skillbridge_base::digest::Digest;
use skillbridge_base::problem::Problem;

use self::bundle::Bundle;
use self::fault::Fault;
pub use self::sign::{SignedFolder, SigningKey};
use self::signer::Recognition;
pub use self::signer::Signer;
use self::statement::Statement;
use crate::ledger::Difference;
use crate::{Entry, Item, Snapshot};

pub const FILE: &str = "skill.oms.sig";
/// The rule id of the finding for a signature that fails.
pub const FAILED_RULE: &str = "signature.failed";

/// What a skill's `skill.oms.sig` shows, under the policy in force.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Signature {
    /// The name that policy gives the signer. It is `None` if the skill does not count as signed.
    pub signer: Option<String>,
    /// The digest of the signed files alone. Unlike the skill's own, it stays the same when the signature file or a
    /// file that it leaves out changes, so it is the one by which to revoke a release.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// Why the signature fails, if it does. That is a high finding.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Problem>,
    /// Why the signer is not accepted, whether or not the signature also fails.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unaccepted: Option<Problem>,
    /// The files that are not as they were signed.
    #[serde(flatten)]
    pub difference: Difference,
    /// The files that the signature leaves out. A signed skill neither serves nor runs them.
    pub unsigned_files: BTreeSet<String>,
}

/// A signature, with which of the given signers made it. Signers are named by their positions.
pub struct Checked {
    /// Its `signer` is for the caller to fill in.
    pub signature: Signature,
    /// The signers under whose names the skill counts as signed.
    pub accepted: Vec<usize>,
    /// The signers whose keys made it, even if the files have changed or the certificate has expired.
    pub authors: Vec<usize>,
}

/// `None` if the skill has no signature.
pub fn check(entry: &Entry, snapshot: &Snapshot, signers: &[&Signer]) -> Option<Checked> {
    let bytes = read(snapshot, snapshot.item(FILE)?);
    let mut checked = Checked {
        signature: Signature {
            signer: None,
            digest: None,
            failure: None,
            unaccepted: None,
            difference: Difference::default(),
            unsigned_files: BTreeSet::new(),
        },
        accepted: Vec::new(),
        authors: Vec::new(),
    };
    if let Err(fault) = bytes.and_then(|bytes| checked.examine(&bytes, entry, snapshot, signers)) {
        checked.accepted.clear();
        checked.note(&fault);
    }
    Some(checked)
}

#[expect(clippy::disallowed_methods, reason = "no permit: the signature gives the gate its facts")]
fn read(snapshot: &Snapshot, item: &Item) -> Result<Vec<u8>, Fault> {
    match item {
        Item::File(file) if file.size <= bundle::MAX_BYTES => snapshot
            .reader()
            .and_then(|reader| reader.read(file))
            .map_err(|problem| Fault::Malformed(problem.message)),
        Item::File(_) => Err(Fault::TooLarge),
        Item::Refused(problem) if problem.code == "resource.too_large" => Err(Fault::TooLarge),
        _ => Err(Fault::Malformed("it is not a regular file".into())),
    }
}

impl Checked {
    fn examine(
        &mut self,
        bytes: &[u8],
        entry: &Entry,
        snapshot: &Snapshot,
        signers: &[&Signer],
    ) -> Result<(), Fault> {
        let bundle = Bundle::parse(bytes)?;
        self.recognise(&bundle, signers)?;
        // The statement of an unknown signer is read too, since its changed files are reported all the same.
        let statement = Statement::parse(&bundle.payload)?;
        let files = statement.files.iter().map(|(path, digest)| (path.as_str(), *digest));
        self.signature.digest = Some(Digest::of_named(files).to_string());
        (self.signature.difference, self.signature.unsigned_files) = statement.compare(snapshot);
        statement.judge(entry, &self.signature)
    }

    fn recognise(&mut self, bundle: &Bundle, signers: &[&Signer]) -> Result<(), Fault> {
        let (claim, mut refusal) = (signer::Claim::of(bundle)?, None);
        for (index, signer) in signers.iter().enumerate() {
            match signer.recognise(&claim)? {
                Recognition::Other => continue,
                Recognition::Accepted => self.accepted.push(index),
                Recognition::Refused(fault) => refusal = Some(fault),
            }
            self.authors.push(index);
        }
        if self.accepted.is_empty() {
            self.note(&refusal.unwrap_or_else(|| claim.unknown()));
        }
        Ok(())
    }

    fn note(&mut self, fault: &Fault) {
        let Signature { failure, unaccepted, .. } = &mut self.signature;
        *if fault.is_failure() { failure } else { unaccepted } = Some(fault.problem());
    }
}

impl Signature {
    /// The files that a report should name as left out.
    #[doc(hidden)]
    pub fn left_out(&self) -> impl Iterator<Item = &String> {
        self.unsigned_files.iter().filter(|path| self.signer.is_some() && *path != FILE)
    }

    /// One phrase for a report.
    #[doc(hidden)]
    pub fn describe(&self) -> String {
        let problems = self.failure.iter().chain(&self.unaccepted).map(|problem| problem.message.as_str());
        self.signer
            .as_ref()
            .map_or_else(|| Vec::from_iter(problems).join("; "), |name| format!("signed by {name}"))
    }
}

/// No bytes cause a panic, and every refusal has a cause and a remedy.
#[cfg(any(fuzzing, test))]
pub(crate) fn read_any(bytes: &[u8]) {
    let read = || {
        let bundle = Bundle::parse(bytes)?;
        let statement = Statement::parse(&bundle.payload).map(drop);
        signer::Claim::of(&bundle).map(|claim| claim.unknown()).and(statement)
    };
    // A fuzzer would hardly find its way through base64, so the bytes are also tried as each inner part.
    let inner = [Statement::parse(bytes).map(drop), certificate::Certificate::parse(bytes).map(drop)];
    for fault in inner.into_iter().chain([read()]).filter_map(Result::err) {
        let Problem { message, remedy, .. } = fault.problem();
        assert!(!message.is_empty() && message.len() < 4096 && !remedy.is_empty());
    }
}
