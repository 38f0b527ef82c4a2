//! What each tier guarantees, for `doctor`. A test holds docs/security.md to the same table.

use serde::Serialize;

use super::output::{BOLD, Output, Stream};

/// A guarantee, what gives it in the `namespaces` and `landlock` tiers from which Landlock ABI on,
/// and what does in the `wasi` tier.
type Guarantee = (&'static str, ByAbi, ByAbi, &'static str);
type ByAbi = &'static [(u32, &'static str)];

const GUARANTEES: &[Guarantee] = &[
    (
        "No file is read or written outside the grants",
        &[(3, "mounts, Landlock")],
        &[(3, "Landlock")],
        "preopens",
    ),
    ("No mode, owner or time changes outside them", &[(3, "mounts")], &[(3, "supervisor")], "preopens"),
    ("Names and sizes outside them stay hidden", &[(3, "mounts")], &[(3, "NO")], "preopens"),
    ("Files outside them cannot be watched", &[(3, "mounts")], &[(3, "seccomp")], "no such call"),
    ("Existing protected names cannot change", &[(3, "mounts")], &[(3, "NO: reported")], "NO: reported"),
    ("Protected names cannot be created", &[(3, "NO: reported")], &[(3, "NO: reported")], "NO: reported"),
    ("A workspace's sensitive files stay hidden", &[(3, "mounts")], &[(3, "NO: only from accidents")], "NO"),
    (
        "No TCP but to the proxy",
        &[(3, "namespace")],
        &[(3, "supervisor"), (4, "supervisor, Landlock")],
        "no sockets",
    ),
    ("No UDP, and no port open to others", &[(3, "namespace")], &[(3, "seccomp, supervisor")], "no sockets"),
    (
        "No Unix socket outside the run",
        &[(3, "seccomp"), (9, "Landlock")],
        &[(3, "seccomp"), (9, "Landlock")],
        "no sockets",
    ),
    (
        "No signal to other processes",
        &[(3, "namespace")],
        &[(3, "supervisor"), (6, "Landlock")],
        "no such call",
    ),
    ("No limit or priority set on them", &[(3, "namespace")], &[(3, "supervisor")], "no such call"),
    ("Their command lines and variables stay hidden", &[(3, "namespace")], &[(3, "Landlock")], "preopens"),
    ("No System V IPC with them", &[(3, "namespace")], &[(3, "seccomp")], "no such call"),
    ("No process outlives the run or the gateway", &[(3, "namespace")], &[(3, "supervisor")], "one process"),
];

#[derive(Serialize)]
pub(super) struct Row {
    guarantee: &'static str,
    namespaces: &'static str,
    landlock: &'static str,
    wasi: &'static str,
}

pub(super) fn table(abi: u32) -> Vec<Row> {
    let at = |by_abi: ByAbi| {
        by_abi.iter().rev().find(|(from, _)| abi >= *from).map_or("unavailable", |(_, by)| by)
    };
    GUARANTEES
        .iter()
        .map(|&(guarantee, namespaces, landlock, wasi)| Row {
            guarantee,
            namespaces: at(namespaces),
            landlock: at(landlock),
            wasi,
        })
        .collect()
}

pub(super) fn print(abi: u32, out: &mut Output) {
    let line = |a: &str, b: &str, c: &str, d: &str| format!("{a:<47}{b:<18}{c:<25}{d}");
    out.print(
        Stream::Out,
        BOLD,
        &line(&format!("Guaranteed at Landlock ABI {abi}, by"), "namespaces", "landlock", "wasi"),
        "",
    );
    for row in table(abi) {
        out.line(line(row.guarantee, row.namespaces, row.landlock, row.wasi));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_has_the_same_table() {
        let cell = |by_abi: ByAbi| {
            let parts = by_abi
                .iter()
                .map(|(from, by)| if *from == 3 { by.to_string() } else { format!("from ABI {from}, {by}") });
            parts.collect::<Vec<_>>().join("; ")
        };
        let rows = GUARANTEES.iter().map(|(guarantee, namespaces, landlock, wasi)| {
            format!("| {guarantee} | {} | {} | {wasi} |\n", cell(namespaces), cell(landlock))
        });
        let rows: String = rows.collect();
        assert!(include_str!("../../docs/security.md").contains(&rows), "{rows}");
    }
}
