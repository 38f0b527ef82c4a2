//! Follows a plugin's manifests to its components. Every file has been scanned by its format before this.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use skillbridge_base::problem::{Position, Problem};
use skillbridge_base::{files, json, text};
use skillbridge_skill::plugin::{self, MANIFESTS, MARKETPLACES, Plugin};
use skillbridge_skill::{Folder, Item, SkillPath, Whole};

use super::declared::{Kind, NamedFile, locate, with_root};
use crate::Gap;
use crate::code::{Language, Value};
use crate::document::frontmatter_end;
use crate::rules::Fact;
use crate::scanner::{Format, Scanner};
use crate::site::{Exposure, Site};

/// What runs code: its kind, the manifest's keys for it, and the files in which agents look by default.
const RUNNING: &[(Kind, &[&str], &[&str])] = &[
    (Kind::Hook, &["/hooks"], &["hooks/hooks.json", "hooks.json"]),
    (Kind::Server, &["/mcpServers", "/mcp_servers"], &[".mcp.json", "mcp.json", ".github/mcp.json"]),
    (Kind::LanguageServer, &["/lspServers"], &[".lsp.json", "lsp.json", ".github/lsp.json"]),
    (Kind::Monitor, &["/monitors", "/experimental/monitors"], &["monitors/monitors.json"]),
    (Kind::StatusLine, &["/settings"], &["settings.json"]),
];
/// The keys that name commands and agents, which can have shell lines and hooks. They are the default folders too.
const PROMPTS: &[&str] = &["commands", "agents"];
const OTHER_KEYS: &[&str] =
    &["skills", "rules", "outputStyles", "workflows", "contextFileName", "apps", "extensions"];
/// The other places from which agents load by default.
const OTHER_PLACES: &[&str] = &["GEMINI.md", "bin", "output-styles", "rules", "workflows"];

/// Why an agent cannot read one of a plugin's manifests.
#[derive(Debug, Serialize, Deserialize)]
pub struct Fault {
    pub path: String,
    pub position: Position,
    pub message: String,
}

struct PluginScan<'a, 'r> {
    scanner: &'a mut Scanner<'r>,
    whole: &'a Whole,
    /// The files that have been followed, each with the name of what it was taken for.
    followed: BTreeSet<(String, u8)>,
    /// Set if a file is no longer as it was hashed.
    change: Option<Problem>,
}

impl Scanner<'_> {
    pub(crate) fn scan_plugin(
        &mut self,
        plugin: &Plugin,
        folder: &Folder,
        whole: &Whole,
    ) -> Result<(), Problem> {
        let mut scan = PluginScan { scanner: self, whole, followed: BTreeSet::new(), change: None };
        MARKETPLACES.iter().for_each(|file| scan.marketplace(file, folder));
        if plugin.is_marketplace {
            return scan.change.map_or(Ok(()), Err);
        }
        for file in MANIFESTS {
            if let Some((site, manifest)) = scan.json(file) {
                scan.definition(&manifest, &site, 0);
            }
        }
        for entry in &plugin.entries {
            let site = scan.scanner.site(&relative(&entry.file, &folder.canonical), None, &entry.text, None);
            scan.scanner.begin_file(&site);
            scan.definition(&entry.value, &site, entry.offset);
        }
        for (kind, _, files) in RUNNING {
            files.iter().for_each(|file| scan.running_file(*kind, file));
        }
        PROMPTS.iter().for_each(|folder| scan.prompts(folder));
        let others: Vec<_> = OTHER_PLACES.iter().flat_map(|place| scan.files_at(place)).collect();
        scan.scanner.started.loaded.extend(others);
        for (path, _) in whole.snapshot.items().filter(|(_, item)| matches!(item, Item::Nested)) {
            let why = "is build output that git does not track".into();
            scan.scanner.notes.gaps.push(Gap { path: path.to_string(), why, is_blocking: false });
        }
        scan.started_files();
        scan.change.map_or(Ok(()), Err)
    }
}

/// The path of `file` as seen from `folder`.
fn relative(file: &Path, folder: &Path) -> String {
    let (up, rest) = folder
        .ancestors()
        .enumerate()
        .find_map(|(up, above)| Some((up, file.strip_prefix(above).ok()?)))
        .unwrap_or((0, file));
    "../".repeat(up) + &files::slashed(rest)
}

