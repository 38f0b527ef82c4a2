//! The order of the layers, and which layer's ceiling binds which.

use super::origin::Origin;

/// The kinds of layer, from the top down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum LayerKind {
    Organisation,
    User,
    Project,
    Flags,
    BuiltIn,
}

/// One layer's place in the stack. The higher sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LayerRank {
    pub(crate) kind: LayerKind,
    /// The layer's number in the order of loading.
    pub(crate) order: usize,
}

impl LayerRank {
    /// A rank that every ceiling binds.
    pub const LOWEST: Self = Self { kind: LayerKind::BuiltIn, order: usize::MAX };

    /// Whether this layer's ceiling bounds what the other gives. The layers of a project have no
    /// order, so each binds the others.
    pub(crate) fn binds(self, other: Self) -> bool {
        self < other || (self != other && self.kind == LayerKind::Project && other.kind == LayerKind::Project)
    }
}

impl LayerKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Organisation => "organisation",
            Self::User => "user",
            Self::Project => "project",
            Self::Flags => "flags",
            Self::BuiltIn => "built-in",
        }
    }
}

/// What a flag or an entry grants, and the layer that does.
#[derive(Clone, Debug)]
pub(crate) struct Granted<T> {
    pub value: T,
    pub origin: Origin,
    pub rank: LayerRank,
}
