//! What any release has stored still opens. tests/formats has a sample from each.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::world::{BINARY, Ran, World, each};

/// A copy of one release's home and project.
pub(crate) struct Sample(pub(crate) World);

impl Sample {
    /// The oldest first.
    pub(crate) fn all() -> Vec<Self> {
        let folders = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats")).unwrap();
        let mut folders: Vec<PathBuf> =
            folders.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
        folders.sort();
        assert!(!folders.is_empty());
        let copy = |folder: PathBuf| {
            let world = World::new();
            Ran::of(world.command("cp").arg("-R").arg(folder.join(".")).arg(&world.top)).exits(0);
            Self(world)
        };
        folders.into_iter().map(copy).collect()
    }

    /// At the path where it was made. The binary comes along, since that path may hide this checkout.
    pub(crate) fn shell(&self, script: &str) -> Ran {
        self.0.shell_with_mounts(&format!(
            "touch ../skillbridge && mount --bind {BINARY:?} ../skillbridge && mount --rbind .. /srv || exit 99\n\
             cd /srv/project && export HOME=/srv/home TZ=UTC || exit 99\n\
             skillbridge() {{ /srv/skillbridge \"$@\"; }}\n{script}"
        ))
    }

    #[track_caller]
    fn json(&self, args: &str) -> Value {
        self.shell(&format!("skillbridge --json {args}")).exits(0).json()
    }

    /// The reply of one of the workers' tools.
    fn tool(&self, name: &str, arguments: Value) -> Value {
        use crate::mcp_client::{NEW_ERA, content, message};
        let call = message(1, "tools/call", json!({ "name": name, "arguments": arguments }), NEW_ERA);
        self.0.write("../call", format!("{call}\n"));
        // Its input stays open until it has answered.
        let script = "rm -f ../reply; { cat ../call; until [ -s ../reply ]; do sleep 0.05; done; } \
                      | { skillbridge mcp --workers; echo; } >../reply; cat ../reply";
        content(&self.shell(script).json())
    }
}

#[test]
fn policy_its_approval_and_the_audit_log_open() {
    for sample in Sample::all() {
        let before = sample.json("audit show");
        assert!(["decision", "outcome"].iter().all(|kind| each(&before["records"], "kind").contains(kind)));
        // The variable is granted only while the approval holds.
        sample.shell("skillbridge run skills notes scripts/hello.sh").prints("hello from UTC\n");
        sample.shell("skillbridge run skills notes scripts/hello.sh -- --force").exits(126).says("no-force");
        assert!(sample.json("audit verify")["records"].as_u64() > before["count"].as_u64());
        assert!(sample.json("audit summary")["users"]["root"]["uses"].as_u64() > Some(0));
        assert_eq!(sample.json("policy test")["passed"], 2);
        assert_eq!(sample.json("rules names-production --rules rules")["severity"], "medium");

        sample.shell("skillbridge policy check --policy watched/policy.yaml").says("policy.tampered");
        sample.shell("rm watched/new.cedar; skillbridge policy check --policy watched/policy.yaml").exits(0);
    }
}

#[test]
fn a_store_its_lock_and_an_unfinished_change_open() {
    for sample in Sample::all() {
        assert!(!sample.0.read("skillbridge.lock").contains("agenda"));
        let skills = sample.json("list")["skills"].clone();
        assert_eq!(each(&skills, "name"), ["minutes", "agenda"]);
        assert_eq!(each(&skills, "status"), ["installed"; 2]);
        assert_eq!(skills[0]["source"], "folder:/srv/project/sources/minutes");
        assert_eq!(skills[0]["skill"]["trust"], "community");
        assert_eq!(each(&sample.json("verify")["skills"], "name"), ["agenda", "minutes"]);
    }
}

#[test]
fn tests_their_cassettes_and_their_reports_open() {
    for sample in Sample::all() {
        let run = sample.json("test tests --mode replay --baseline report.json");
        assert_eq!((&run["passed"], &run["baseline"]["regressions"]), (&json!(2), &json!([])));
        assert_eq!(run["cases"][1]["trace"]["output"], "Tidied.");
        assert_eq!(sample.json("eval eval.jsonl --skill-dir skills")["correct"], 1);
    }
}

