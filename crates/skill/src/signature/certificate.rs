//! What is needed of an X.509 certificate beyond the check of its chain.

use x509_parser::prelude::{ASN1Time, FromDer, X509Certificate};

use super::fault::{Fault, quoted};

#[derive(Debug)]
pub(super) struct Certificate {
    pub(super) der: Vec<u8>,
    pub(super) name: String,
    /// A DER `SubjectPublicKeyInfo`.
    pub(super) key: Vec<u8>,
    pub(super) not_before: ASN1Time,
    not_after: ASN1Time,
    /// The chain's verifier does not look at the key usage.
    pub(super) may_sign_code: bool,
}

impl Certificate {
    pub(super) fn parse(der: &[u8]) -> Result<Self, Fault> {
        let malformed = || Fault::Malformed("a certificate is not valid X.509".into());
        let (_, parsed) = X509Certificate::from_der(der).map_err(|_| malformed())?;
        let usage = parsed.key_usage().map_err(|_| malformed())?.map(|usage| usage.value.digital_signature());
        let extended =
            parsed.extended_key_usage().map_err(|_| malformed())?.map(|usage| usage.value.code_signing);
        let name = parsed.subject().iter_common_name().find_map(|name| name.as_str().ok());
        Ok(Self {
            der: der.into(),
            name: quoted(name.unwrap_or("unnamed")),
            key: parsed.public_key().raw.into(),
            not_before: parsed.validity().not_before,
            not_after: parsed.validity().not_after,
            may_sign_code: usage.or(extended).is_some() && usage != Some(false) && extended != Some(false),
        })
    }

    /// Nothing proves when a skill was signed, so its certificates must be valid now.
    pub(super) fn lapse(&self) -> Option<Fault> {
        let (now, day) = (ASN1Time::now(), |time: ASN1Time| time.to_datetime().date().to_string());
        if now > self.not_after {
            Some(Fault::Expired(self.name.clone(), day(self.not_after)))
        } else {
            (now < self.not_before).then(|| Fault::NotYetValid(self.name.clone(), day(self.not_before)))
        }
    }
}
