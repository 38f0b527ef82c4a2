//! What `repo check` costs in a workspace of 100 packages and of 1,000. docs/performance.md has the current figures.
//!
//! ```sh
//! cargo bench --bench repo
//! ```
#![allow(clippy::disallowed_methods, reason = "it is no part of the gateway")]

use std::error::Error;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

const BINARY: &str = env!("CARGO_BIN_EXE_skillbridge");
const SIZES: [usize; 2] = [100, 1000];
const ROUNDS: usize = 15;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Outcome {
    let (small, large) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let tops = [small.path(), large.path()];
    tops.iter().zip(SIZES).try_for_each(|(top, packages)| fill(top, packages))?;
    println!("| Command | {} packages | {} packages | Ratio |\n|---|---|---|---|", SIZES[0], SIZES[1]);
    for command in ["resolve test.all --component @a/p1 --environment ci", "inspect", "check"] {
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..ROUNDS {
            for (top, times) in tops.iter().zip(&mut times) {
                times.push(run(top, command)?);
            }
        }
        let [small, large] = times.map(|mut times| {
            times.sort_by(f64::total_cmp);
            times.get(ROUNDS / 2).copied().unwrap_or_default()
        });
        println!(
            "| `{}` | {small:.1} ms | {large:.1} ms | {:.1} |",
            command.split(' ').next().unwrap_or_default(),
            large / small
        );
    }
    Ok(())
}

/// Each package has scripts, a tsconfig.json, a step of the workflow and its share of the lock.
fn fill(top: &Path, packages: usize) -> Outcome {
    let mut workflow = String::from("on: push\njobs:\n  test:\n    steps:\n");
    for number in 0..packages {
        let folder = top.join(format!("packages/p{number}"));
        fs::create_dir_all(folder.join("src"))?;
        let scripts = r#""scripts": { "test": "vitest run", "lint": "eslint .", "build": "tsc" }, "devDependencies": { "typescript": "5" }"#;
        fs::write(folder.join("package.json"), format!(r#"{{ "name": "@a/p{number}", {scripts} }}"#))?;
        fs::write(folder.join("tsconfig.json"), "{}")?;
        workflow += &format!("      - run: pnpm --filter @a/p{number} test\n");
    }
    fs::create_dir_all(top.join(".github/workflows"))?;
    fs::write(top.join(".github/workflows/ci.yml"), workflow)?;
    fs::write(top.join("package.json"), r#"{ "scripts": { "test": "pnpm -r test" } }"#)?;
    fs::write(top.join("pnpm-workspace.yaml"), "packages: [packages/*]")?;
    fs::write(top.join("pnpm-lock.yaml"), "# a line of the lock\n".repeat(50 * packages))?;
    run(top, "init").map(drop)
}

/// In milliseconds.
fn run(top: &Path, command: &str) -> Outcome<f64> {
    let started = Instant::now();
    let status = Command::new(BINARY)
        .arg("repo")
        .args(command.split(' '))
        .arg("--root")
        .arg(top)
        .stdout(Stdio::null())
        .status()?;
    if status.success() {
        Ok(started.elapsed().as_secs_f64() * 1000.0)
    } else {
        Err(format!("`repo {command}` failed").into())
    }
}
