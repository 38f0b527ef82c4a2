//! What the tests of `skillbridge test` share.

use serde_json::{Value, json};

use crate::world::World;

pub(crate) const MANIFEST: &str = "skills/notes/skillproof.yaml";

/// With the skill `notes`, which has a fixture.
pub(crate) fn with_test_skill() -> World {
    let world = World::new();
    world.skill("notes", "").write("skills/notes/fixtures/basic/in.txt", "given\n");
    world
}

impl World {
    /// A manifest of these cases, which are named after their places unless they have a name.
    pub(crate) fn cases(&self, cases: Value) -> &Self {
        let named = cases.as_array().unwrap().iter().enumerate().map(|(index, case)| {
            let mut case = case.clone();
            case.as_object_mut().unwrap().entry("name").or_insert(format!("case {index}").into());
            case
        });
        self.write(
            MANIFEST,
            format!(
                "{:#}",
                json!({ "defaults": { "fixture": "fixtures/basic" }, "cases": named.collect::<Vec<_>>() })
            ),
        )
    }

    pub(crate) fn mock(&self, responses: Value) -> &Self {
        self.write(
            "skills/notes/mock.agent.json",
            json!({ "version": 1, "responses": responses }).to_string(),
        )
    }

    /// The results, once the exit code is known to agree with them.
    #[track_caller]
    pub(crate) fn tested(&self, flags: &str) -> Vec<Value> {
        let ran = self.cli(&format!("test --json {flags}"));
        let cases = ran.json()["cases"].as_array().cloned().unwrap_or_else(|| panic!("{ran:#?}"));
        ran.exits(cases.iter().any(|case| case["status"] == "failed" || case["status"] == "error").into());
        cases
    }
}

/// The statuses of a case's checks with this id, between spaces.
pub(crate) fn verdict(case: &Value, id: &str) -> String {
    let checks = case["assertions"].as_array().unwrap().iter().filter(|check| check["id"] == id);
    checks.map(|check| check["status"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

/// The code of a case's error, or else its status.
pub(crate) fn outcome(case: &Value) -> &str {
    case["error"]["code"].as_str().or(case["status"].as_str()).unwrap()
}

pub(crate) fn outcomes(cases: &[Value]) -> Vec<&str> {
    cases.iter().map(outcome).collect()
}
