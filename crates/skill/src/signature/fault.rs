//! Each reason for which a skill with a signature does not count as signed.

use skillbridge_base::problem::Problem;

use super::bundle::MAX_BYTES;

/// The texts in these come from the skill, and have been cut to length.
#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("the signature file ends too early")]
    Truncated,
    #[error("the signature file is larger than {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("the signature file cannot be read: {0}")]
    Malformed(String),
    #[error("the signature's `{0}` is `{1}`, so it is not a signature of a skill's files")]
    WrongType(&'static str, String),
    #[error("the signature lists `{0}`, which is not a path within the skill")]
    PathOutside(String),
    #[error("the signature was not made over this list of files by the key that it names")]
    Forged,
    #[error("the signature is that of another skill, `{0}`")]
    OtherSkill(String),
    #[error("the files are not as they were signed ({0})")]
    FilesDiffer(String),
    #[error("the signature leaves out `{0}`")]
    Incomplete(String),
    #[error("the signature uses {0}, which skillbridge does not verify")]
    Unsupported(String),
    #[error("the signature is keyless, which skillbridge does not verify")]
    Keyless,
    #[error("the signature names {0}, which is not among the policy's `signers`")]
    UnknownSigner(String),
    #[error("the signer's certificate `{0}` expired on {1}")]
    Expired(String, String),
    #[error("the signer's certificate `{0}` is not valid before {1}")]
    NotYetValid(String, String),
    #[error("the certificate `{0}` is not meant for signing code")]
    WrongPurpose(String),
}

impl Fault {
    /// Whether it shows damage or tampering. After any other fault the skill merely counts as unsigned.
    pub(super) fn is_failure(&self) -> bool {
        !matches!(
            self,
            Self::Unsupported(_)
                | Self::Keyless
                | Self::UnknownSigner(_)
                | Self::Expired(..)
                | Self::NotYetValid(..)
                | Self::WrongPurpose(_)
        )
    }

    pub(super) fn problem(&self) -> Problem {
        let restore = "install it again from its publisher; if the change is your own, \
                       run `skillbridge sign` on it or remove skill.oms.sig";
        let other_form = "ask its publisher to sign its files with SHA-256, and an ECDSA key or certificate";
        let (code, remedy) = match self {
            Self::Truncated => ("signature.truncated", restore),
            Self::TooLarge => ("signature.too_large", restore),
            Self::Malformed(_) => ("signature.malformed", restore),
            Self::WrongType(..) => ("signature.wrong_type", restore),
            Self::PathOutside(_) => ("signature.path_outside", restore),
            Self::Forged => ("signature.forged", restore),
            Self::OtherSkill(_) => ("signature.other_skill", restore),
            Self::FilesDiffer(_) => ("signature.files_differ", restore),
            Self::Incomplete(_) => ("signature.incomplete", restore),
            Self::Unsupported(_) => ("signature.unsupported", other_form),
            Self::Keyless => ("signature.keyless", other_form),
            Self::UnknownSigner(_) => (
                "signature.unknown_signer",
                "get the publisher's root certificate or public key from them, not from the skill, and add it to `signers`",
            ),
            Self::Expired(..) => {
                ("signature.expired", "ask its publisher to sign it with a valid certificate")
            }
            Self::NotYetValid(..) => ("signature.not_yet_valid", "check this machine's clock"),
            Self::WrongPurpose(_) => (
                "signature.wrong_purpose",
                "sign with a certificate whose key usage is `digitalSignature` or whose extended key usage is `codeSigning`",
            ),
        };
        let consequence = if self.is_failure() { "" } else { ", so the skill counts as unsigned" };
        Problem::new(code, format!("{self}{consequence}"), remedy)
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        // The parser's own message quotes the text, and a model may read ours.
        let (line, column) = (error.line(), error.column());
        match error.classify() {
            serde_json::error::Category::Eof => Self::Truncated,
            serde_json::error::Category::Data => Self::Malformed(format!(
                "a member is missing, repeated or of the wrong type at {line}:{column}"
            )),
            _ => Self::Malformed(format!("it is not JSON at {line}:{column}")),
        }
    }
}

/// A skill's own text for a message that a model may read. It is too short, and too plain, to be an instruction.
pub(super) fn quoted(text: &str) -> String {
    const MAX_CHARS: usize = 80;
    let plain = text.chars().map(|c| if c.is_whitespace() || c.is_control() || c == '`' { '_' } else { c });
    plain.take(MAX_CHARS).chain(text.chars().nth(MAX_CHARS).map(|_| '…')).collect()
}
