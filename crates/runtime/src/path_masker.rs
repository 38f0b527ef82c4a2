//! Keeps the layout of this machine out of what the gateway says to a model.

use std::path::{Path, PathBuf};

use serde_json::Value;
use skillbridge_base::places;
use skillbridge_base::text::part;

use super::Runtime;
use crate::trace::Trace;

pub struct PathMasker {
    /// `None` if paths are shown as they are.
    cwd: Option<PathBuf>,
    /// Longest first, each with what stands for it. They may have spaces, which would end any other path.
    known: Vec<(String, String)>,
}

impl Runtime {
    #[doc(hidden)]
    pub fn path_masker(&self) -> PathMasker {
        if self.config.reveals_paths {
            return PathMasker { cwd: None, known: Vec::new() };
        }
        let (state, flags) = (self.state(), &self.config.sources.flags);
        let cwd = flags.workspace.clone().or(std::env::current_dir().ok()).unwrap_or_default();
        let cwd = cwd.canonicalize().unwrap_or(cwd);
        let roots = state.catalog.roots.iter().flat_map(|root| [&root.path, &root.canonical]);
        let folders = roots
            .chain(state.stack.layers().map(|layer| &layer.folder))
            .chain(&flags.read)
            .chain(&flags.write);
        let folders = folders.cloned().chain([cwd.clone(), std::env::temp_dir()]).chain(places::home());
        let mut this = PathMasker { cwd: Some(cwd.clone()), known: Vec::new() };
        for folder in folders.filter(|folder| folder.parent().is_some()) {
            let shown = this.path(&folder).display().to_string();
            let shown = match places::home() {
                _ if folder.starts_with(&cwd) && cwd.parent().is_some() => shown,
                Some(home) if home == folder => "~".into(),
                _ => format!("…/{shown}"),
            };
            this.known.push((folder.display().to_string(), shown));
        }
        this.known.sort_by_key(|(folder, _)| std::cmp::Reverse(folder.len()));
        this
    }
}

impl PathMasker {
    /// Relative to where scripts start, or else its last part.
    pub fn path(&self, path: &Path) -> PathBuf {
        let Some(cwd) = &self.cwd else { return path.into() };
        match path.strip_prefix(cwd).ok().filter(|_| cwd.parent().is_some()) {
            Some(relative) if relative.as_os_str().is_empty() => ".".into(),
            Some(relative) => relative.into(),
            None => path.file_name().unwrap_or_default().into(),
        }
    }

    pub fn text(&self, mut rest: &str) -> String {
        let mut text = String::new();
        let is_edge = |c: char| c.is_whitespace() || "`'\"()[]{},;=".contains(c);
        while let Some(at) = rest.find('/').filter(|_| self.cwd.is_some()) {
            text += part(rest, ..at);
            rest = part(rest, at..);
            let word = part(rest, ..rest.find(is_edge).unwrap_or(rest.len()));
            let known = self.known.iter().find_map(|(folder, shown)| {
                let after = rest.strip_prefix(folder)?;
                (!after.starts_with(|c: char| c != '/' && c != ':' && !is_edge(c))).then_some((shown, after))
            });
            match known {
                _ if word == "/" || (text.ends_with(|c| !is_edge(c)) && !is_local_source(&text)) => {
                    text += word
                }
                Some((shown, after)) => {
                    text += shown;
                    rest = after;
                    continue;
                }
                None => {
                    text.extend(["…/", word.trim_end_matches('/').rsplit('/').next().unwrap_or_default()])
                }
            }
            rest = part(rest, word.len()..);
        }
        text + rest
    }

    /// Also without the skills that policy kept back.
    pub fn trace(&self, mut trace: Trace) -> Value {
        if self.cwd.is_some() {
            trace.forget_withheld();
        }
        let mut json = serde_json::json!(trace);
        self.json(&mut json);
        json
    }

    /// Every text within a value.
    pub fn json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(members) => members.values_mut().for_each(|member| self.json(member)),
            _ => {}
        }
    }
}

/// Whether the path of an installed skill's source comes next.
fn is_local_source(before: &str) -> bool {
    ["folder:", "archive:", "git:file://"].iter().any(|start| before.ends_with(start))
}
