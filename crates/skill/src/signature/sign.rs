//! Signs a skill or a plugin.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_ASN1_SIGNING, ECDSA_P384_SHA384_ASN1_SIGNING, ECDSA_P521_SHA512_ASN1_SIGNING,
    EcdsaKeyPair, KeyPair,
};
use rustls_pki_types::PrivateKeyDer;
use rustls_pki_types::pem::PemObject;
use skillbridge_base::digest::Digest;
use skillbridge_base::problem::Problem;
use skillbridge_base::{files, text};

use super::FILE;
use super::bundle::{self, Bundle, Material, signed_bytes};
use super::fault::Fault;
use super::signer::{certificates_in, hint_for};
use super::statement::Statement;
use crate::{Entry, Item, Snapshot, plugin};

const MAX_PEM_BYTES: u64 = 1 << 20;
/// The reference verifier skips these by default, and would report them as missing if they were signed.
const LEFT_OUT: [&str; 5] = [".git", ".gitattributes", ".github", ".gitignore", FILE];
const HOW_TO_MAKE_A_KEY: &str =
    "make one with `openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-384 -out key.pem`";

pub struct SigningKey {
    pair: EcdsaKeyPair,
    material: Material,
    /// The digest of the key's file, by which a copy of it in a skill is found.
    file_digest: Digest,
}

/// A signature that has not been written yet.
pub struct SignedFolder {
    pub file: PathBuf,
    pub files: usize,
    /// The files that it leaves out.
    pub unsigned_files: Vec<String>,
    text: String,
}

fn invalid_key(file: &Path, message: impl std::fmt::Display, remedy: &str) -> Problem {
    Problem::new("signature.invalid_key", message, remedy).at(file)
}

#[expect(clippy::disallowed_methods, reason = "no skill's file: the operator's key")]
fn read_pem(file: &Path) -> Result<Vec<u8>, Problem> {
    files::read(file, MAX_PEM_BYTES)
        .map_err(|error| invalid_key(file, format!("cannot read it: {error}"), "correct the path"))
}

impl SigningKey {
    /// `chain` holds the key's certificate, and any others up to the root.
    pub fn load(file: &Path, chain: &[PathBuf]) -> Result<Self, Problem> {
        let bytes = read_pem(file)?;
        let pem = text::decode(&bytes).text;
        if pem.contains("ENCRYPTED") {
            let remedy = "decrypt it for the moment of signing, with `openssl pkey -in KEY -out PLAIN`";
            return Err(invalid_key(file, "the key is protected by a password", remedy));
        }
        let pair = PrivateKeyDer::from_pem_slice(pem.as_bytes()).ok().and_then(|key| {
            [
                &ECDSA_P256_SHA256_ASN1_SIGNING, &ECDSA_P384_SHA384_ASN1_SIGNING,
                &ECDSA_P521_SHA512_ASN1_SIGNING,
            ]
            .into_iter()
            .find_map(|algorithm| EcdsaKeyPair::from_private_key_der(algorithm, key.secret_der()).ok())
        });
        let unusable = || {
            invalid_key(
                file,
                "it holds no ECDSA private key on P-256, P-384 or P-521, in PEM",
                HOW_TO_MAKE_A_KEY,
            )
        };
        let pair = pair.ok_or_else(unusable)?;
        let public = pair.public_key().as_der().map_err(|_| unusable())?;
        let material = match chain.first() {
            Some(first) => Material::Chain(chain_for(public.as_ref(), first, chain)?),
            None => Material::KeyHint(hint_for(public.as_ref())),
        };
        Ok(Self { pair, material, file_digest: Digest::of(bytes) })
    }

