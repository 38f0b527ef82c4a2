//! What lint costs, beside two peers and at ten times the size. docs/performance.md has the current figures.
//!
//! ```sh
//! cargo bench --bench lint -- FOLDER    # needs `skill-scanner`, `agnix`, GNU `time` and `unshare` on PATH
//! ```
#![allow(clippy::disallowed_methods, reason = "it is no part of the gateway")]

use std::error::Error;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

const BINARY: &str = env!("CARGO_BIN_EXE_skillbridge");
const SMALL_SKILL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/skills/expense-report");
const COLD_ROUNDS: usize = 100;

type Outcome<T> = Result<T, Box<dyn Error>>;

#[derive(Clone, Copy)]
struct Cost {
    cpu: f64,
    wall: f64,
    megabytes: f64,
}

fn main() -> Outcome<()> {
    let folder =
        std::env::args().skip(1).find(|arg| !arg.starts_with("--")).ok_or("name a folder of real skills")?;
    let folder = Path::new(&folder).canonicalize()?;
    let scratch = tempfile::tempdir()?;
    let lint =
        |folder: &Path| measure(scratch.path(), &[BINARY, "lint", "--json", "--fail-on", "never"], folder);

    println!("| Case | skillbridge | Beside | Ratio |\n|---|---|---|---|");
    let ours = lint(&folder)?;
    let cisco = ["unshare", "-rn", "skill-scanner", "scan-all", "--recursive", "--format", "json"];
    let theirs = measure(scratch.path(), &cisco, &folder)?;
    println!(
        "| CPU time for the folder | {:.1} s | skill-scanner {:.0} s | 1/{:.0} |",
        ours.cpu,
        theirs.cpu,
        theirs.cpu / ours.cpu
    );

    // In turns, so that a busy moment weighs on both alike.
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..COLD_ROUNDS {
        for (words, times) in [[BINARY, "lint"].as_slice(), &["agnix"]].into_iter().zip(&mut times) {
            let (program, args) = words.split_first().ok_or("no program")?;
            let started = Instant::now();
            Command::new(program)
                .args(args)
                .arg(SMALL_SKILL)
                .stdout(Stdio::null())
                .status()
                .map_err(|error| format!("{program}: {error}"))?;
            times.push(started.elapsed().as_secs_f64() * 1000.0);
        }
    }
    let [ours, theirs] = times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times.get(COLD_ROUNDS / 2).copied().unwrap_or_default()
    });
    println!("| One small skill, from cold | {ours:.1} ms | agnix {theirs:.1} ms | {:.2} |", ours / theirs);

    // The same thousand skills ten times over, so that the two differ only in number.
    let mut skills = Vec::new();
    find_skills(&folder, &mut skills)?;
    let many = scratch.path().join("many");
    for (index, skill) in skills.iter().cycle().take(1000).enumerate() {
        (0..10).try_for_each(|copy| copy_folder(skill, &many.join(format!("{copy}/{index}"))))?;
    }
    Command::new("sync").status()?;
    let (few, many) = (lint(&many.join("0"))?, lint(&many)?);
    println!(
        "| Wall time for 10,000 skills | {:.1} s | 1,000 skills {:.1} s | {:.1} |",
        many.wall,
        few.wall,
        many.wall / few.wall
    );
    println!(
        "| Peak memory for 10,000 skills | {:.0} MB | 1,000 skills {:.0} MB | |",
        many.megabytes, few.megabytes
    );
    Ok(())
}

fn measure(scratch: &Path, command: &[&str], folder: &Path) -> Outcome<Cost> {
    let figures = scratch.join("figures");
    let mut time = Command::new("time");
    time.args(["-f", "%U %S %e %M", "-o"]).arg(&figures).args(command).arg(folder).current_dir(scratch);
    let status = time
        .env("LITELLM_LOCAL_MODEL_COST_MAP", "True")
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status()?;
    if !status.success() {
        return Err(format!("{command:?}: {status}").into());
    }
    let figures: Vec<f64> =
        fs::read_to_string(figures)?.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
    let [user, system, wall, kilobytes] = figures.as_slice() else {
        return Err("`time` is not GNU's".into());
    };
    Ok(Cost { cpu: user + system, wall: *wall, megabytes: kilobytes * 1024.0 / 1e6 })
}

fn find_skills(folder: &Path, skills: &mut Vec<PathBuf>) -> Outcome<()> {
    if folder.join("SKILL.md").is_file() {
        skills.push(folder.into());
        return Ok(());
    }
    let mut paths: Vec<_> =
        fs::read_dir(folder)?.map(|entry| entry.map(|entry| entry.path())).collect::<Result<_, _>>()?;
    paths.sort();
    paths
        .iter()
        .filter(|path| path.is_dir() && !path.is_symlink())
        .try_for_each(|path| find_skills(path, skills))
}

/// Without the skills that lie within it, so that it counts as one.
fn copy_folder(from: &Path, to: &Path) -> Outcome<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let path = entry?.path();
        let target = to.join(path.file_name().unwrap_or(OsStr::new("")));
        if path.is_file() {
            fs::copy(&path, target)?;
        } else if path.is_dir() && !path.is_symlink() && !path.join("SKILL.md").exists() {
            copy_folder(&path, &target)?;
        }
    }
    Ok(())
}
