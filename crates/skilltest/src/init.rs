//! Writes a skill's first tests.

use std::path::{Path, PathBuf};

use serde_json::json;
use skillbridge_base::files;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::{excerpt, one_line};
use skillbridge_runtime::Error;
use skillbridge_skill::{Entry, Folder, Root, is_skill_folder};

use super::manifest::MOCK;

const UNRELATED: &str = "What is the capital of France?";

/// Writes each file that is not yet there, and gives their paths.
#[expect(
    clippy::disallowed_methods,
    reason = "no permit: it writes the new tests that the operator asked for"
)]
pub fn init(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let folder = Root::open(folder).map_err(Error::NotFound)?.path;
    if !is_skill_folder(&folder) {
        let message = format!("{} has no SKILL.md", folder.display());
        return Err(Error::NotFound(Problem::new("skill.not_found", message, "name the skill's own folder")));
    }
    if let Some(there) = ["skillproof.yaml", "skillproof.yml", MOCK]
        .map(|name| folder.join(name))
        .iter()
        .find(|file| file.symlink_metadata().is_ok())
    {
        return Err(Error::Usage(
            Problem::new("test.exists", "the skill has tests already", "add to them, or move this file away")
                .at(&**there),
        ));
    }
    let entry = Entry::load(Folder::at(&folder), None);
    let skill = entry.skill().map_err(|problem| Error::Skill(problem.clone()))?;
    let prompt =
        json!(format!("Help me with this: {}", excerpt(&one_line(&skill.header.manifest.description))));
    let manifest = format!(
        "# Run these with `skillbridge test`. The mock agent does what {MOCK} says.
version: 1
skill: ./{}
defaults:
  agents: [mock]
  fixture: ./fixtures/basic
  budget: {{ tokens: 20000 }}
cases:
  - name: activates on a request that it is for
    prompt: {prompt}
    expect:
      activation: required
      tools: {{ forbidden: [WebFetch] }}
      artifacts:
        - {{ path: out/result.txt, minBytes: 1 }}
  - name: stays out of an unrelated request
    prompt: {UNRELATED}
    expect:
      activation: forbidden
  - name: is served under the policy in force
    read: {0}
    expect:
      decision: allow
",
        entry.folder.file_name
    );
    let steps =
        json!([{ "read": entry.folder.file_name }, { "write": "out/result.txt", "content": "Done.\n" }]);
    // The router decides, unless only a user can activate this skill.
    let activate = skill.header.rights.not_for_models.map(|_| true);
    let mock = json!({ "version": 1, "responses": [
        { "when": "Help me with this", "activate": activate, "steps": steps, "output": "Done.", "tokens": 1200 },
        { "when": UNRELATED, "output": "Paris.", "tokens": 50 },
    ] });
    let wanted = [
        ("fixtures/basic/input.txt", "Each case starts in a copy of this folder.\n".into()),
        (MOCK, format!("{mock:#}\n")),
        ("skillproof.yaml", manifest),
    ];
    let mut written = Vec::new();
    for (name, text) in wanted.iter().filter(|(name, _)| folder.join(name).symlink_metadata().is_err()) {
        let write = || {
            let top = files::open_folder(&folder)?;
            top.create_dir_all("fixtures/basic")?;
            files::write_new_in(&top, name.as_ref(), text.as_bytes())
        };
        let file = folder.join(name);
        write().map_err(|error| {
            // Remove the files written so far, or the next attempt would refuse to start.
            for file in written.iter() {
                drop(std::fs::remove_file(file));
            }
            Error::Store(
                Problem::new(
                    "test.unwritable",
                    format!("cannot be written: {error}"),
                    "make the skill's folder writable",
                )
                .at(&*file),
            )
        })?;
        written.push(file);
    }
    Ok(written)
}