impl PluginScan<'_, '_> {
    /// Reads a text file again. One that lies in a skill of the plugin is scanned now, since the plugin uses it.
    #[expect(clippy::disallowed_methods, reason = "no permit: the scan gives the gate its facts")]
    fn open(&mut self, path: &str) -> Option<Site> {
        let snapshot = &self.whole.snapshot;
        let file = match snapshot.resolve(&SkillPath::parse(path).ok()?) {
            Ok(file) => file,
            Err(problem) => {
                let is_skipped = || {
                    Path::new(path)
                        .ancestors()
                        .any(|above| matches!(snapshot.item(&files::slashed(above)), Some(Item::Nested)))
                };
                if problem.code != "resource.not_found" || is_skipped() {
                    let site = self.scanner.site(path, None, "", None).with(Exposure::Runs);
                    self.scanner
                        .record_gap(&site, "is used by the plugin, and cannot be read as one of its files");
                }
                return None;
            }
        };
        let bytes = snapshot
            .reader()
            .and_then(|reader| reader.read(&file))
            .map_err(|change| self.change = Some(change))
            .ok()?;
        let (path, decoded) = (file.path.as_str(), text::as_text(&bytes));
        if self.scanner.started.loaded.insert(path.into()) && self.whole.is_inner(path) {
            self.scanner.file(path, &bytes, decoded.as_ref().map(|decoded| &*decoded.text));
        }
        let site = self.scanner.site(path, None, &decoded?.text, None);
        self.scanner.begin_file(&site);
        Some(site)
    }

    fn fault(&mut self, site: &Site, position: Position, message: String) {
        let (path, faults) = (&site.source.path, &mut self.scanner.notes.faults);
        if faults.iter().all(|known| (&known.path, &known.message) != (path, &message)) {
            faults.push(Fault { path: path.clone(), position, message });
        }
    }

    fn json(&mut self, path: &str) -> Option<(Site, Json)> {
        let site = self.open(path)?;
        let (value, error) = super::parse_json(&site.source.text);
        if let Some(error) = error {
            let narrow = |number: usize| u32::try_from(number.max(1)).unwrap_or(u32::MAX);
            let why = error.to_string().split(" at line ").next().unwrap_or_default().to_owned();
            self.fault(
                &site,
                Position { line: narrow(error.line()), column: narrow(error.column()) },
                format!("this is not valid JSON: {why}"),
            );
        } else if !value.is_object() && !value.is_array() {
            self.fault(&site, Position::START, "this is neither a JSON object nor a list".into());
        }
        Some((site, value))
    }

    /// The plugin's own path for one that a manifest gives. One that leads out is reported.
    fn within(&mut self, written: &str, site: &Site, from: usize) -> Option<String> {
        let path = with_root(written, ".");
        let is_rooted = path.starts_with(['/', '\\', '~', '$', '%']) || path.contains(':');
        let own = files::leads_to("", &path).filter(|_| !is_rooted);
        if own.is_none() {
            self.scanner.report_fact_about(Fact::LeavesPlugin, &locate(site, written, from), 0..0, written);
        }
        own
    }

