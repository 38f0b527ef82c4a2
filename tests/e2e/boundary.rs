//! The crates depend on each other only as docs/architecture.md says. crates/install/src/boundary.rs shows
//! what the compiler then rules out.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::Value;
use skillbridge_testkit::{each, top};

/// The crates of ours that each crate depends on, apart from those that only its tests use.
fn dependencies() -> BTreeMap<String, Vec<String>> {
    let arguments = ["metadata", "--no-deps", "--offline", "--format-version", "1"];
    let output = Command::new(env!("CARGO")).args(arguments).current_dir(top()).output().unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let describe = |package: &Value| {
        let mut all = package["dependencies"].as_array().unwrap().clone();
        all.retain(|dependency| dependency["kind"].is_null());
        let all = Value::from(all);
        let ours = each(&all, "name").into_iter().filter_map(|name| name.strip_prefix("skillbridge-"));
        let name = package["name"].as_str().unwrap().trim_start_matches("skillbridge-");
        (name.to_owned(), ours.map(String::from).collect())
    };
    metadata["packages"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn no_feature_depends_on_the_sandbox_or_the_gate() {
    let users_of = |needed: &str| {
        let mut users = dependencies();
        users.retain(|name, needs| name != "fuzz" && needs.iter().any(|need| need == needed));
        Vec::from_iter(users.into_keys())
    };
    assert_eq!(users_of("sandbox"), ["base", "gate"]);
    assert_eq!(users_of("gate"), ["runtime", "skillbridge"]);
}

#[test]
fn each_crate_depends_only_on_those_above_it_in_the_manual() {
    let page = std::fs::read_to_string(top().join("docs/architecture.md")).unwrap();
    let headings = page.lines().filter_map(|line| line.strip_prefix("### `")?.strip_suffix('`'));
    let order: Vec<_> = ["policies", "rules"].into_iter().chain(headings).collect();
    for (name, needs) in
        dependencies().into_iter().filter(|(name, _)| !["fuzz", "testkit"].contains(&&**name))
    {
        let place =
            order.iter().position(|listed| *listed == name).unwrap_or_else(|| panic!("{name} is not listed"));
        assert!(needs.iter().all(|need| order[..place].contains(&&**need)), "{name} depends on {needs:?}");
    }
}
