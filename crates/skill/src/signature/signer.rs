//! The keys and root certificates that policy trusts, and whether one of them made a signature.

use std::time::Duration;

use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_ASN1, ECDSA_P384_SHA384_ASN1, ECDSA_P521_SHA512_ASN1, EcdsaVerificationAlgorithm,
    ParsedPublicKey,
};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, SubjectPublicKeyInfoDer, UnixTime};
use skillbridge_base::digest::Digest;
use skillbridge_base::text;
use webpki::{EndEntityCert, ExtendedKeyUsageValidator, KeyPurposeIdIter, KeyUsage};

use super::bundle::{Bundle, Material, signed_bytes};
use super::certificate::Certificate;
use super::fault::{Fault, quoted};

const ALGORITHMS: [&EcdsaVerificationAlgorithm; 3] =
    [&ECDSA_P256_SHA256_ASN1, &ECDSA_P384_SHA384_ASN1, &ECDSA_P521_SHA512_ASN1];
/// The object identifier 1.3.6.1.5.5.7.3.3, in DER.
const CODE_SIGNING: &[u8] = &[0x2b, 6, 1, 5, 5, 7, 3, 3];

/// One entry of a policy's `signers`.
#[derive(Debug)]
pub struct Signer(Trusted);

#[derive(Debug)]
enum Trusted {
    /// A DER `SubjectPublicKeyInfo`.
    Key(Vec<u8>),
    Certificates(Vec<Certificate>),
}

pub(super) enum Recognition {
    Other,
    Accepted,
    /// The signature is this signer's, and does not count.
    Refused(Fault),
}

/// A bundle's signature, with the certificates that it brings.
pub(super) struct Claim<'a> {
    bundle: &'a Bundle,
    /// If there are any, the first has made the signature.
    chain: Vec<Certificate>,
}

fn parse_key(key: &[u8]) -> Option<ParsedPublicKey> {
    ALGORITHMS.into_iter().find_map(|algorithm| ParsedPublicKey::new(algorithm, key).ok())
}

/// What a bundle has in place of a key: the SHA-256 of its PEM text.
pub(super) fn hint_for(key: &[u8]) -> String {
    // A line of 64 characters holds 48 bytes.
    let lines: String = key.chunks(48).map(|line| STANDARD.encode(line) + "\n").collect();
    Digest::of(format!("-----BEGIN PUBLIC KEY-----\n{lines}-----END PUBLIC KEY-----\n")).hex(32)
}

/// The certificates of a PEM file, of which there is at least one.
pub(super) fn certificates_in(pem: &[u8]) -> Option<Vec<Certificate>> {
    let text = text::decode(pem).text;
    let all = CertificateDer::pem_slice_iter(text.as_bytes()).map(|der| Certificate::parse(&der.ok()?).ok());
    all.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
}

impl<'a> Claim<'a> {
    pub(super) fn of(bundle: &'a Bundle) -> Result<Self, Fault> {
        let Material::Chain(chain) = &bundle.material else { return Ok(Self { bundle, chain: Vec::new() }) };
        let claim = Self {
            bundle,
            chain: chain.iter().map(|der| Certificate::parse(der)).collect::<Result<_, _>>()?,
        };
        match claim.chain.first() {
            Some(leaf) if parse_key(&leaf.key).is_none() => {
                Err(Fault::Unsupported("a key other than ECDSA on P-256, P-384 or P-521".into()))
            }
            Some(leaf) if claim.is_made_by(&leaf.key) => Ok(claim),
            _ => Err(Fault::Forged),
        }
    }

    fn is_made_by(&self, key: &[u8]) -> bool {
        let Bundle { payload, signature, .. } = self.bundle;
        parse_key(key).is_some_and(|key| key.verify_sig(&signed_bytes(payload), signature).is_ok())
    }

    /// The fault if no signer recognises it.
    pub(super) fn unknown(&self) -> Fault {
        match (&self.bundle.material, self.chain.last()) {
            (_, Some(root)) => Fault::UnknownSigner(format!("the certificate `{}`", root.name)),
            (Material::KeyHint(hint), _) => {
                Fault::UnknownSigner(format!("the key `{}`", quoted(text::part(hint, ..16))))
            }
            _ => Fault::Keyless,
        }
    }

