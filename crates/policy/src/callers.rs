//! Who asks the gate, and the groups that policy puts them in.

use skillbridge_base::digest::Digest;

use super::document::CallerEntry;
use super::layer::{Authority, Layer};
use super::rank::LayerKind;
use super::{Origin, PolicyEngine};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    pub surface: &'static str,
    pub name: String,
    pub groups: Vec<String>,
    /// Whether the router or a model chose the action, and not the caller itself.
    pub by_model: bool,
}

impl Caller {
    pub fn new(surface: &'static str, name: impl Into<String>, groups: Vec<String>) -> Self {
        Self { surface, name: name.into(), groups, by_model: false }
    }
}

/// A caller that an HTTP server has admitted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bearer {
    pub name: String,
    /// The hash of the caller's token. `None` if the server asks for no token.
    pub token: Option<Digest>,
}

impl PolicyEngine {
    pub fn has_callers(&self) -> bool {
        self.callers().next().is_some()
    }

    /// Hashes are compared, so the time that this takes tells nothing of a token.
    pub fn bearer_of(&self, token: Digest) -> Option<&str> {
        let layers =
            self.layers().filter(|layer| self.accepts_callers_of(layer) && !self.withdraws(layer, token));
        let mut callers = layers.flat_map(|layer| &layer.document.callers).flat_map(|callers| &callers.value);
        callers.find(|entry| entry.token == token).map(|entry| entry.name.as_str())
    }

    /// Whether an unapproved edit of this layer has removed the token from its callers. Removing one only
    /// tightens, so it needs no approval.
    fn withdraws(&self, layer: &Layer, token: Digest) -> bool {
        let edited = self.layers().filter(|other| other.folder == layer.folder && !other.was_approved());
        let mut lists = edited.filter_map(|edited| edited.document.callers.as_ref());
        layer.is_superseded() && lists.any(|callers| callers.value.iter().all(|entry| entry.token != token))
    }

    /// The place where a layer that was never approved lists callers, if there is one.
    pub fn unapproved_callers(&self) -> Option<&Origin> {
        let layers = self.layers().filter(|layer| layer.authority == Authority::Unapproved);
        let mut lists = layers.filter_map(|layer| layer.document.callers.as_ref());
        lists.find(|callers| !callers.value.is_empty()).map(|callers| &callers.origin)
    }

    /// Whether the caller's token is still valid.
    pub fn knows(&self, bearer: &Bearer) -> bool {
        bearer.token.is_none_or(|token| self.bearer_of(token) == Some(&bearer.name))
    }

    /// The caller, with the groups that the policy's `callers` gives its name.
    pub fn with_groups(&self, caller: &Caller) -> Caller {
        let listed = self.callers().filter(|entry| entry.name == caller.name).flat_map(|entry| &entry.groups);
        let mut groups: Vec<_> = caller.groups.iter().chain(listed).cloned().collect();
        groups.sort();
        groups.dedup();
        Caller { groups, ..caller.clone() }
    }

    pub(crate) fn callers(&self) -> impl Iterator<Item = &CallerEntry> {
        let counting = self.layers().filter(|layer| self.accepts_callers_of(layer));
        counting.filter_map(|layer| layer.document.callers.as_ref()).flat_map(|callers| &callers.value)
    }

    /// Once the organisation says who its callers are, or tells them apart, a lower layer must not
    /// be able to put anyone in a group.
    pub fn accepts_callers_of(&self, layer: &Layer) -> bool {
        let reserves = |top: &Layer| {
            top.document.callers.is_some()
                || top.cedar.iter().any(|written| {
                    written.names("Group").chain(written.names("Caller")).next().is_some()
                        || written.plain().contains("principal.name")
                })
        };
        let mut above = self
            .layers()
            .filter(|top| top.rank().kind == LayerKind::Organisation && top.rank().binds(layer.rank()));
        layer.document.callers.is_some() && layer.was_approved() && !above.any(reserves)
    }
}
