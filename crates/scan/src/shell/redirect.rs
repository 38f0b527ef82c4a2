//! Redirections and here-documents.
//!
//! In `a > file b`, the grammar takes `b` for a second target, and a shell for an argument of `a`. The types
//! here tell the two apart.

use skillbridge_base::text::part;

use super::{Node, NodeKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RedirectKind {
    /// To or from a file or a descriptor.
    File,
    /// `<<END`. The rest of its first line is among its children.
    HereDocument,
    /// `<<< word`.
    HereString,
}

/// All that follows the operator of any redirection, including text that the grammar rejects.
pub struct RedirectOperands<'t> {
    pub targets: Vec<Node<'t>>,
    /// Words that belong to the redirected command.
    pub arguments: Vec<Node<'t>>,
}

/// The well-formed parts of a [`RedirectKind::File`].
pub(crate) struct FileRedirect<'t> {
    /// Includes the descriptor, as in `2>&`.
    pub(crate) operator: &'t str,
    pub(crate) target: Node<'t>,
    /// Words that belong to the redirected command.
    pub(crate) arguments: Vec<Node<'t>>,
}

impl<'t> Node<'t> {
    /// The statement of a [`NodeKind::Redirected`]. There is none in a lone `> file`.
    pub(crate) fn redirected_statement(self) -> Option<Self> {
        self.field("body")
    }

    /// Whether this redirection gives the command input.
    pub fn redirects_input(self) -> bool {
        self.text().trim_start_matches(|c: char| c.is_ascii_digit()).starts_with('<')
    }

    pub fn redirect_operands(self) -> RedirectOperands<'t> {
        let mut targets = self.children_with_comments();
        targets
            .retain(|child| !matches!(child.raw.kind(), "file_descriptor" | "heredoc_start" | "heredoc_end"));
        let is_file = self.kind() == NodeKind::Redirect(RedirectKind::File);
        let arguments = if is_file { targets.split_off(targets.len().min(1)) } else { Vec::new() };
        RedirectOperands { targets, arguments }
    }

    pub(crate) fn file_redirect(self) -> Option<FileRedirect<'t>> {
        let mut words = self.fields("destination").into_iter();
        let target = words.next()?;
        let operator = part(self.source, self.range().start..target.range().start).trim();
        // The grammar takes the `0` of a following `0>&1` for a word.
        let arguments = words.filter(|word| !word.text_after().starts_with(['<', '>'])).collect();
        Some(FileRedirect { operator, target, arguments })
    }

    /// Whether a shell may run commands in this here-document that the tree does not show. The grammar misses
    /// backticks in any here-document, and `$(…)` after `<<-`.
    pub fn has_unparsed_substitution(self) -> bool {
        let children = self.children();
        let text_of = |kind: &str| {
            children.iter().find(|child| child.raw.kind() == kind).map_or("", |child| child.text())
        };
        let is_quoted = text_of("heredoc_start").contains(['\'', '"', '\\']);
        let body = text_of("heredoc_body");
        !is_quoted
            && (body.replace("\\`", "").contains('`')
                || (self.text().starts_with("<<-") && body.contains("$(")))
    }
}
