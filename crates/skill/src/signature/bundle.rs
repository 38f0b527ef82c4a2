//! The outer layer of a signature file: a Sigstore bundle with a DSSE envelope.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use skillbridge_base::text;

use super::fault::{Fault, quoted};

/// Enough for a skill with the most files that one may have.
pub(super) const MAX_BYTES: u64 = 16 << 20;
const MAX_CERTIFICATES: usize = 8;
const MEDIA_TYPE: &str = "application/vnd.dev.sigstore.bundle.v0.3+json";
const OLDER_MEDIA_TYPES: &str = "application/vnd.dev.sigstore.bundle+json;version=0.";
const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";

pub(super) struct Bundle {
    pub(super) material: Material,
    pub(super) payload: Vec<u8>,
    pub(super) signature: Vec<u8>,
}

/// What a bundle says of its own signer. None of it is trusted.
#[derive(Clone)]
pub(super) enum Material {
    /// In DER, with the signing certificate first.
    Chain(Vec<Vec<u8>>),
    /// The SHA-256 of the public key's PEM text, in hexadecimal.
    KeyHint(String),
    Keyless,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Written {
    media_type: String,
    verification_material: Option<WrittenMaterial>,
    dsse_envelope: Option<Envelope>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WrittenMaterial {
    x509_certificate_chain: Option<Chain>,
    public_key: Option<Key>,
    certificate: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Chain {
    certificates: Vec<RawBytes>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawBytes {
    raw_bytes: String,
}

#[derive(Deserialize)]
struct Key {
    #[serde(default)]
    hint: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    payload: String,
    payload_type: String,
    signatures: [Sig; 1],
}

#[derive(Deserialize)]
struct Sig {
    sig: String,
}

impl Bundle {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, Fault> {
        let Written { media_type, verification_material, dsse_envelope } =
            serde_json::from_str(&text::decode(bytes).text)?;
        if media_type != MEDIA_TYPE && !media_type.starts_with(OLDER_MEDIA_TYPES) {
            return Err(Fault::WrongType("mediaType", quoted(&media_type)));
        }
        let lacks = |what: &str| Fault::Malformed(format!("it has no {what}"));
        let Envelope { payload, payload_type, signatures: [Sig { sig }] } =
            dsse_envelope.ok_or_else(|| lacks("`dsseEnvelope`"))?;
        if payload_type != PAYLOAD_TYPE {
            return Err(Fault::WrongType("payloadType", quoted(&payload_type)));
        }
        let decode =
            |text: &str| STANDARD.decode(text).map_err(|_| Fault::Malformed("a value is not base64".into()));
        let material = match verification_material {
            Some(WrittenMaterial { x509_certificate_chain: Some(Chain { certificates }), .. }) => {
                if !(1..=MAX_CERTIFICATES).contains(&certificates.len()) {
                    return Err(lacks(&format!("chain of 1 to {MAX_CERTIFICATES} certificates")));
                }
                Material::Chain(
                    certificates.iter().map(|own| decode(&own.raw_bytes)).collect::<Result<_, _>>()?,
                )
            }
            Some(WrittenMaterial { public_key: Some(Key { hint }), .. }) => Material::KeyHint(hint),
            Some(WrittenMaterial { certificate: Some(_), .. }) => Material::Keyless,
            _ => return Err(lacks("certificate and no public key")),
        };
        Ok(Self { material, payload: decode(&payload)?, signature: decode(&sig)? })
    }

    pub(super) fn to_json(&self) -> Value {
        let (key, value) = match &self.material {
            Material::Chain(chain) => {
                let certificates = chain.iter().map(|der| json!({ "rawBytes": STANDARD.encode(der) }));
                ("x509CertificateChain", json!({ "certificates": Value::from_iter(certificates) }))
            }
            Material::KeyHint(hint) => ("publicKey", json!({ "hint": hint })),
            Material::Keyless => ("certificate", json!({})),
        };
        json!({
            "mediaType": MEDIA_TYPE,
            "verificationMaterial": { key: value, "tlogEntries": [] },
            "dsseEnvelope": {
                "payload": STANDARD.encode(&self.payload),
                "payloadType": PAYLOAD_TYPE,
                "signatures": [{ "sig": STANDARD.encode(&self.signature), "keyid": "" }],
            },
        })
    }
}

/// The bytes that the key signs, which DSSE calls the pre-authentication encoding.
pub(super) fn signed_bytes(payload: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {PAYLOAD_TYPE} {} ", PAYLOAD_TYPE.len(), payload.len()).as_bytes(), payload].concat()
}
