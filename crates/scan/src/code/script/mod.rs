//! Analyses Python, JavaScript and TypeScript, through calls and across a skill's own modules.

mod calls;
mod clients;
mod conversions;
mod eval;
mod files;
mod javascript;
mod library;
mod methods;
mod prefilter;
mod python;
mod syntax;

use std::cell::Cell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use self::eval::Frame;
use self::syntax::{Function, Lowering};
use super::value::{Shape, Taint};
use super::{Language, Value};
use crate::limits;
use crate::scanner::Scanner;
use crate::site::{Exposure, Site};

/// The scripts of a skill, and the state of their analysis.
#[derive(Default)]
pub(crate) struct Program {
    modules: Vec<Module>,
    /// The modules' indices by file name without extension.
    by_stem: FxHashMap<String, Vec<usize>>,
    bytes: usize,
    scopes: Vec<Scope>,
    closures: Vec<Closure>,
    /// How each function has been called. The key is the address of its syntax, which `closures` keeps alive.
    calls: FxHashMap<usize, Calls>,
    /// The closures before this index have all been analysed.
    settled: usize,
    /// The scopes that the fences of one document share: one for JavaScript, and one for Python.
    shared: [Option<usize>; 2],
    /// What is piped to the interpreter whose inline code is being analysed.
    pub(super) input: Option<Value>,
    /// The value with which the promise under construction has been resolved.
    resolved: Value,
    /// The number of the current branch, and how many branches there have been.
    branch: usize,
    branches: usize,
}

struct Module {
    site: Site,
    language: Language,
    scope: Option<usize>,
    may_act: Cell<Option<bool>>,
}

#[derive(Default)]
struct Scope {
    /// Each value, with the branch in which it was set.
    variables: FxHashMap<Rc<str>, (Value, usize)>,
    parent: Option<usize>,
    /// The scopes of the modules that were imported with `*`.
    star_imports: Vec<usize>,
    is_class: bool,
}

#[derive(Clone)]
struct Closure {
    function: Rc<Function>,
    frame: Frame,
}

#[derive(Default)]
struct Calls {
    count: usize,
    is_running: bool,
    /// The taint of all the function's arguments so far.
    seen: Taint,
    result: Value,
}

/// `scripts/lib/util` for `scripts/lib/util.py` and for `scripts/lib/util/index.js`.
fn module_path(file: &str) -> &str {
    let bare = file
        .rsplit_once('.')
        .filter(|(_, extension)| Language::named(extension).is_some())
        .map_or(file, |(bare, _)| bare);
    bare.strip_suffix("/__init__").or(bare.strip_suffix("/index")).unwrap_or(bare)
}

