//! What a decision costs with 10 `skills` entries and with 1,000, and with 10,000 revocations. docs/performance.md has the current figures.
//!
//! ```sh
//! cargo bench --bench policy    # needs GNU `time`
//! ```
#![allow(clippy::disallowed_methods, reason = "it is no part of the gateway")]

mod peak;

use std::error::Error;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use skillbridge::{Action, Runtime};

const BINARY: &str = env!("CARGO_BIN_EXE_skillbridge");
/// The numbers of `skills` entries and of revocations. Each of the others is compared with the first.
const SIZES: [(usize, usize); 3] = [(10, 0), (1000, 0), (10, 10_000)];

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// A policy, and runtimes that have loaded it.
struct Loaded {
    policy: std::path::PathBuf,
    plain: Runtime,
    audited: Runtime,
}

fn main() -> Outcome {
    let project = tempfile::tempdir()?;
    let skill = project.path().join("skills/one");
    fs::create_dir_all(skill.join("scripts"))?;
    fs::write(
        skill.join("SKILL.md"),
        "---\nname: one\ndescription: Says hello\n---\nRun scripts/hello.sh.\n",
    )?;
    fs::write(skill.join("scripts/hello.sh"), "echo hello\n")?;
    fs::write(skill.join("scripts/.env"), "")?;
    let loaded = SIZES.iter().map(|sizes| load(project.path(), *sizes)).collect::<Outcome<Vec<_>>>()?;

    let decide = |loaded: &Loaded, action, target, allowed: bool| -> Outcome {
        let decision = loaded.plain.explain("one", action, target)?;
        if decision.allowed == allowed { Ok(()) } else { Err(decision.to_string().into()) }
    };
    let run = |loaded: &Loaded| {
        let mut command = Command::new(BINARY);
        command.arg("run").arg(&skill).args(["scripts/hello.sh", "--policy"]).arg(&loaded.policy);
        command
    };
    let command = |loaded: &Loaded| -> Outcome {
        if run(loaded).stdout(Stdio::null()).status()?.success() {
            Ok(())
        } else {
            Err("the run failed".into())
        }
    };
    type Case<'a> = (&'a str, usize, &'a dyn Fn(&Loaded) -> Outcome);
    let cases: [Case; 6] = [
        ("A read is allowed", 2000, &|loaded| decide(loaded, Action::ReadResource, "scripts/hello.sh", true)),
        ("A read is denied", 2000, &|loaded| decide(loaded, Action::ReadResource, "scripts/.env", false)),
        ("A run's decisions, and one on a connection", 500, &|loaded| {
            decide(loaded, Action::Connect, "203.0.113.7:443", true)
        }),
        ("`Request::read`", 2000, &|loaded| Ok(loaded.plain.request().read("one", "SKILL.md").map(drop)?)),
        ("The same, with reloading and an audit log", 500, &|loaded| {
            Ok(loaded.audited.request().read("one", "SKILL.md").map(drop)?)
        }),
        ("A whole `skillbridge run`, which loads the policy", 100, &command),
    ];

    println!(
        "| Case | 10 entries, ms | 1,000 entries, ms | Ratio | 10,000 revocations, ms | Ratio |\n|---|---|---|---|---|---|"
    );
    for (name, rounds, case) in cases {
        // In turns, so that a busy moment weighs on both alike.
        let mut times = SIZES.map(|_| Vec::new());
        for _ in 0..rounds {
            for (loaded, times) in loaded.iter().zip(&mut times) {
                let started = Instant::now();
                case(loaded)?;
                times.push(started.elapsed().as_secs_f64() * 1000.0);
            }
        }
        let [few, many, revoked] = times.map(|mut times| {
            times.sort_by(f64::total_cmp);
            times.get(rounds / 2).copied().unwrap_or_default()
        });
        println!(
            "| {name} | {few:.3} | {many:.3} | {:.2} | {revoked:.3} | {:.2} |",
            many / few,
            revoked / few
        );
    }
    if let [few, many, revoked] =
        *loaded.iter().map(|loaded| peak::megabytes(&run(loaded))).collect::<Outcome<Vec<_>>>()?
    {
        println!(
            "| Its peak memory, MB | {few:.0} | {many:.0} | {:.2} | {revoked:.0} | {:.2} |",
            many / few,
            revoked / few
        );
    }
    Ok(())
}

/// Every entry grants something of each kind, and the skill's own comes last.
fn load(project: &Path, (entries, revocations): (usize, usize)) -> Outcome<Loaded> {
    let mut yaml = "scripts: { enabled: true }\nskills:\n".to_owned();
    for n in 1..entries {
        let anchor =
            if n % 2 == 0 { format!("path: skills/skill-{n}") } else { format!("digest: 'sha256:{n:064}'") };
        yaml += &format!("  skill-{n}:\n    {anchor}\n    trust: trusted\n    read: [./data/{n}]\n");
        yaml += &format!("    hosts: [api-{n}.invalid]\n    secrets: [TOKEN_{n}]\n");
    }
    yaml += "  one: { path: skills/one, hosts: ['203.0.113.7:443'], secrets: [TOKEN] }\n";
    yaml += if revocations > 0 { "revoked:\n" } else { "" };
    for n in 0..revocations {
        let what = if n % 10 == 0 {
            format!("source: 'github:owner-{n}/skills'")
        } else {
            format!("digest: 'sha256:{n:064}'")
        };
        yaml += &format!("  - {{ {what}, reason: Withdrawn }}\n");
    }
    let entries = entries + revocations;
    let (policy, audit) =
        (project.join(format!("{entries}.yaml")), project.join(format!("{entries}-audit.yaml")));
    fs::write(&policy, yaml)?;
    fs::write(&audit, format!("audit: {{ path: ./{entries}.jsonl }}"))?;
    let builder = Runtime::builder().root(project.join("skills")).policy(&policy);
    let audited = builder.clone().policy(audit).reload(std::time::Duration::from_secs(1)).build()?;
    Ok(Loaded { policy, plain: builder.build()?, audited })
}
