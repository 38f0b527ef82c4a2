use super::*;
use crate::{Tool, Trust};

const CLEAN: &str = "---\nname: receipts\ndescription: Sorts receipts für Käufer\npermissions:\n  execute: false\n---\n\n# Body\n";

fn parse(bytes: impl AsRef<[u8]>) -> Result<Header, Problem> {
    Header::parse(bytes.as_ref(), "SKILL.md".as_ref())
}

fn with(extra: &str) -> Result<Header, Problem> {
    parse(format!("---\nname: a\ndescription: b\n{extra}\n---\n"))
}

fn executes(header: &Header) -> bool {
    header.rights.execute.as_ref().is_none_or(|declared| declared.value)
}

#[test]
fn files_as_people_save_them_load_like_the_clean_one() {
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect::<Vec<_>>();
    let marked = format!("\u{feff}{CLEAN}");
    let variants: Vec<(&str, Vec<u8>, bool)> = vec![
        ("CRLF", CLEAN.replace('\n', "\r\n").into(), false),
        ("CR", CLEAN.replace('\n', "\r").into(), false),
        ("trailing space", CLEAN.replace('\n', " \t\n").into(), false),
        ("no final newline", CLEAN.split("\n\n").next().unwrap().into(), false),
        ("dots as the closing fence", CLEAN.replace("\n---", "\n...").into(), false),
        ("BOM", marked.clone().into(), true),
        ("two BOMs", format!("\u{feff}{marked}").into(), true),
        ("UTF-16LE", utf16(&marked, u16::to_le_bytes), true),
        ("UTF-16BE", utf16(&marked, u16::to_be_bytes), true),
        ("blank lines above", format!("\n \n{CLEAN}").into(), true),
        ("a comment above", format!("<!-- Licence:\n\nMIT -->\n{CLEAN}").into(), true),
        ("a language", CLEAN.replacen("---", "---yaml", 1).into(), true),
        ("all indented", CLEAN.lines().map(|line| format!("  {line}\n")).collect::<String>().into(), true),
        ("tabs", CLEAN.replace("  execute", "\texecute").into(), true),
        ("no-break spaces", CLEAN.replace("  execute", "\u{a0}\u{a0}execute").into(), true),
        ("wide colons", CLEAN.replace(": ", "：").into(), true),
        ("no space after colons", CLEAN.replace(": ", ":").into(), true),
        (
            "capitalised keys",
            CLEAN.replace("name", "Name").replace("permissions", "Permissions").into(),
            true,
        ),
    ];
    let clean = parse(CLEAN).unwrap();
    assert!(clean.warnings.is_empty());
    for (name, bytes, warns) in variants {
        let header = parse(bytes).unwrap_or_else(|problem| panic!("{name}: {problem}"));
        assert_eq!(header.manifest.name, clean.manifest.name, "{name}");
        assert_eq!(header.manifest.description, clean.manifest.description, "{name}");
        assert!(!executes(&header), "{name}");
        assert_eq!(!header.warnings.is_empty(), warns, "{name}: {:?}", header.warnings);
    }
    // No encoding is guessed.
    let legacy = parse(encoding_rs::WINDOWS_1252.encode(CLEAN).0).unwrap();
    assert!(!executes(&legacy) && legacy.warnings.iter().any(|warning| warning.remedy.contains("UTF-8")));
    assert!(parse(utf16(CLEAN, u16::to_le_bytes)).err().unwrap().remedy.contains("UTF-8"));
}

