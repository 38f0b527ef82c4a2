//! Lists skills, reads a file, runs a script in the sandbox, and prints the request's trace.
//!
//! ```sh
//! cargo run --example gateway
//! ```

use std::path::Path;

use skillbridge::{RunOptions, Runtime};

#[expect(clippy::disallowed_methods, reason = "it copies its own sample data")]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    skillbridge::init();

    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples");
    let workspace = tempfile::tempdir()?;
    std::fs::copy(examples.join("workspace/expenses.csv"), workspace.path().join("expenses.csv"))?;

    let runtime = Runtime::builder()
        .root(examples.join("skills"))
        .enable_scripts(true)
        .workspace(workspace.path())
        .build()?;
    for skill in runtime.list().skills {
        println!("{}: {} findings", skill.id, skill.findings.len());
    }

    let mut request = runtime.request();
    let format = request.read("expense-report", "references/format.md")?;
    print!("\n{}", format.text().unwrap_or_default());

    if let Err(denial) = request.read("hostile-demo", "SKILL.md") {
        println!("\n{denial} [{}]", denial.code());
    }

    let result =
        request.run("expense-report", "scripts/total.sh", RunOptions::new().args(["expenses.csv"]))?;
    println!("\n{}", String::from_utf8_lossy(&result.stdout));

    for event in &request.trace().events {
        println!("{}: {}", event.kind, event.message);
    }
    Ok(())
}
