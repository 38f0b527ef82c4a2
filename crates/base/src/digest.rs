//! SHA-256 digests.

use std::fmt::{self, Display};

use sha2::{Digest as _, Sha256};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Digest([u8; 32]);

impl Digest {
    pub const ZERO: Self = Self([0; 32]);

    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// Hashes each name's length (8 bytes, big-endian), the name and its digest, in the order
    /// given. The length keeps different lists from running together into the same bytes.
    pub fn of_named<'a>(parts: impl IntoIterator<Item = (&'a str, Digest)>) -> Self {
        let mut hasher = Sha256::new();
        for (name, digest) in parts {
            hasher.update((name.len() as u64).to_be_bytes());
            hasher.update(name);
            hasher.update(digest.0);
        }
        Self(hasher.finalize().into())
    }

    /// Hashes the bytes of each digest, in the order given.
    pub fn of_digests(digests: impl IntoIterator<Item = Self>) -> Self {
        Self::of(Vec::from_iter(digests.into_iter().flat_map(|digest| digest.0)))
    }

    /// Reads `sha256:` and 64 hexadecimal digits.
    pub fn parse(text: &str) -> Option<Self> {
        let hex = text.strip_prefix("sha256:").filter(|hex| hex.len() == 64)?;
        let mut digits = hex.chars().map(|digit| digit.to_digit(16));
        let mut bytes = [0; 32];
        for byte in &mut bytes {
            *byte = u8::try_from(digits.next()?? * 16 + digits.next()??).ok()?;
        }
        Some(Self(bytes))
    }

    /// The first `bytes` bytes, in hexadecimal.
    pub fn hex(&self, bytes: usize) -> String {
        let halves = self.0.iter().take(bytes).flat_map(|byte| [byte >> 4, byte & 15]);
        halves.filter_map(|half| char::from_digit(half.into(), 16)).collect()
    }
}

impl Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{}", self.hex(32))
    }
}

impl serde::Serialize for Digest {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Digest {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Self::parse(&text)
            .ok_or_else(|| serde::de::Error::custom("a digest is `sha256:` and 64 hexadecimal digits"))
    }
}
