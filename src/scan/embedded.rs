//! Code in a file that is named or marked as something else.

use serde_json::Value as Json;

use super::code::{Language, Value};
use super::scanner::{Form, Scanner};
use super::site::{Setting, Site};
use crate::base::text::part;

impl Scanner<'_> {
    /// `form` is what the file has been read as already.
    pub(super) fn embedded(&mut self, site: &Site, form: Form) {
        let text = &site.source.text;
        let ending = site.source.name().rsplit('.').next().unwrap_or_default().to_lowercase();
        // An interpreter runs a file whatever it is called, and whatever its shebang says.
        let language = match ending.as_str() {
            "ipynb" => return self.notebook(site),
            "html" | "htm" | "svg" | "vue" | "svelte" => return self.page(site),
            "txt" => Language::guess(text),
            _ => Language::named(&ending).filter(|language| *language != Language::Other),
        };
        if let Some(language) = language.filter(|language| Form::Code(*language) != form) {
            self.code(language, text, site, &Value::default());
        }
    }

    fn page(&mut self, site: &Site) {
        let text = &site.source.text;
        let mut from = 0;
        while let Some(tag) = part(text, from..).find("<script").map(|offset| from + offset) {
            let Some(start) = part(text, tag..).find('>').map(|offset| tag + offset + 1) else { return };
            from = start + part(text, start..).find("</script").unwrap_or(text.len() - start);
            if !part(text, tag..start).contains("json") {
                self.code(
                    Language::JavaScript,
                    part(text, start..from),
                    &site.from(start).with(Setting::Runs),
                    &Value::default(),
                );
            }
        }
    }

    fn notebook(&mut self, site: &Site) {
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
            return self.gap(site, "is not a notebook that can be read");
        };
        let mut keys = text.match_indices("\"source\"").map(|(offset, key)| offset..offset + key.len());
        for cell in notebook.cells.iter() {
            let at = site.at(keys.next().unwrap_or_default()).with(Setting::Runs);
            let lines = cell.source.as_array().map_or(std::slice::from_ref(&cell.source), Vec::as_slice);
            let code: String = lines.iter().filter_map(Json::as_str).collect();
            if cell.cell_type == "code" {
                self.code(Language::Python, &code, &at, &Value::default());
            }
        }
    }
}