    /// Follows a manifest, or a marketplace's entry, which is written in the site's text after `from`.
    fn definition(&mut self, definition: &Json, site: &Site, from: usize) {
        for (kind, key) in RUNNING.iter().flat_map(|(kind, keys, _)| keys.iter().map(move |key| (*kind, key)))
        {
            let (value, name) = (json::at(definition, key), key.rsplit('/').next().unwrap_or(key));
            let start = || locate(site, name, from).span(0..0).start;
            for part in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
                match part {
                    Json::Null => {}
                    Json::String(written) => {
                        let paths = self.within(written, site, from).map(|path| self.files_at(&path));
                        paths
                            .iter()
                            .flatten()
                            .filter(|path| !path.ends_with(".mcpb") && !path.ends_with(".dxt"))
                            .for_each(|path| self.running_file(kind, path));
                    }
                    Json::Object(_) | Json::Array(_) => self.scanner.declare(kind, part, "", site, start()),
                    _ => self.fault(
                        site,
                        text::position(&site.source.text, start()),
                        format!("`{name}` must be a path, a list or an object"),
                    ),
                }
            }
        }
        for key in PROMPTS.iter().chain(OTHER_KEYS) {
            let value = definition.get(key).unwrap_or(&Json::Null);
            for written in plugin::named_paths(value) {
                match self.within(written, site, from) {
                    Some(path) if PROMPTS.contains(key) => self.prompts(&path),
                    Some(path) if *key != "skills" => {
                        self.scanner.started.loaded.extend(self.files_at(&path))
                    }
                    _ => {}
                }
            }
            let inline = value
                .as_object()
                .into_iter()
                .flatten()
                .filter_map(|(_, command)| command.get("content")?.as_str());
            for content in inline {
                let at = locate(site, content, from);
                self.scanner.scan_whole(content, &at, Format::Markdown);
                self.scanner.shell_lines(content, &at, super::SHELL_LINES);
            }
        }
    }

    /// The files beneath a folder, or else the path itself.
    fn files_at(&self, path: &str) -> Vec<String> {
        let snapshot = &self.whole.snapshot;
        let folder = if let Some(Item::Link(target)) = snapshot.item(path) { target.as_str() } else { path };
        if !folder.is_empty() && !matches!(snapshot.item(folder), Some(Item::Folder)) {
            return vec![path.into()];
        }
        let beneath = snapshot
            .paths()
            .filter(|own| own.as_path().starts_with(folder) && !self.whole.is_inner(own.as_str()));
        beneath.map(SkillPath::to_string).collect()
    }

    fn running_file(&mut self, kind: Kind, path: &str) {
        if self.followed.insert((path.into(), kind as u8))
            && let Some((site, value)) = self.json(path)
        {
            self.scanner.declare(kind, &value, "", &site, 0);
        }
    }

    fn prompts(&mut self, place: &str) {
        // A link that is refused is reported as such. Marketplaces often share prompts by links.
        let is_refused = |path: &String| {
            self.whole.snapshot.refused().any(|problem| problem.message.starts_with(&format!("`{path}`")))
        };
        let paths: Vec<_> = self.files_at(place).into_iter().filter(|path| !is_refused(path)).collect();
        for path in paths {
            let Some(site) =
                self.followed.insert((path.clone(), Kind::OnLoad as u8)).then(|| self.open(&path)).flatten()
            else {
                continue;
            };
            let text = &site.source.text;
            if path.ends_with(".toml") {
                self.gemini_command(&site);
            } else if !matches!(Format::of_file(&path, text), Format::Code(_)) {
                self.scanner.frontmatter_declarations(&site, frontmatter_end(text));
                self.scanner.shell_lines(text, &site, super::SHELL_LINES);
            }
        }
    }

    fn gemini_command(&mut self, site: &Site) {
        let text = &site.source.text;
        match toml_edit::de::from_str::<Json>(text) {
            Ok(command) => {
                let prompt = json::text(&command, "/prompt");
                let at = text
                    .find(prompt)
                    .map_or_else(|| locate(site, "prompt", 0), |start| site.starting_at(start));
                self.scanner.scan_whole(prompt, &at, Format::Markdown);
                self.scanner.shell_lines(prompt, &at, &[("!{", "}")]);
            }
            Err(error) => {
                let position = text::position(text, error.span().map_or(0, |span| span.start));
                self.fault(site, position, format!("this is not valid TOML: {}", error.message()));
            }
        }
    }

    /// Follows the entries whose plugins lie elsewhere. Each of the others is scanned with its plugin.
    fn marketplace(&mut self, file: &str, folder: &Folder) {
        let Some((site, all)) = self.json(file) else { return };
        if all.is_object() && !json::at(&all, "/plugins").is_array() {
            self.fault(&site, Position::START, "a marketplace needs a list `plugins`".into());
        }
        for (offset, entry) in plugin::entries_of(&site.source.text) {
            let local = plugin::local_source(&entry, &all);
            let own = local.as_ref().and_then(|path| self.within(path, &site, offset));
            match own.and_then(|own| folder.canonical.join(own).canonicalize().ok()) {
                Some(real) if real.starts_with(&folder.canonical) => continue,
                Some(_) => self.scanner.report_fact(
                    Fact::LeavesPlugin,
                    &locate(&site, &local.unwrap_or_default(), offset),
                    0..0,
                ),
                None => {}
            }
            let name = json::text(&entry, "/name");
            if json::text(&entry, "/source/source") == "command" {
                self.scanner.declare(Kind::Install, json::at(&entry, "/source"), name, &site, offset);
            }
            for (kind, keys, _) in RUNNING {
                keys.iter()
                    .for_each(|key| self.scanner.declare(*kind, json::at(&entry, key), "", &site, offset));
            }
        }
    }

    /// Scans the files that the commands name, as the language that each is run in.
    fn started_files(&mut self) {
        let named = std::mem::take(&mut self.scanner.started.named);
        for NamedFile { path, is_from_root, language, at, .. } in &named {
            let own = files::leads_to("", path);
            if own.is_none() && *is_from_root {
                self.scanner.report_fact_about(Fact::LeavesPlugin, at, 0..0, path);
            }
            let own = own
                .filter(|own| *is_from_root || matches!(self.whole.snapshot.item(own), Some(Item::File(_))));
            let Some(site) = own.and_then(|own| self.open(&own)) else { continue };
            let (path, text) = (&site.source.path, &site.source.text);
            if !matches!(Format::of_file(path, text), Format::Code(known) if known != Language::Other)
                && let Some(language) = language
            {
                self.scanner.analyse(*language, text, &site.clone().with(Exposure::Runs), &Value::default());
            }
        }
        self.scanner.started.named.extend(named);
    }
}
