//! Serving a file.

use std::path::PathBuf;

use base64::Engine;
use jiff::Timestamp;
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::base::problem::Problem;
use crate::base::text;
use crate::policy::{Permit, Read, Subject};
use crate::skill::File;

/// A file of a skill, with the very bytes that were scanned.
#[derive(Clone, Debug)]
pub struct Resource {
    pub(super) file: File,
    bytes: Vec<u8>,
    text: Option<String>,
    /// Where the file lies on this machine, which its JSON does not tell.
    pub(crate) location: PathBuf,
}

impl Resource {
    #[expect(clippy::disallowed_methods, reason = "permit: it takes the read's")]
    pub(super) fn read(permit: Permit<Read>, subject: &Subject) -> Result<Self, Problem> {
        let snapshot = &subject.inspection.snapshot;
        let Read { file } = permit.redeem(Some(snapshot))?;
        let bytes = snapshot.reader()?.read(&file)?;
        let text = (!file.binary).then(|| text::decode(&bytes).text.into_owned());
        Ok(Self { location: subject.skill.folder.path.join(file.path.as_path()), file, bytes, text })
    }

    /// Its path within the skill. For a link, that of the target.
    pub fn path(&self) -> &str {
        self.file.path.as_str()
    }

    /// Its bytes as they are on disk.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Its text, from whatever encoding it was saved in, unless it is binary.
    pub fn text(&self) -> Option<&str> {
        self.text.as_deref()
    }

    /// Its media type, guessed from its name where that agrees with its content.
    pub fn mime_type(&self) -> &'static str {
        self.file.mime_type()
    }

    pub(super) fn kind(&self) -> &'static str {
        if self.file.binary { "binary" } else { "text" }
    }
}

impl Serialize for Resource {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let extension = self.file.path.extension();
        let modified = self.file.modified.and_then(|time| Timestamp::try_from(time).ok()).unwrap_or_default();
        let mut value = json!({
            "type": self.kind(),
            "path": self.path(),
            "content": self.text.clone().unwrap_or_else(|| base64::prelude::BASE64_STANDARD.encode(&self.bytes)),
            "metadata": {
                "path": self.path(),
                "size": self.file.size,
                "mimeType": self.mime_type(),
                "extension": if extension.is_empty() { extension } else { format!(".{extension}") },
                "isText": !self.file.binary,
                "modifiedAt": format!("{modified:.3}"),
                "digest": self.file.digest.to_string(),
            },
        });
        if let (true, Some(members)) = (self.file.binary, value.as_object_mut()) {
            members.insert("encoding".into(), "base64".into());
        }
        value.serialize(serializer)
    }
}