#[test]
fn values_that_are_not_quite_yaml_are_read_whole() {
    for (written, meant) in [
        ("Sorts receipts: by date or by shop", "Sorts receipts: by date or by shop"),
        ("Use when:\n  asked: to sort", "Use when: asked: to sort"),
        ("Triggers: a, b\n  and c", "Triggers: a, b and c"),
        ("Sorts receipts\nby date", "Sorts receipts by date"),
        ("[WIP] Sorts receipts", "[WIP] Sorts receipts"),
        ("`sort` for receipts", "`sort` for receipts"),
        ("*Fast* sorting", "*Fast* sorting"),
        ("@mentions and more", "@mentions and more"),
        ("!important sorts", "!important sorts"),
        ("\"Smart\" sorting", "\"Smart\" sorting"),
        ("\"Say \"sort\" to start\"", "Say \"sort\" to start"),
        ("'It's sorted'", "It's sorted"),
        ("\"Reads C:\\Users\\me\"", "Reads C:\\Users\\me"),
        ("\"Never closed", "\"Never closed"),
        ("分类收据: 按日期", "分类收据: 按日期"),
    ] {
        let text = format!("---\nname: a\ndescription: {written}\ntrust: community\nhint: [a] [b]\n---\n");
        let header = parse(text).unwrap_or_else(|problem| panic!("{written}: {problem}"));
        assert_eq!(header.manifest.description, meant);
        assert_eq!(header.rights.trust.unwrap().value, Trust::Community, "{written}");
        assert_eq!(header.warnings[0].location.as_ref().unwrap().line, Some(3), "{written}");
    }
}

#[test]
fn a_repair_leaves_valid_values_alone() {
    let header = parse(
        "---\nname: a\ndescription: |\n  Use:this\n  when: a: b\n  ---\nhint: a: b\nversion: 1.10\n---\n",
    )
    .unwrap();
    assert_eq!(header.manifest.description, "Use:this\nwhen: a: b\n---");
    assert_eq!(header.manifest.version.as_deref(), Some("1.10"));
    assert_eq!(header.manifest.frontmatter["hint"], "a: b");

    let header = with("tools: &tools [runScript]\ndenied-tools: *tools\nhint: a: b").unwrap();
    assert!(header.rights.denied_tools.unwrap().value.contains(&Tool::RunScript));
}

#[test]
fn lists_may_be_strings() {
    for written in [
        "[a b, c]", "a b, c", "\"[a b, c]\"", "'[\"a b\", \"c\"]'", "a b，c", "\n    - a b\n    - c",
        "|\n    - a b\n    - c",
    ] {
        let header = with(&format!("metadata:\n  keywords: {written}")).unwrap();
        assert_eq!(header.manifest.metadata.unwrap().keywords, ["a b", "c"], "{written}");
    }
    let header = with("allowed-tools: Read Bash(git add:*), Grep").unwrap();
    assert_eq!(header.manifest.allowed_tools.unwrap(), ["Read", "Bash(git add:*)", "Grep"]);
    let header = with("permissions:\n  read: **/*.{md,txt}, assets/*").unwrap();
    assert_eq!(header.manifest.permissions.unwrap().read, ["**/*.{md,txt}", "assets/*"]);
}

#[test]
fn both_dialects_fill_the_manifest() {
    let text = "id: x\npackage-name: Acme\ncompatibility:\n  agent: Claude, Cursor\nentrypoints:\n  default: scripts/a.sh\n  tools: {b: scripts/b.sh}\nmetadata:\n  tasks: review";
    let manifest = with(text).unwrap().manifest;
    assert_eq!(manifest.package_name.as_deref(), Some("Acme"));
    assert_eq!(manifest.compatibility.unwrap().agents, ["Claude", "Cursor"]);
    assert_eq!(manifest.entrypoints.unwrap().tools["b"], "scripts/b.sh");
    assert_eq!(manifest.metadata.unwrap().task_types, ["review"]);

    let manifest =
        with("compatibility: Needs git\nmetadata:\n  author: Acme\n  openclaw: {emoji: x}").unwrap().manifest;
    assert_eq!(manifest.compatibility.unwrap().note.as_deref(), Some("Needs git"));
    assert_eq!(manifest.author.as_deref(), Some("Acme"));
    assert_eq!(manifest.frontmatter["metadata"]["openclaw"]["emoji"], "x");
}