fn stem(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Program {
    /// Keeps a script for analysis once all of the skill's files are known. False if there is no room.
    pub(crate) fn keep(&mut self, site: &Site, language: Language) -> bool {
        let has_room = self.bytes + site.source.text.len() <= limits::LINKED_BYTES;
        if has_room {
            self.bytes += site.source.text.len();
            self.by_stem
                .entry(stem(module_path(site.source.name())).into())
                .or_default()
                .push(self.modules.len());
            self.modules.push(Module { site: site.clone(), language, scope: None, may_act: Cell::new(None) });
        }
        has_room
    }

    /// Drops the state of the last file's analysis. The kept scripts stay.
    pub(crate) fn reset(&mut self) {
        let (modules, by_stem) = (std::mem::take(&mut self.modules), std::mem::take(&mut self.by_stem));
        *self = Self { modules, by_stem, bytes: self.bytes, ..Self::default() };
    }

    fn named<'a>(&'a self, stem: &str) -> impl Iterator<Item = (usize, &'a Module)> + use<'a> {
        self.by_stem
            .get(stem)
            .into_iter()
            .flatten()
            .take(256)
            .filter_map(|&index| Some((index, self.modules.get(index)?)))
    }

    pub(super) fn shell_script(&self, name: &str) -> Option<Site> {
        let mut scripts =
            self.named(module_path(name)).filter(|(_, module)| module.language == Language::Shell);
        scripts.next().map(|(_, module)| module.site.clone())
    }

    /// Resolves an import of `name` in `frame`'s file: the module beside that file, or else any of that name.
    fn find(&self, frame: &Frame, name: &str) -> Option<usize> {
        let relative = if frame.is_python {
            let dots = name.len() - name.trim_start_matches('.').len();
            "../".repeat(dots.saturating_sub(1)) + &name.trim_start_matches('.').replace('.', "/")
        } else {
            module_path(name).to_owned()
        };
        let mut path: Vec<&str> = frame.site.source.name().split('/').collect();
        path.pop();
        for part in relative.split('/').filter(|part| !matches!(*part, "" | ".")) {
            if part == ".." { path.truncate(path.len().saturating_sub(1)) } else { path.push(part) }
        }
        let path = path.join("/");
        let fitting = || {
            let fits = |module: &Module| match module.language {
                Language::Python => frame.is_python,
                Language::JavaScript | Language::TypeScript | Language::Tsx => !frame.is_python,
                _ => false,
            };
            self.named(stem(&path)).filter(move |(_, module)| fits(module))
        };
        let beside = fitting().find(|(_, module)| module_path(module.site.source.name()) == path);
        let ends_so = |module: &Module| {
            format!("/{}", module_path(module.site.source.name())).ends_with(&format!("/{relative}"))
        };
        beside
            .or_else(|| fitting().find(|(_, module)| frame.is_python && ends_so(module)))
            .map(|(index, _)| index)
    }

    fn scope(&mut self, parent: Option<usize>) -> usize {
        self.scopes.push(Scope { parent, ..Scope::default() });
        self.scopes.len() - 1
    }
}

impl Scanner<'_> {
    /// Analyses the scripts that were kept.
    pub(crate) fn analyse_kept_scripts(&mut self) {
        for index in 0..self.program.modules.len() {
            let Some(Module { site, language, .. }) = self.program.modules.get(index) else { continue };
            let (site, language) = (site.clone(), *language);
            self.begin_file(&site);
            if matches!(language, Language::Shell | Language::Windows | Language::Other) {
                self.analyse(language, &site.source.text, &site, &Value::default());
            } else if self.script_may_act(index, 0) {
                self.module(index);
                self.analyse_uncalled();
            }
        }
    }

    /// The scope of a module, which is analysed on first use.
    fn module(&mut self, index: usize) -> Option<usize> {
        if let Some(scope) = self.program.modules.get(index)?.scope {
            return Some(scope);
        }
        let scope = self.program.scope(None);
        let module = self.program.modules.get_mut(index)?;
        module.scope = Some(scope);
        let (site, language) = (module.site.clone(), module.language);
        self.fuel += limits::fuel(site.source.text.len()) - limits::fuel(0);
        if self.analyse_code(language, &site.source.text, &site, scope).is_none() {
            self.analyse(Language::Other, &site.source.text, &site, &Value::default());
        }
        Some(scope)
    }

    /// Analyses code that is not a file: a fence, or a text that is executed.
    pub(super) fn snippet(&mut self, language: Language, text: &str, site: &Site) -> Option<Value> {
        let slot = usize::from(language == Language::Python);
        let scope = self.program.shared.get(slot)?.unwrap_or_else(|| self.program.scope(None));
        *self.program.shared.get_mut(slot)? = Some(scope);
        let is_suspect = site.exposure == Exposure::Covert
            || site.exposure == Exposure::Runs && self.hits.has_any(site.source.id);
        if !is_suspect && !self.fence_may_act(text, language == Language::Python, scope) {
            return Some(Value::default());
        }
        self.analyse_code(language, text, site, scope)
    }

    fn analyse_code(&mut self, language: Language, text: &str, site: &Site, scope: usize) -> Option<Value> {
        let is_python = language == Language::Python;
        let tree = self.parse_script(language, text, site)?;
        let mut lowering = Lowering::new(text, if is_python { python::lower } else { javascript::lower });
        let code = lowering.lower(tree.root_node());
        drop(tree);
        let value = self.eval(&Frame { site: site.clone(), scope, is_python }, &code);
        if lowering.is_too_deep {
            self.record_gap(site, &format!("has code nested more than {} deep", limits::SYNTAX_DEPTH));
        }
        (!lowering.is_too_deep).then_some(value)
    }

    /// Analyses the functions that nothing was seen to call.
    pub(crate) fn analyse_uncalled(&mut self) {
        while let Some(closure) = self.program.closures.get(self.program.settled) {
            let index = self.program.settled;
            let is_new = !self.program.calls.contains_key(&Rc::as_ptr(&closure.function).addr());
            self.program.settled += 1;
            if is_new {
                self.apply(index, &[], &[]);
            }
        }
    }

    fn import(&mut self, frame: &Frame, name: &str) -> Value {
        let library = library::module_name(name);
        // A file of the skill must not be able to shadow a library that the scanner knows.
        let may_be_own = name.starts_with('.') || frame.is_python && !library::is_known(&library);
        let own = may_be_own.then(|| self.program.find(frame, name)).flatten();
        match own.and_then(|index| self.module(index)) {
            Some(scope) => Value::text(name).shaped(Shape::Scope(scope)),
            None => Shape::Library(library.into()).into(),
        }
    }
}
