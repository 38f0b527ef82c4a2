//! Serving a file.

use std::path::PathBuf;

use base64::Engine;
use jiff::Timestamp;
use serde::{Serialize, Serializer};
use serde_json::json;
use skillbridge_base::problem::Problem;
use skillbridge_base::text;
use skillbridge_policy::{Read, Subject};
use skillbridge_skill::File;

use crate::Permit;

/// A file of a skill, with the very bytes that were scanned.
#[derive(Clone, Debug)]
pub struct Resource {
    pub(crate) file: File,
    bytes: Vec<u8>,
    text: Option<String>,
    /// Where the file lies on this machine, which its JSON does not tell.
    #[doc(hidden)]
    pub location: PathBuf,
    /// Says so if some of its text does not decode.
    #[doc(hidden)]
    pub warning: Option<Problem>,
}

impl Resource {
    pub(crate) fn read(permit: Permit<Read>, subject: &Subject) -> Result<Self, Problem> {
        let snapshot = &subject.inspection.snapshot;
        let Read { file } = permit.redeem(Some(snapshot))?;
        let bytes = snapshot.reader()?.read(&file)?;
        let text = (!file.binary).then(|| text::decode(&bytes).text.into_owned());
        let folder = subject.skill.folder;
        let (location, warning) = (folder.path.join(file.path.as_path()), file.encoding_warning(folder));
        Ok(Self { location, warning, file, bytes, text })
    }

    /// Its path within the skill. For a link, that of the target.
    pub fn path(&self) -> &str {
        self.file.path.as_str()
    }

    /// Its bytes as they are on disk.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Its text, unless it is binary. Bytes that do not decode are U+FFFD.
    pub fn text(&self) -> Option<&str> {
        self.text.as_deref()
    }

    /// Its media type, guessed from its name where that agrees with its content.
    pub fn mime_type(&self) -> &'static str {
        self.file.mime_type()
    }

    #[doc(hidden)]
    pub fn kind(&self) -> &'static str {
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
        if let (Some(at), Some(members)) = (self.file.damage, value.as_object_mut()) {
            let warning = text::Undecodable(at).problem("resource.encoding", self.file.path.as_path());
            members.insert("warnings".into(), json!([warning]));
        }
        value.serialize(serializer)
    }
}
