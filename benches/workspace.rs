//! What supervising a workspace costs. docs/performance.md has the current figures.
//!
//! ```sh
//! cargo bench --bench workspace    # needs cc, make, git and npm
//! ```
#![allow(clippy::disallowed_methods, reason = "it is no part of the gateway")]

use std::error::Error;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

const BINARY: &str = env!("CARGO_BIN_EXE_skillbridge");
const TIERS: [&str; 2] = ["namespaces", "landlock"];

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// A name, the folder, what resets it, what is timed, and how often.
const CASES: &[(&str, &str, &str, &str, usize)] = &[
    ("`make -j8` of 200 C files", "c", "rm -f *.o program", "make -sj8", 5),
    ("`git status` of 10,000 files in 1,000 folders", "git", "true", "git status -s", 15),
    ("An offline `npm ci` of 100 packages with 40 files each", "npm", "rm -rf node_modules", NPM_CI, 5),
];
const NPM_CI: &str = "npm ci --offline --no-audit --no-fund --silent --cache .cache";
/// Prints the peak memory of its parent, the supervisor, in kB, after it has used a few files.
const PEAK: &str =
    "cat 0/0/* >/dev/null; touch 0/0/new; rm 0/0/new; grep VmHWM /proc/$PPID/status | tr -dc 0-9";

fn main() -> Outcome {
    let temp = tempfile::tempdir()?;
    let top = temp.path();
    fs::create_dir(top.join("empty"))?;
    fill(&top.join("small"), 10, 30)?;
    fill(&top.join("large"), 10_000, 30)?;
    fill(&top.join("git"), 1000, 10)?;
    shell(
        top,
        None,
        "git",
        "git init -q; git add .; git -c user.name=b -c user.email=b@b.invalid commit -qm b",
    )?;
    c_project(&top.join("c"))?;
    npm_project(top)?;

    println!("| Case | Baseline ms | Times that in `namespaces` | In `landlock` |\n|---|---|---|---|");
    let [namespaces, landlock] = TIERS.map(Some);
    let trivial = [(namespaces, "empty"), (landlock, "empty"), (namespaces, "large"), (landlock, "large")];
    let [one, other, large_one, large_other] = medians(top, trivial, "true", "true", 100)?;
    let (first, second) = (large_one / one, large_other / other);
    println!("| `true` among 300,000 files, against an empty folder | {one:.0} | {first:.2} | {second:.2} |");
    for &(name, folder, reset, work, rounds) in CASES {
        let ways = [None, namespaces, landlock].map(|tier| (tier, folder));
        let (with, without) =
            (medians(top, ways, reset, work, rounds)?, medians(top, ways, "true", "true", 15)?);
        let ([free, first, second], [free_start, first_start, second_start]) = (with, without);
        let free = free - free_start;
        let (first, second) = ((first - first_start) / free, (second - second_start) / free);
        println!("| {name}, against unconfined | {free:.0} | {first:.2} | {second:.2} |");
    }
    let [small, large] = ["small", "large"].map(|folder| shell(top, namespaces, folder, PEAK));
    println!("\nThe supervisor's peak in kB: {} among 300 files, and {} among 300,000", small?, large?);
    Ok(())
}

/// The ways take turns, so that a busy moment weighs on all alike.
fn medians<const N: usize>(
    top: &Path,
    ways: [(Option<&str>, &str); N],
    reset: &str,
    work: &str,
    rounds: usize,
) -> Outcome<[f64; N]> {
    let mut times = ways.map(|_| Vec::new());
    for _ in 0..rounds {
        for ((tier, folder), times) in ways.iter().zip(&mut times) {
            shell(top, None, folder, reset)?;
            let started = Instant::now();
            shell(top, *tier, folder, work)?;
            times.push(started.elapsed().as_secs_f64() * 1000.0);
        }
    }
    Ok(times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times.get(rounds / 2).copied().unwrap_or_default()
    }))
}

/// Runs a script in a folder, confined if there is a tier, and returns its output.
fn shell(top: &Path, tier: Option<&str>, folder: &str, script: &str) -> Outcome<String> {
    let mut command = Command::new(tier.map_or("sh", |_| BINARY));
    command.env_clear().env("PATH", "/usr/local/bin:/usr/bin:/bin").env("HOME", top.join("home"));
    if let Some(tier) = tier {
        command
            .env("SKILLBRIDGE_SANDBOX", tier)
            .args("sandbox --workspace . --timeout-ms 600000 sh".split(' '));
    }
    let output = command.args(["-ec", script]).current_dir(top.join(folder)).output()?;
    if !output.status.success() {
        return Err(format!("{command:?}: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

fn fill(top: &Path, folders: usize, files: usize) -> Outcome {
    for number in 0..folders {
        let folder = top.join(format!("{}/{}", number / 50, number % 50));
        fs::create_dir_all(&folder)?;
        (0..files)
            .try_for_each(|file| fs::write(folder.join(format!("{file}.js")), format!("// {file}\n")))?;
    }
    Ok(())
}

fn c_project(top: &Path) -> Outcome {
    fs::create_dir(top)?;
    let headers = ["errno", "math", "pthread", "stdio", "stdlib", "string", "unistd"];
    fs::write(top.join("all.h"), headers.map(|name| format!("#include <{name}.h>\n")).concat())?;
    for file in 0..200 {
        let function = |number| {
            format!(
                "int f{file}_{number}(char *s) {{ int n = 0; while (*s) n = n * {number} + *s++; return printf(\"%d\", n); }}\n"
            )
        };
        fs::write(
            top.join(format!("{file}.c")),
            "#include \"all.h\"\n".to_owned() + &String::from_iter((0..10).map(function)),
        )?;
    }
    fs::write(top.join("main.c"), "int main(void) { return 0; }\n")?;
    Ok(fs::write(
        top.join("Makefile"),
        "CFLAGS = -O2\nprogram: $(patsubst %.c,%.o,$(wildcard *.c))\n\tcc -o $@ $^\n",
    )?)
}

fn npm_project(top: &Path) -> Outcome {
    fs::create_dir(top.join("npm"))?;
    fill(&top.join("package"), 4, 10)?;
    let pack = r#"for i in $(seq 100); do
        echo "{\"name\": \"p$i\", \"version\": \"1.0.0\"}" > ../package/package.json; tar -C .. -czf p$i.tgz package
        done; echo {} > package.json; npm install --offline --no-audit --silent --cache .cache ./*.tgz"#;
    shell(top, None, "npm", pack).map(drop)
}
