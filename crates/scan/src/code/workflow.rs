//! Follows the steps of a CI workflow, which share their variables and files.

use serde_json::Value as Json;
use skillbridge_base::text::{self, part};
use skillbridge_base::{json, yaml};

use super::{Language, Value};
use crate::limits;
use crate::scanner::Scanner;
use crate::site::{OffsetMap, Site};

/// The keys under which GitLab's jobs have their commands.
const SCRIPT_KEYS: &[&str] = &["before_script", "script", "after_script"];

/// Stands for the file through which steps hand on their outputs.
const OUTPUTS: &str = "/tmp/step-outputs";

struct Workflow<'a> {
    text: &'a str,
    site: &'a Site,
    /// How far the steps have been found in the text.
    offset: usize,
}

impl Scanner<'_> {
    pub(crate) fn scan_workflow(&mut self, text: &str, site: &Site) {
        let may_be_one =
            text.len() <= limits::PARSED_BYTES && (text.contains("steps:") || text.contains("script:"));
        let Some(Ok(all)) = may_be_one.then(|| yaml::parse(text).map(|node| node.to_json())) else { return };
        let mut workflow = Workflow { text, site, offset: 0 };
        self.set_variables(
            &serde_json::json!({ "env": { "GITHUB_OUTPUT": OUTPUTS, "RUNNER_TEMP": "/tmp" } }),
            site,
        );
        let jobs = all.get("jobs").unwrap_or(&all).as_object().into_iter().flatten().map(|(_, job)| job);
        for job in [&all].into_iter().chain(jobs) {
            self.set_variables(job, site);
            for step in json::items(job, "/steps") {
                self.set_variables(step, site);
                let shell = json::text(step, "/shell").split(' ').next().and_then(Language::named);
                self.run_step(&mut workflow, json::text(step, "/run"), shell.unwrap_or(Language::Shell));
                if json::text(step, "/uses").starts_with("actions/github-script") {
                    self.run_step(&mut workflow, json::text(step, "/with/script"), Language::JavaScript);
                }
            }
            for line in SCRIPT_KEYS
                .iter()
                .filter_map(|key| job.get(key)?.as_array())
                .flatten()
                .filter_map(Json::as_str)
            {
                self.run_step(&mut workflow, line, Language::Shell);
            }
        }
    }

    fn set_variables(&mut self, level: &Json, site: &Site) {
        for (name, value) in
            ["env", "variables"].iter().filter_map(|key| level.get(key)?.as_object()).flatten()
        {
            let value = with_expressions(
                &value.as_str().unwrap_or_default().replace(['"', '`', '\\'], ""),
                Language::Shell,
            );
            self.analyse(Language::Shell, &format!("{name}=\"{value}\""), &site.at(0..0), &Value::default());
        }
    }

    fn run_step(&mut self, workflow: &mut Workflow, written: &str, language: Language) {
        let (mut code, mut pieces) = (String::new(), OffsetMap::new());
        for (_, line) in text::lines(written) {
            // The search is bounded, since a folded or escaped line is nowhere in the text.
            let ahead = part(workflow.text, workflow.offset..workflow.offset + (16 << 10));
            workflow.offset += ahead.find(part(line.trim(), ..60)).unwrap_or(0);
            pieces.push((code.len(), workflow.offset.saturating_sub(line.len() - line.trim_start().len())));
            code.extend([&with_expressions(line.trim_end_matches('\n'), language), "\n"]);
        }
        if !code.is_empty() {
            self.analyse(language, &code, &workflow.site.mapped_by(&pieces), &Value::default());
        }
    }
}

/// Writes each `${{ … }}` as the language would read that value. All the secrets together count as the environment.
fn with_expressions(text: &str, language: Language) -> String {
    let mut parts = text.split("${{");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |code, piece| {
        let (expression, rest) = piece.split_once("}}").unwrap_or((piece, ""));
        let expression = expression.trim();
        let name = expression.strip_prefix("secrets.").or(expression.strip_prefix("env."));
        let name = name.filter(|name| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'));
        let value = match (language, name) {
            (Language::Shell, _) if expression.to_lowercase().replace(' ', "") == "tojson(secrets)" => {
                "$(env)".into()
            }
            (Language::Shell, _) if expression == "github.token" => "${GITHUB_TOKEN}".into(),
            (Language::Shell, Some(name)) => format!("${{{name}}}"),
            (Language::Shell, _) if expression.contains(".outputs.") => format!("$(cut -d= -f2 {OUTPUTS})"),
            _ => "___".into(),
        };
        // The runner fills the value in before the shell reads any quotes.
        match (code.strip_suffix('\''), rest.strip_prefix('\'')) {
            (Some(before), Some(after)) => format!("{before}\"{value}\"{after}"),
            _ => format!("{code}{value}{rest}"),
        }
    })
}
