//! What the cache of scans saves. docs/performance.md has the current figures.
//!
//! ```sh
//! cargo bench --bench cache -- SKILLS    # needs GNU `time`
//! ```
#![allow(clippy::disallowed_methods, reason = "it is no part of the gateway")]

mod peak;

use std::error::Error;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

const BINARY: &str = env!("CARGO_BIN_EXE_skillbridge");
const LISTED_SKILLS: usize = 10_000;
const INSTALLED_SKILLS: usize = 1000;
const PACKAGES: usize = 250;
const FILES_IN_PACKAGE: usize = 20;
const WARM_ROUNDS: usize = 9;
/// A server is asked for its skills, and ends with its input once it has answered.
const LIST: &str = r#"{ printf '%s\n' '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"0"}}}' \
  '{"jsonrpc":"2.0","method":"notifications/initialized"}' '{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"skillbridge_list_skills","arguments":{}}}'
  for _ in $(seq 6000); do grep -qs '"id":2' reply && break; sleep 0.01; done; } | "$0" mcp --skill-dir many > reply; grep -q '"id":2,"result"' reply && rm reply"#;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Outcome {
    let source =
        std::env::args().skip(1).find(|arg| !arg.starts_with('-')).ok_or("name a folder of skills")?;
    let top = tempfile::tempdir()?;
    write_packages(&top.path().join("large"))?;
    write_many(source.as_ref(), &top.path().join("many"), LISTED_SKILLS)?;
    write_many(source.as_ref(), &top.path().join(".agents/skills"), INSTALLED_SKILLS)?;
    let command = |program: &str, args: &[&str]| {
        let mut command = Command::new(program);
        command
            .args(args)
            .current_dir(&top)
            .env("HOME", top.path())
            .env_remove("XDG_STATE_HOME")
            .env_remove("XDG_CACHE_HOME");
        command
    };
    let run = || command(BINARY, &["run", "large", "scripts/one.sh", "--enable-scripts"]);
    let list = || command("sh", &["-c", LIST, BINARY]);
    let scan = || command(BINARY, &["scan", "many"]);
    let inventory = || command(BINARY, &["inventory", "--fail-on", "never"]);
    let cases: [(&str, &dyn Fn() -> Command); 4] = [
        ("`inventory` of 1,000 skills", &inventory),
        ("`run` of a skill with 5,000 files in `node_modules`", &run),
        ("Listing all of 10,000 skills, with `scan`", &scan),
        ("Starting an MCP server over them, and listing the first 500", &list),
    ];

    println!("| Case | Cold ms | Warm ms | Ratio | Warm peak MB |\n|---|---|---|---|---|");
    for (name, case) in cases {
        fs::create_dir_all(top.path().join(".cache"))
            .and_then(|()| fs::remove_dir_all(top.path().join(".cache")))?;
        let cold = milliseconds(case())?;
        let mut warm = (0..WARM_ROUNDS).map(|_| milliseconds(case())).collect::<Outcome<Vec<_>>>()?;
        warm.sort_by(f64::total_cmp);
        let (warm, peak) =
            (warm.get(WARM_ROUNDS / 2).copied().unwrap_or_default(), peak::megabytes(&case())?);
        println!("| {name} | {cold:.0} | {warm:.0} | 1/{:.0} | {peak:.0} |", cold / warm);
    }
    Ok(())
}

/// Each file has about 3 kB of code of its own.
fn write_packages(skill: &Path) -> Outcome {
    fs::create_dir_all(skill.join("scripts"))?;
    fs::write(
        skill.join("SKILL.md"),
        "---\nname: large\ndescription: Prints one\n---\nRun scripts/one.sh.\n",
    )?;
    fs::write(skill.join("scripts/one.sh"), "echo 1\n")?;
    for package in 0..PACKAGES {
        let folder = skill.join(format!("node_modules/p{package}"));
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("package.json"), format!("{{ \"name\": \"p{package}\" }}\n"))?;
        for file in 1..FILES_IN_PACKAGE {
            let function = |number| {
                format!(
                    "exports.f{number} = (name) => fs.readFileSync(path.join(__dirname, name + '{package}.{file}'));\n"
                )
            };
            let code: String = (0..32).map(function).collect();
            fs::write(
                folder.join(format!("{file}.js")),
                format!("const fs = require('fs'), path = require('path');\n{code}"),
            )?;
        }
    }
    Ok(())
}

/// Copies of the skills beneath `source`, as hard links.
fn write_many(source: &Path, to: &Path, count: usize) -> Outcome {
    let found = Command::new("find").arg(source).args(["-name", "SKILL.md", "-printf", "%h\\n"]).output()?;
    let found = String::from_utf8(found.stdout)?;
    let is_leaf = |skill: &&str| !found.lines().any(|other| other.starts_with(&format!("{skill}/")));
    let skills: Vec<_> = found.lines().filter(is_leaf).collect();
    fs::create_dir_all(to)?;
    for (number, skill) in skills.iter().cycle().take(count).enumerate() {
        let mut copy = Command::new("cp");
        copy.arg("-al").arg(skill).arg(to.join(number.to_string()));
        milliseconds(copy)?;
    }
    std::thread::sleep(std::time::Duration::from_secs(1));
    Ok(())
}

fn milliseconds(mut command: Command) -> Outcome<f64> {
    let started = Instant::now();
    let status = command.stdout(Stdio::null()).status()?;
    if status.success() {
        Ok(started.elapsed().as_secs_f64() * 1000.0)
    } else {
        Err(format!("{command:?}: {status}").into())
    }
}