    /// Whether the chain leads to this root. The bundle's own root is only one more intermediate.
    fn leads_to(&self, root: &Certificate, time: UnixTime, usage: impl ExtendedKeyUsageValidator) -> bool {
        let chain = Vec::from_iter(self.chain.iter().map(|own| CertificateDer::from(own.der.as_slice())));
        let root = CertificateDer::from(root.der.as_slice());
        let verify = || {
            let (leaf, intermediates) = chain.split_first()?;
            let (leaf, anchors) =
                (EndEntityCert::try_from(leaf).ok()?, [webpki::anchor_from_trusted_cert(&root).ok()?]);
            let algorithms = webpki::ALL_VERIFICATION_ALGS;
            leaf.verify_for_usage(algorithms, &anchors, intermediates, time, usage, None, None).ok().map(drop)
        };
        chain.first() == Some(&root) || verify().is_some()
    }

    fn recognise(&self, root: &Certificate) -> Recognition {
        let Some(leaf) = self.chain.first() else { return Recognition::Other };
        if self.leads_to(root, UnixTime::now(), KeyUsage::required_if_present(CODE_SIGNING)) {
            let purpose = (!leaf.may_sign_code).then(|| Fault::WrongPurpose(leaf.name.clone()));
            return leaf
                .lapse()
                .or(root.lapse())
                .or(purpose)
                .map_or(Recognition::Accepted, Recognition::Refused);
        }
        // It may be this signer's all the same, which matters for the message and for a revocation.
        let starts = self.chain.iter().filter_map(|own| u64::try_from(own.not_before.timestamp()).ok());
        let mut times = starts.map(|seconds| UnixTime::since_unix_epoch(Duration::from_secs(seconds)));
        if !times.any(|time| self.leads_to(root, time, AnyPurpose)) {
            return Recognition::Other;
        }
        let lapse = self.chain.iter().find_map(Certificate::lapse);
        Recognition::Refused(lapse.unwrap_or_else(|| Fault::WrongPurpose(leaf.name.clone())))
    }
}

struct AnyPurpose;

impl ExtendedKeyUsageValidator for AnyPurpose {
    fn validate(&self, _: KeyPurposeIdIter<'_, '_>) -> Result<(), webpki::Error> {
        Ok(())
    }
}

impl Signer {
    /// `None` unless the text holds an ECDSA public key on P-256, P-384 or P-521, in PEM.
    pub fn from_public_key(pem: &[u8]) -> Option<Self> {
        let key = SubjectPublicKeyInfoDer::from_pem_slice(text::decode(pem).text.as_bytes()).ok()?;
        parse_key(&key).map(|_| Self(Trusted::Key(key.to_vec())))
    }

    /// `None` unless the text holds one or more certificates in PEM.
    pub fn from_certificates(pem: &[u8]) -> Option<Self> {
        certificates_in(pem).map(|roots| Self(Trusted::Certificates(roots)))
    }

    pub(super) fn recognise(&self, claim: &Claim) -> Result<Recognition, Fault> {
        match (&self.0, &claim.bundle.material) {
            (_, Material::Keyless) => Ok(Recognition::Other),
            (Trusted::Key(key), _) if claim.is_made_by(key) => Ok(Recognition::Accepted),
            (Trusted::Key(key), Material::KeyHint(hint)) if *hint == hint_for(key) => Err(Fault::Forged),
            (Trusted::Key(_), _) => Ok(Recognition::Other),
            (Trusted::Certificates(roots), _) => {
                let answers = roots.iter().map(|root| claim.recognise(root));
                let best = answers.min_by_key(|answer| match answer {
                    Recognition::Accepted => 0,
                    Recognition::Refused(_) => 1,
                    Recognition::Other => 2,
                });
                Ok(best.unwrap_or(Recognition::Other))
            }
        }
    }
}
