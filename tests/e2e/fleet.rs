//! The logs and the settings of many users and machines.

use std::os::unix::fs::MetadataExt;

use serde_json::json;

use crate::world::{World, each};

const READ: &str = "read skills a SKILL.md";

#[test]
fn a_record_names_the_real_user_the_host_and_the_source() {
    let mut world = World::new();
    world.set_env("USER", "somebody-else");
    world
        .organisation("audit: { path: '~/logs/{host}/{user}.jsonl' }")
        .skill("a", "")
        .cli("install skills/a")
        .exits(0);
    let [user, host] = ["id -un", "uname -n"].map(|command| world.shell(command).stdout.trim().to_owned());
    world.cli("read a SKILL.md").exits(0);
    let record = &world.json(&format!("audit show ../home/logs/{host}/{user}.jsonl --last 1"))["records"][0];
    assert_eq!((&record["user"], &record["host"]), (&json!(user), &json!(host)));
    assert_eq!(record["skill"]["source"], format!("folder:{}", world.absolute("skills/a")));
    world
        .write("../org/policy.yaml", "audit: { path: /var/log/$USER.jsonl }")
        .cli(READ)
        .says("write `{user}`");
}

#[test]
fn each_user_of_a_machine_has_a_log_that_no_other_can_take() {
    let mut world = World::new();
    if world.top.metadata().unwrap().uid() != 0 {
        // Only root can become other users. In a user namespace, /tmp belongs to another user.
        let name = format!("/tmp/skillbridge-test-{}", fastrand::u64(..));
        world.organisation(&format!("audit: {{ path: '{name}-{{user}}.jsonl' }}")).skill("a", "");
        world.shell_with_mounts(&format!("skillbridge {READ}")).says("belongs to another user");
        world.shell(&format!("skillbridge {READ} && rm -r {name}-*")).exits(0);
        return;
    }
    let policy = format!("audit: {{ path: '{}/{{user}}.jsonl' }}", world.absolute("../logs"));
    world.organisation(&policy).skill("a", "").shell("mkdir -m 1777 ../logs; chmod -R a+rX ..").exits(0);
    let act_as = |user: &str, command: &str| {
        let become_user =
            format!("setpriv --reuid {user} --regid 65534 --clear-groups env HOME=/nonexistent");
        world.shell(&format!(
            "exec 9<\"$(command -v skillbridge)\"; {become_user} {}",
            command.replace("skillbridge", "/proc/self/fd/9")
        ))
    };
    let read = format!("skillbridge {READ}");
    for user in ["nobody", "daemon", "daemon"] {
        act_as(user, &read).exits(0);
    }
    act_as("nobody", "cat ../logs/daemon.jsonl").exits(1);
    let summary = world.json("audit summary ../logs");
    assert_eq!(
        (&summary["users"]["daemon"]["uses"], &summary["users"]["nobody"]["uses"]),
        (&json!(2), &json!(1))
    );

    act_as("nobody", "mkdir -m 777 ../logs/bin.jsonl.d").exits(0);
    act_as("bin", &read).says("audit.write_failed").says("belongs to another user");
    world.shell("rmdir ../logs/bin.jsonl.d").exits(0);
    act_as("bin", &read).exits(0);
}

