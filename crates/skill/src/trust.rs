use std::fmt;

use serde::{Deserialize, Serialize};
use skillbridge_base::yaml::unquote;

/// How far the operator trusts a skill, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Trust {
    /// Never activated.
    Untrusted,
    /// From a third party. Its scripts do not run by default.
    Community,
    /// The default.
    Local,
    /// Vouched for by the operator.
    Trusted,
}

impl Trust {
    #[doc(hidden)]
    pub const ALL: [Self; 4] = [Self::Untrusted, Self::Community, Self::Local, Self::Trusted];
    #[doc(hidden)]
    pub const CHOICES: &str = "untrusted, community, local or trusted";

    #[doc(hidden)]
    pub fn parse(text: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|trust| unquote(text).eq_ignore_ascii_case(trust.name()))
    }

    #[doc(hidden)]
    pub fn name(self) -> &'static str {
        match self {
            Self::Untrusted => "untrusted",
            Self::Community => "community",
            Self::Local => "local",
            Self::Trusted => "trusted",
        }
    }
}

impl fmt::Display for Trust {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
