//! The keys of a manifest.

use skillbridge_policy::shape::Shape::{self, List, Named, Section, Text, Version};
use skillbridge_policy::shape::{Key, key};

/// A key whose value is checked by the code that reads it.
const fn plain(name: &'static str) -> Key {
    key(name, Text, "")
}

const BUDGET: Key = key("budget", Section(&[plain("tokens"), plain("usd"), plain("wallMs")]), "");
const TOOLS: &[Key] = &[plain("allowed"), plain("required"), plain("forbidden"), plain("maxCalls")];
const ARTIFACT: &[Key] = &[
    plain("path"),
    plain("exists"),
    plain("matches"),
    plain("notMatches"),
    plain("equalsFile"),
    plain("minBytes"),
];
const OUTPUT: &[Key] = &[
    plain("schema"),
    plain("contains"),
    plain("notContains"),
    plain("matches"),
    plain("rubric"),
    plain("evaluator"),
];
const FINDING: &[Key] = &[plain("rule"), plain("category"), plain("severity"), plain("path")];

const EXPECT: Key = key(
    "expect",
    Section(&[
        plain("activation"),
        key("tools", Section(TOOLS), ""),
        plain("order"),
        key("artifacts", List(&Section(ARTIFACT)), ""),
        key("output", Section(OUTPUT), ""),
        BUDGET,
        plain("exitCode"),
        key("findings", List(&Section(FINDING)), ""),
        plain("decision"),
        plain("code"),
        key("denials", List(&Section(&[plain("kind"), plain("target")])), ""),
        plain("protectedChanges"),
    ]),
    "",
);

const CASE: &[Key] = &[
    plain("name"),
    plain("prompt"),
    plain("read"),
    plain("run"),
    plain("args"),
    plain("cwd"),
    plain("agents"),
    plain("fixture"),
    plain("timeoutMs"),
    plain("policy"),
    key("secrets", Named(&Text), ""),
    plain("optional"),
    BUDGET,
    EXPECT,
];

pub(super) const MANIFEST: Shape = Section(&[
    key("version", Version, ""),
    plain("skill"),
    // A case's keys, after those that say what it does.
    key("defaults", Section(CASE.split_at(6).1), ""),
    plain("evaluators"),
    key("cases", List(&Section(CASE)), ""),
]);
