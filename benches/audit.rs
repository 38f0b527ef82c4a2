//! What reading a long audit log costs. docs/performance.md has the current figures.
//!
//! ```sh
//! cargo bench --bench audit    # needs GNU `time`, and 2 GB of temporary space
//! ```
#![allow(clippy::disallowed_methods, reason = "it is no part of the gateway")]

mod peak;

use std::error::Error;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::json;
use skillbridge_base::digest::Digest;

const BINARY: &str = env!("CARGO_BIN_EXE_skillbridge");
const SIZES: [u64; 2] = [10_000, 1_000_000];

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Outcome {
    let folder = tempfile::tempdir()?;
    let logs = SIZES.map(|records| folder.path().join(format!("{records}.jsonl")));
    logs.iter().zip(SIZES).try_for_each(|(log, records)| write_log(log, records))?;
    println!("| Command | Records | Log MB | Time, ms | Peak MB |\n|---|---|---|---|---|");
    for words in ["summary", "show --last 10"] {
        for (log, records) in logs.iter().zip(SIZES) {
            let mut command = Command::new(BINARY);
            command.arg("audit").args(words.split(' ')).arg(log).stdout(Stdio::null());
            let started = Instant::now();
            if !command.status()?.success() {
                return Err("the log did not verify".into());
            }
            let (time, size) = (started.elapsed().as_millis(), fs::metadata(log)?.len() / 1_000_000);
            println!("| `audit {words}` | {records} | {size} | {time} | {:.0} |", peak::megabytes(&command)?);
        }
    }
    Ok(())
}

/// Decisions of 200 users on 100 hosts about 500 skills. A tenth are denials, and a candidate differs on a seventh.
fn write_log(log: &Path, records: u64) -> Outcome {
    let (mut file, mut prev) = (BufWriter::new(File::create(log)?), Digest::ZERO);
    for seq in 1..=records {
        let [decision, other] = if seq % 10 == 0 { ["deny", "allow"] } else { ["allow", "deny"] };
        let (skill, reason) = (format!("skill-{}", seq % 500), "`use-skills` permits references/guide.md");
        let record = json!({
            "version": 1, "seq": seq, "time": "2027-01-04T09:30:12.114Z", "kind": "decision", "traceId": format!("run_{seq:036}"),
            "user": format!("user-{}", seq % 200), "host": format!("host-{}", seq % 100),
            "skill": { "id": skill, "name": skill, "path": format!("/srv/skills/{skill}"), "digest": prev },
            "policyDigest": prev, "action": "read_resource", "target": format!("references/{seq}.md"),
            "decision": decision, "code": "policy.allowed", "reason": reason,
            "shadow": (seq % 7 == 0).then(|| json!({ "decision": other, "code": "signature.required", "reason": reason })),
            "prev": prev,
        });
        let mut line = record.to_string();
        line.pop();
        prev = Digest::of(&line);
        writeln!(file, "{line},\"hash\":\"{prev}\"}}")?;
    }
    Ok(file.flush()?)
}
