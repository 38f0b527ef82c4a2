//! Finds code in a file that is named or marked as something else.

use serde_json::Value as Json;
use skillbridge_base::text::part;

use super::code::{Language, Value};
use super::scanner::{Format, Scanner};
use super::site::{Exposure, Site};

impl Scanner<'_> {
    /// `format` is the format in which the file has already been scanned.
    pub(crate) fn scan_embedded(&mut self, site: &Site, format: Format) {
        let text = &site.source.text;
        let extension = site.source.name().rsplit('.').next().unwrap_or_default().to_lowercase();
        // An interpreter runs a file whatever it is called, and whatever its shebang says.
        let language = match extension.as_str() {
            "ipynb" => return self.scan_notebook(site),
            "html" | "htm" | "svg" | "vue" | "svelte" => return self.scan_html(site),
            "yml" | "yaml" => return self.scan_workflow(text, site),
            "txt" => Language::guess(text),
            _ => Language::named(&extension).filter(|language| *language != Language::Other),
        };
        if let Some(language) = language.filter(|language| Format::Code(*language) != format) {
            self.analyse(language, text, site, &Value::default());
        }
    }

    fn scan_html(&mut self, site: &Site) {
        let text = &site.source.text;
        let mut from = 0;
        while let Some(tag) = part(text, from..).find("<script").map(|offset| from + offset) {
            let Some(start) = part(text, tag..).find('>').map(|offset| tag + offset + 1) else { return };
            from = start + part(text, start..).find("</script").unwrap_or(text.len() - start);
            if !part(text, tag..start).contains("json") {
                self.analyse(
                    Language::JavaScript,
                    part(text, start..from),
                    &site.starting_at(start).with(Exposure::Runs),
                    &Value::default(),
                );
            }
        }
    }

    fn scan_notebook(&mut self, site: &Site) {
        #[derive(serde::Deserialize)]
        struct Notebook {
            cells: Vec<Cell>,
        }
        #[derive(serde::Deserialize)]
        struct Cell {
            cell_type: String,
            source: Json,
        }
        let text = &site.source.text;
        let Ok(notebook) = serde_json::from_str::<Notebook>(text) else {
            return self.record_gap(site, "is not a notebook that can be read");
        };
        let mut keys = text.match_indices("\"source\"").map(|(offset, key)| offset..offset + key.len());
        for cell in notebook.cells.iter() {
            let at = site.at(keys.next().unwrap_or_default()).with(Exposure::Runs);
            let lines = cell.source.as_array().map_or(std::slice::from_ref(&cell.source), Vec::as_slice);
            let code: String = lines.iter().filter_map(Json::as_str).collect();
            if cell.cell_type == "code" {
                self.analyse(Language::Python, &code, &at, &Value::default());
            }
        }
    }
}