#[test]
fn a_repositorys_state_opens() {
    for sample in Sample::all() {
        assert_eq!(sample.json("repo check")["drift"], json!([]));
        sample.shell("skillbridge repo resolve lint").says("— verified").says("explicit-override");
        sample.shell("skillbridge activate skills 'tidy my meeting notes'").says("# Repository commands");
    }
}

#[test]
fn workers_sessions_results_and_transcripts_open() {
    for sample in Sample::all() {
        assert_eq!(sample.tool("list_agents", json!({}))["coordinator"]["mode"], "eager");
        let session = sample.tool("list_sessions", json!({}))["sessions"][0]["session_id"].clone();
        let events = sample.tool("get_transcript", json!({ "session_id": session }))["events"].clone();
        assert_eq!(each(&events, "type"), ["raw", "prompt_sent", "message_chunk", "turn_end"]);
        let task = sample.tool("get_result", json!({ "task_id": events[0]["task_id"] }));
        assert_eq!((&task["status"], &task["result_text"]), (&json!("completed"), &json!("kept")));
    }
}

#[test]
fn an_approval_still_restricts_once_its_layer_is_gone() {
    for sample in Sample::all() {
        let forced = "skillbridge run skills notes scripts/hello.sh --enable-scripts -- --force";
        sample
            .shell(&format!("{forced}; rm .skillbridge/team.cedar; {forced}"))
            .exits(126)
            .never_says("policy.changed");
        sample.shell(&format!("skillbridge policy approve --yes && {forced}")).exits(0);
    }
}

#[test]
fn the_default_log_opens() {
    let log = "../home/.local/state/skillbridge/default-audit.jsonl";
    let samples: Vec<_> = Sample::all().into_iter().filter(|sample| sample.0.path(log).exists()).collect();
    assert!(!samples.is_empty());
    for sample in samples {
        assert_eq!(
            each(&sample.json(&format!("audit show {log}"))["records"], "kind"),
            ["decision", "outcome"]
        );
    }
}

#[test]
fn a_signature_and_a_log_with_a_candidates_decision_open() {
    let samples: Vec<_> =
        Sample::all().into_iter().filter(|sample| sample.0.path("signed").exists()).collect();
    assert!(!samples.is_empty());
    for sample in samples {
        assert_eq!(
            sample.json("verify signed --policy signed/policy")["skills"][0]["signature"]["signer"],
            "acme"
        );
        assert_eq!(each(&sample.json("audit summary signed/log.jsonl")["shadow"], "code"), ["skill.revoked"]);
    }
}

#[test]
fn a_runs_journal_opens() {
    let has_journal = |sample: &Sample| sample.0.path("../home/.local/state/skillbridge/undo").exists();
    let samples: Vec<_> = Sample::all().into_iter().filter(has_journal).collect();
    assert!(!samples.is_empty());
    for sample in samples {
        sample.shell("skillbridge undo --diff").says("-To do.\n+Done.\n");
        sample.shell("skillbridge undo --yes").exits(0);
        assert_eq!(sample.0.read("work/todo.txt"), "To do.\n");
    }
}

#[test]
fn a_skills_state_and_its_records_for_allow_open() {
    let has_state = |sample: &Sample| sample.0.path("../home/.local/state/skillbridge/allowed").exists();
    let samples: Vec<_> = Sample::all().into_iter().filter(has_state).collect();
    assert!(!samples.is_empty());
    for sample in samples {
        sample.shell("skillbridge allow").says("--allow-host b.notes.invalid:443");
        sample.shell("skillbridge run sources/diary scripts/add.sh").prints("entry\nentry\n");
        sample
            .shell("echo >> sources/diary/SKILL.md; skillbridge allow sources/diary")
            .says("changed SKILL.md");
    }
}