    #[expect(clippy::disallowed_methods, reason = "no permit: the operator signs, and only digests are kept")]
    pub fn sign(&self, entry: &Entry) -> Result<SignedFolder, Problem> {
        entry.skill().map_err(Problem::clone)?;
        let snapshot = Snapshot::take(&entry.folder, &mut |_| ())?;
        let mut statement = Statement {
            name: entry.folder.name(),
            files: BTreeMap::new(),
            ignored: LEFT_OUT.map(Into::into).into(),
        };
        statement.ignored.retain(|folder| {
            snapshot.paths().all(|path| !path.is_in(folder) || !plugin::is_or_holds_manifest(path.as_str()))
        });
        let mut unsigned_files = Vec::new();
        for (path, item) in snapshot.items().filter(|(path, _)| path.as_str() != FILE) {
            let refuse = |why: &str, remedy: &str| {
                let problem = Problem::new("signature.cannot_sign", format!("`{path}` {why}"), remedy);
                Err(problem.at(&*entry.folder.path.join(path.as_path())))
            };
            match item {
                Item::File(file) if file.digest == self.file_digest => {
                    return refuse("is the signing key", "move the key out of the skill");
                }
                Item::Folder if path.segments().next_back() != Some("__pycache__") => {}
                Item::Folder | Item::Nested => _ = statement.ignored.insert(path.to_string()),
                _ if statement.leaves_out(path.as_str()) => {
                    statement.ignored.insert(path.to_string());
                    unsigned_files.push(path.to_string());
                }
                Item::File(file) => _ = statement.files.insert(path.to_string(), file.digest),
                Item::Link(_) => {
                    return refuse("is a link, which a signature does not cover", "replace it with a copy");
                }
                Item::Refused(problem) => return Err(Problem::clone(problem)),
            }
        }
        let failed = |why: &dyn std::fmt::Display| {
            Problem::new("signature.cannot_sign", why, "keep data and dependencies outside the skill")
                .at(&*entry.folder.path)
        };
        let payload = statement.to_json().to_string().into_bytes();
        let signature =
            self.pair.sign(&SystemRandom::new(), &signed_bytes(&payload)).map_err(|error| failed(&error))?;
        let bundle =
            Bundle { material: self.material.clone(), payload, signature: signature.as_ref().into() };
        let text = format!("{}\n", bundle.to_json());
        if text.len() as u64 > bundle::MAX_BYTES {
            return Err(failed(&Fault::TooLarge));
        }
        Ok(SignedFolder {
            file: entry.folder.canonical.join(FILE),
            files: statement.files.len(),
            unsigned_files,
            text,
        })
    }
}

/// The certificates in these files, with the key's own first.
fn chain_for(key: &[u8], first: &Path, files: &[PathBuf]) -> Result<Vec<Vec<u8>>, Problem> {
    let mut chain = Vec::new();
    for file in files {
        let none = || invalid_key(file, "it holds no certificate in PEM", "convert it with `openssl x509`");
        chain.extend(certificates_in(&read_pem(file)?).ok_or_else(none)?);
    }
    chain.sort_by_key(|certificate| certificate.key != key);
    let leaf = chain.first().filter(|leaf| leaf.key == key);
    let leaf = leaf.ok_or_else(|| {
        invalid_key(first, "no certificate is that of the key", "add the key's own certificate")
    })?;
    match leaf.lapse().or((!leaf.may_sign_code).then(|| Fault::WrongPurpose(leaf.name.clone()))) {
        Some(fault) => Err(fault.problem().with_message(fault).at(first)),
        None => Ok(chain.into_iter().map(|certificate| certificate.der).collect()),
    }
}

impl SignedFolder {
    /// Replaces any earlier signature. A link in its place is not followed.
    #[expect(clippy::disallowed_methods, reason = "it only writes")]
    pub fn write(&self) -> Result<(), Problem> {
        let folder = files::open_folder(self.file.parent().unwrap_or(&self.file));
        folder.and_then(|folder| files::replace_in(&folder, FILE.as_ref(), self.text.as_bytes())).map_err(
            |error| {
                Problem::new(
                    "signature.cannot_sign",
                    format!("cannot write it: {error}"),
                    "make its folder writable",
                )
                .at(&*self.file)
            },
        )
    }
}
