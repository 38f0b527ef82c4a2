//! What starting a sandbox costs, beside bubblewrap. docs/performance.md has the current figures.
//!
//! ```sh
//! cargo bench --bench sandbox    # needs `bwrap` and GNU `time`
//! ```
#![allow(clippy::disallowed_methods, reason = "it is no part of the gateway")]

mod peak;

use std::error::Error;
use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use skillbridge_sandbox::{Exit, Io, Profile, RunDir, Sandbox, Tier};

const BINARY: &str = env!("CARGO_BIN_EXE_skillbridge");
const REFERENCE: &str = include_str!("../docs/reference/hooks.md");
const ROUNDS: usize = 200;
/// The kernel takes namespaces apart in the background, which must not be charged to the next case.
const PAUSE: Duration = Duration::from_millis(30);

type Outcome = Result<(), Box<dyn Error>>;

fn main() -> Outcome {
    skillbridge_sandbox::init();
    let project = tempfile::tempdir()?;
    // Each skill is named after the number of its references.
    for references in [0, 10, 100] {
        let skill = project.path().join(references.to_string());
        fs::create_dir_all(skill.join("scripts"))?;
        fs::write(
            skill.join("SKILL.md"),
            "---\nname: one\ndescription: Says hello\n---\nRun scripts/hello.sh.\n",
        )?;
        fs::write(skill.join("scripts/hello.sh"), "echo hello\n")?;
        for number in 0..references {
            fs::write(skill.join(format!("{number}.md")), format!("Page {number}.\n\n{REFERENCE}"))?;
        }
    }

    let run = |skill: &str| {
        let mut command = Command::new(BINARY);
        command.args(["run", skill, "scripts/hello.sh", "--enable-scripts"]).current_dir(&project);
        command
            .env("XDG_STATE_HOME", project.path().join("state"))
            .env("XDG_CACHE_HOME", project.path().join("cache"));
        command
    };
    let bubblewrap = || {
        let mut command = Command::new("bwrap");
        command.args("--unshare-all --ro-bind / / --proc /proc --dev /dev /bin/true".split(' '));
        command
    };
    // A program that calls `init` is its own launcher. The binary stands for one that has all of skillbridge.
    let (small, large) = (Sandbox::new(), Sandbox::new().with_launcher(BINARY));
    let cases: [(&str, &dyn Fn() -> Outcome); 11] = [
        ("`bwrap --unshare-all` of `/bin/true`", &|| succeed(&mut bubblewrap())),
        ("Library: `/bin/true` in `namespaces`", &|| start(&large, Tier::Namespaces)),
        ("Library: `/bin/true` in `landlock`", &|| start(&large, Tier::Landlock)),
        ("In `namespaces`, from a program with only the sandbox crate", &|| start(&small, Tier::Namespaces)),
        ("`/bin/true` alone", &|| succeed(&mut Command::new("/bin/true"))),
        ("`skillbridge --version`", &|| succeed(Command::new(BINARY).arg("--version"))),
        ("`skillbridge rules`, which only prepares and lists them", &|| {
            succeed(Command::new(BINARY).arg("rules"))
        }),
        ("`skillbridge run` of one line of shell, choosing its tier", &|| succeed(&mut run("0"))),
        ("The same, in `landlock`", &|| succeed(run("0").env("SKILLBRIDGE_SANDBOX", "landlock"))),
        ("The same in a skill with 10 references, choosing its tier", &|| succeed(&mut run("10"))),
        ("With 100 references", &|| succeed(&mut run("100"))),
    ];

    // In turns, so that a busy moment weighs on all alike.
    let mut times = cases.map(|_| Vec::new());
    for _ in 0..ROUNDS {
        for ((_, case), times) in cases.iter().zip(&mut times) {
            std::thread::sleep(PAUSE);
            let started = Instant::now();
            case()?;
            times.push(started.elapsed().as_secs_f64() * 1000.0);
        }
    }
    let medians = times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times.get(ROUNDS / 2).copied().unwrap_or_default()
    });
    let [bwrap, ..] = medians;
    println!("| Case | Median ms | Times bwrap |\n|---|---|---|");
    for ((name, _), median) in cases.iter().zip(medians) {
        println!("| {name} | {median:.1} | {:.2} |", median / bwrap);
    }
    let [bwrap, small, large] =
        [bubblewrap(), run("10"), run("100")].map(|command| peak::megabytes(&command));
    println!(
        "\nPeak MB: bwrap {:.0}; a run with 10 references {:.0}, and with 100 {:.0}",
        bwrap?, small?, large?
    );
    Ok(())
}

fn start(sandbox: &Sandbox, tier: Tier) -> Outcome {
    let dir = RunDir::create(&[])?;
    let outcome = sandbox.run(&Profile::new(tier, "/bin/true", dir.scratch()), dir, Io::default())?;
    if outcome.exit == Exit::Code(0) { Ok(()) } else { Err(format!("{outcome:?}").into()) }
}

fn succeed(command: &mut Command) -> Outcome {
    let status = command
        .stdout(Stdio::null())
        .status()
        .map_err(|error| format!("cannot start {command:?}: {error}"))?;
    if status.success() { Ok(()) } else { Err(format!("{command:?}: {status}").into()) }
}
