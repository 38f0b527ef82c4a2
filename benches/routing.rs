//! Routing among 1,000 skills and among 10,000, and the memory of a server that holds them.
//! docs/performance.md has the current figures.
//!
//! ```sh
//! cargo bench --bench routing -- FOLDER    # real skills, of which copies are made; needs bm25s in `python3`
//! ```
#![allow(clippy::disallowed_methods, reason = "it is no part of the gateway")]

mod collection;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};
use skillbridge::Runtime;

use self::collection::{Outcome, copies, memory, opening};

const SIZES: [usize; 2] = [1000, 10_000];
const MESSAGES: usize = 200;

fn main() -> Outcome {
    let (real, scratch) = (collection::real()?, tempfile::tempdir()?);
    let messages: Vec<_> = real.iter().cycle().step_by(3).take(MESSAGES).map(opening).collect();
    let roots = SIZES.iter().map(|size| copies(&real, *size, scratch.path())).collect::<Outcome<Vec<_>>>()?;

    println!("| Case | 1,000 skills | 10,000 skills | Ratio |\n|---|---|---|---|");
    let row = |name: &str, figures: &[f64]| {
        if let [few, many] = figures {
            println!("| {name} | {few:.2} | {many:.2} | {:.2} |", many / few);
        }
    };
    let (mut runtimes, mut cold) = (Vec::new(), Vec::new());
    for root in &roots {
        let started = Instant::now();
        let runtime = Runtime::builder().root(root).build()?;
        runtime.prepare("the first message builds the index")?;
        cold.push(started.elapsed().as_secs_f64());
        // A skill is scanned when it is first a candidate.
        messages.iter().try_for_each(|message| runtime.prepare(message).map(drop))?;
        runtimes.push(runtime);
    }
    // In turns, so that a busy moment weighs on both alike.
    let mut times = SIZES.map(|_| Vec::new());
    for message in messages.iter().cycle().take(5 * MESSAGES) {
        for (runtime, times) in runtimes.iter().zip(&mut times) {
            let started = Instant::now();
            runtime.prepare(message)?;
            times.push(started.elapsed().as_secs_f64() * 1000.0);
        }
    }
    let medians = times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times.get(times.len() / 2).copied().unwrap_or_default()
    });
    row("Routing a message and writing its context, median ms", &medians);
    row("Loading, indexing and the first message, s", &cold);

    let peer = roots.iter().map(|root| bm25s(root, &messages)).collect::<Outcome<Vec<_>>>()?;
    row("bm25s ranking the same, median ms", &peer.iter().map(|(time, _)| *time).collect::<Vec<_>>());
    row("Its peak memory, MB", &peer.iter().map(|(_, memory)| *memory).collect::<Vec<_>>());

    let served = roots.iter().map(|root| serve(root, &messages)).collect::<Outcome<Vec<_>>>()?;
    let names = [
        "A server's peak memory after the messages, MB", "Its first listing of every skill, s",
        "Its peak memory after that, MB", "And after a skill has changed, MB",
    ];
    for (index, name) in names.into_iter().enumerate() {
        row(name, &served.iter().filter_map(|figures| figures.get(index).copied()).collect::<Vec<_>>());
    }
    Ok(())
}

fn bm25s(root: &Path, messages: &[String]) -> Outcome<(f64, f64)> {
    let mut python = Command::new("python3");
    python
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/bm25.py"))
        .arg(root)
        .arg(json!(messages).to_string());
    Ok(serde_json::from_slice(&python.stderr(Stdio::inherit()).output()?.stdout)?)
}

fn serve(root: &Path, messages: &[String]) -> Outcome<[f64; 4]> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_skillbridge"));
    let mut server = command
        .args(["mcp", "--skill-dir"])
        .arg(root)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let (mut input, output) = server.stdin.take().zip(server.stdout.take()).ok_or("it has no pipes")?;
    let mut lines = BufReader::new(output).lines();
    let mut ask = |method: &str, params: Value| -> Outcome<Value> {
        writeln!(input, "{}", json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }))?;
        let response: Value = serde_json::from_str(&lines.next().ok_or("it has ended")??)?;
        Ok(response.get("result").cloned().ok_or_else(|| response.to_string())?)
    };
    let peak = || memory(server.id(), "VmHWM");
    let activation =
        |query: &str| json!({ "name": "skillbridge_activate_skill", "arguments": { "query": query } });

    ask(
        "initialize",
        json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "bench", "version": "0" } }),
    )?;
    messages.iter().try_for_each(|message| ask("tools/call", activation(message)).map(drop))?;
    let (routed, started) = (peak()?, Instant::now());
    let mut cursor = Some(json!("0"));
    while let Some(next) = cursor {
        cursor = ask("resources/list", json!({ "cursor": next }))?.get("nextCursor").cloned();
    }
    let (listing, listed) = (started.elapsed().as_secs_f64(), peak()?);
    fs::write(root.join("s0/SKILL.md"), "---\nname: zucchini\ndescription: Grows zucchini\n---\n")?;
    while !ask("tools/call", activation("zucchini"))?.to_string().contains("(Level 1): zucchini") {
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    let figures = [routed, listing, listed, peak()?];
    server.kill()?;
    server.wait()?;
    Ok(figures)
}