#[test]
fn a_summary_counts_each_record_once_and_names_a_broken_log() {
    let mut world = World::new();
    world.organisation("").skill("a", "").skill("b", "");
    world.write("../org/shadow/policy.yaml", "skills: { b: { trust: untrusted } }");
    for machine in ["one", "two"] {
        world.user(&format!(
            "audit: {{ path: {}/{machine}/log.jsonl, maxFileBytes: 1000 }}",
            world.absolute("logs")
        ));
        for command in [READ, READ, "read skills b SKILL.md", "run skills a scripts/hello.sh"] {
            world.cli(command);
        }
    }
    let counts = |uses, denials, would_deny| json!({ "uses": uses, "denials": denials, "wouldDeny": would_deny, "wouldAllow": 0 });
    for files in ["logs", "logs/*/*", "logs/one/log.jsonl logs/two logs/*/*.d/*"] {
        let summary = world.shell(&format!("skillbridge --json audit summary {files}")).exits(0).json();
        assert_eq!(summary["skills"], json!({ "a": counts(4, 2, 0), "b": counts(2, 0, 2) }), "{files}");
        assert_eq!(
            [each(&summary["denials"], "code"), each(&summary["shadow"], "code")],
            [["scripts.disabled"], ["trust.too_low"]]
        );
        assert_eq!(summary["hosts"].as_object().unwrap().values().collect::<Vec<_>>(), [&counts(6, 2, 2)]);
    }
    world.shell("mkdir copies; cp -r logs/two copies/1").exits(0);
    world.cli(READ).exits(0);
    world.shell("cp -r logs/two copies/2; cp -r copies/1 copies/3").exits(0);
    assert_eq!(world.json("audit summary copies")["total"], counts(4, 1, 1));
    world.shell("rm -r logs/two; cp -r copies/1 logs/two; skillbridge read skills b SKILL.md; skillbridge run skills a scripts/hello.sh");
    world.cli("audit summary copies logs").exits(1).says("audit.diverged");
    assert_eq!(world.json("audit summary logs --until 2000-01-01")["total"], counts(0, 0, 0));
    world
        .cli("audit summary logs")
        .exits(0)
        .says("WOULD DENY")
        .says("deny b activate SKILL.md (trust.too_low)")
        .says("in 2 logs");

    world.shell("sed -i s/scripts.disabled/policy.allowed/ logs/two/log.jsonl; mkdir empty").exits(0);
    world.cli("audit summary logs").exits(1).says("two/log.jsonl:").says("1 did not verify");
    ["empty", "missing.jsonl"].iter().for_each(|path| {
        _ = world.cli(&format!("audit summary logs/one {path}")).exits(1).says("audit.unreadable")
    });
}

#[test]
fn the_last_records_are_read_from_the_end_and_checked() {
    let world = World::new();
    world
        .skill("a", "")
        .user(&format!("audit: {{ path: {}, maxFileBytes: 3000 }}", world.absolute("log.jsonl")));
    (0..8).for_each(|_| _ = world.cli(READ).exits(0));
    let all = world.json("audit show")["records"].as_array().unwrap().clone();
    for last in [0, 1, 7, 16, 99] {
        assert_eq!(
            world.json(&format!("audit show --last {last}"))["records"],
            json!(all[all.len().saturating_sub(last)..])
        );
    }
    assert_eq!(world.json("audit show --last 2 --decision allow")["records"], json!([all[12], all[14]]));

    world.shell("sed -i 1s/allow/deny/ log.jsonl.d/000000000001-*").exits(0);
    world.cli("audit show --last 9").exits(0);
    world.cli("audit show --last 16").exits(1).says("record 1 was edited");
    world.shell("sed -i '$s/served/failed/' log.jsonl; skillbridge audit show --last 1").exits(1);
}

#[test]
fn managed_settings_are_merged_once_readable_by_all_and_seen_by_the_inventory() {
    let world = World::new();
    world.write(
        "../etc/codex/requirements.toml",
        "# Ours\n[[hooks.PreToolUse]]\nhooks = [{ type = \"command\", command = \"other\" }]\n",
    );
    world.write("../etc/opencode/opencode.json", r#"{"plugin": ["other"]}"#);
    // The machine's own /etc is out of reach here.
    let with_etc = |script: &str| {
        world.shell_with_mounts(&format!("mount --bind ../etc /etc || exit 99; umask 077; {script}"))
    };
    let agents = ["claude", "codex", "copilot", "cursor", "gemini", "opencode"];
    for agent in agents {
        with_etc(&format!("skillbridge setup {agent} --managed")).exits(0).says("# /etc/").never_says("mcp");
    }
    assert!(!world.path("../etc/claude-code").exists());
    for flags in ["", "--enable-scripts"] {
        with_etc(&format!(
            "for agent in {}; do skillbridge setup $agent --managed --write {flags} || exit; done",
            agents.join(" ")
        ))
        .exits(0);
    }
    with_etc("skillbridge setup codex --managed --write --enable-scripts").says("unchanged");
    with_etc("skillbridge inventory").says("without it: none");
    world.shell("find ../etc ! -perm -o=r").prints("");
    let requirements = world.read("../etc/codex/requirements.toml");
    assert!(
        ["# Ours", "\"other\"", "hooks = true"].iter().all(|kept| requirements.contains(kept)),
        "{requirements}"
    );
    assert_eq!(
        requirements.matches(" hook codex --enable-scripts").count(),
        requirements.matches(" hook codex").count()
    );
    assert_eq!(
        world.read("../etc/opencode/opencode.json"),
        r#"{"plugin": ["other", "file:///etc/opencode/plugins/skillbridge.js"]}"#
    );
    world.cli("setup claude-desktop --managed").exits(2).says("name one of claude, codex");
}