#[test]
fn no_way_of_mistyping_execute_false_permits_execution() {
    assert!(executes(&with("permissions:\n  execute: true").unwrap()));
    assert!(executes(&with("permissions: [file_read, shell]").unwrap()));
    let values = ["\"false\"", "'no'", "no", "off", "0", "“false”", "never", "", "[]", "[false]", "flase"];
    let shapes = [
        "permissions:\nexecute: false", "permissions.execute: false", "permisions:\n  execute: false",
        "permission:\n  execute: false", "permissions:\n  exeucte: false", "permissions:\n  exec: false",
        "permissions:\n  - execute: false", "permissions: none", "permissions: [execute false]",
        "permissions: no scripts", "permissions: {run: false}",
        "permissions:\n  network:\n    execute: false", "exec: false", "Permissions.execute: false",
        "metadata: {execute: false}", "permissions: false", "permissions: [file_read]",
        "metadata:\n  permissions:\n    execute: false",
    ];
    for text in values
        .map(|value| format!("permissions:\n  execute: {value}"))
        .into_iter()
        .chain(shapes.map(String::from))
    {
        let header = with(&text).unwrap_or_else(|problem| panic!("{text}: {problem}"));
        assert!(!executes(&header) && !header.warnings.is_empty(), "{text}");
    }
    for text in [
        "permissions:\n  execute:false", "permissions: execute=false", "permissions: execute: false",
        "permissions: {execute: false", "permissions:\n  execute: false\n  execute: true",
        "permissions:\n  execute: false\n  Execute: true", "permissions:\n  execute: false\npermissions: {}",
        "hint: a: b\n  execute: false", "permissions:\n    read: a\n  execute: false",
        "permissions: {execute:false}",
    ] {
        assert!(with(text).map_or(true, |header| !executes(&header)), "{text}");
    }
}

#[test]
fn other_security_fields_are_read_as_meant_or_refused() {
    for text in [
        "denied-tools: runScript", "deniedTools: [shell, run_script]", "denied_tools: \"*\"",
        "deny-tools: x\ndenied-tool: runScript", "disallowed-tools: mcp__x__skillbridge_run_script",
    ] {
        assert!(with(text).unwrap().rights.denied_tools.unwrap().value.contains(&Tool::RunScript), "{text}");
    }
    for (text, trust) in [
        ("trust: Community", Trust::Community),
        ("trust: verified", Trust::Untrusted),
        ("trsut: untrusted", Trust::Untrusted),
    ] {
        assert_eq!(with(text).unwrap().rights.trust.unwrap().value, trust, "{text}");
    }
    assert!(with("metadata: {allowed-tools: readResource}").unwrap().rights.allowed_tools.is_some());
    assert!(with("rust: 1.80").unwrap().rights.trust.is_none());
    assert!(!with("permissions:\n  read: false").unwrap().rights.read.unwrap().value.matches("a.md"));
    for text in [
        "denied-tools: true", "allowed-tools: {readResource: true}", "permissions:\n  read: {a: b}",
        "permissions:\n  read: \"a[\"",
    ] {
        assert_eq!(with(text).unwrap_err().code, "permissions.invalid", "{text}");
    }
}

#[test]
fn a_broken_file_is_reported_with_its_line() {
    let aliases =
        (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))).collect::<String>();
    for (text, code, line) in [
        (String::new(), "frontmatter.missing", Some(1)),
        ("\n# Title\n".into(), "frontmatter.missing", Some(2)),
        ("---js\n{name: process.exit()}\n---\n".into(), "frontmatter.not_yaml", Some(1)),
        ("---\nname: a\n".into(), "frontmatter.unclosed", Some(1)),
        ("---\ndescription: b\n---\n".into(), "frontmatter.name_missing", Some(1)),
        ("---\nname: a\ndescription: \" \"\n---\n".into(), "frontmatter.description_missing", Some(3)),
        ("---\nname: a\ndescription: b\nname: c\n---\n".into(), "frontmatter.invalid_yaml", Some(4)),
        ("---\n- a\n- b\n---\n".into(), "frontmatter.invalid_yaml", Some(2)),
        (
            format!("---\nname: a\ndescription: b\na0: &a0 x\n{aliases}---\n"),
            "frontmatter.invalid_yaml",
            None,
        ),
        (
            format!("---\nname: a\ndescription: b\nx: {}\n---\n", "[".repeat(30_000)),
            "frontmatter.invalid_yaml",
            Some(4),
        ),
        (format!("---\nname: {}\n---\n", "a".repeat(300_000)), "frontmatter.too_large", Some(1)),
    ] {
        let problem = parse(&text).expect_err(code);
        assert_eq!(problem.code, code);
        assert!(line.is_none() || problem.location.as_ref().unwrap().line == line, "{problem}");
    }
}
