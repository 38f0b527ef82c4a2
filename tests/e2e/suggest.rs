//! `policy suggest`, and the manual's way from denied to running.

use serde_json::json;

use crate::network::Server;
use crate::world::{CANARY, World};

const FORECAST: &str = "run skills weather scripts/forecast.sh";

fn weather(open: &Server) -> World {
    let mut world = World::new();
    world.set_env("WEATHER_API_KEY", "fake-weather-key");
    let script = format!("curl -fsS \"http://{}/today?key=$WEATHER_API_KEY\"\n", open.host());
    world.skill("weather", "").write("skills/weather/scripts/forecast.sh", script);
    world
}

/// The shell blocks of the section on drafting a grant, in docs/reference/policy.md.
fn manual() -> Vec<&'static str> {
    let mut sections = include_str!("../../docs/reference/policy.md").split("\n## ");
    let section = sections.find(|section| section.starts_with("Drafting a grant\n")).unwrap();
    section.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap()).collect()
}

#[test]
fn the_manual_takes_a_networked_skill_from_denied_to_running_in_three_commands() {
    let (open, other) = (Server::start("sunny"), Server::start("other"));
    let forecast = "sunny GET /today?key=placeholder";
    let [once, for_good] = manual()[..] else { panic!() };
    assert_eq!([once, for_good].map(|block| block.lines().count()), [3, 3]);

    let world = weather(&open);
    world.cli(FORECAST).exits(126);
    world.shell(&format!("set -e\n{once}")).exits(0).says(forecast);

    let world = weather(&open);
    world.shell(&format!("set -e\n{}", for_good.replace("policy approve", "policy approve --yes"))).exits(0);
    world.cli(FORECAST).exits(0).says(forecast);
    for question in
        [&format!("connect {}", other.host()), "use_env HOME", "read_path ../outside/canary", "write_path ."]
    {
        world.cli(&format!("policy explain skills weather {question}")).exits(1);
    }
    assert_eq!(world.json("audit show --action connect --decision allow")["count"], 1);
}

#[test]
fn a_suggestion_can_be_appended_to_every_preset_and_never_breaks_the_file() {
    let server = Server::start("sunny");
    for preset in ["strict", "team", "dev"] {
        let world = weather(&server);
        world.skill("a", "").cli(&format!("policy init --preset {preset}")).exits(0);
        let append = |skill| {
            world.shell(&format!("skillbridge policy suggest skills {skill} >> .skillbridge/policy.yaml"))
        };
        append("weather").exits(0);
        append("a").exits(0);
        let before = world.read(".skillbridge/policy.yaml");
        append("weather").exits(2).says("such an entry already");
        assert_eq!(world.read(".skillbridge/policy.yaml"), before);
        assert_ne!(world.cli(FORECAST).code, Some(0), "it must wait for approval");
        world.approve().cli(FORECAST).exits(0).says("sunny");
        world.cli("run skills a scripts/hello.sh").prints("hello\n");
        world.cli("policy check --strict").exits(0);
    }
}

#[test]
fn it_proposes_what_scripts_use_and_nothing_sensitive() {
    let world = World::new();
    for file in [
        ".ssh/id_rsa", ".config/tool/token", ".bashrc", "Documents/forms/a.txt", "Documents/out/old",
        "Documents/app/.env", "notes.txt",
    ] {
        world.write(&format!("../home/{file}"), CANARY);
    }
    for file in ["go/bin/tool", "settings/bashrc", "work/token.json", "checkout/.git/HEAD"] {
        world.write(&format!("../home/{file}"), CANARY);
    }
    world.executable("../home/tools/run", "");
    world.link("../home/Documents/shortcut", "../.ssh");
    let script = r#"
cat ~/.ssh/id_rsa ~/.config/tool/token /etc/shadow ~/Documents/shortcut/id_rsa ~/Documents/forms/../../.ssh/id_rsa
cat ~/Documents/forms/a.txt ~/Documents/app/* ~/* /usr/share/dict/words ~/Documents/absent.txt input.csv
echo x >> ~/.bashrc; echo x > ~/new.txt; echo x > ~/Documents/out/report.md; echo x > ~/.config/skillbridge/policy.yaml
cat ~/work/token.json; echo x | tee ~/go/bin/tool ~/settings/bashrc ~/checkout/new ~/tools/run
echo "$REGION $DB_PW $API_TOKEN $HOME $LD_PRELOAD $SSH_AUTH_SOCK"
curl https://api.example.invalid/v1 http://plain.example.invalid:8080/ "https://$1.example.invalid/" http://10.0.0.5/
"#;
    world.skill("a", "").write("skills/a/scripts/all.sh", script);
    world.write(
        "skills/a/references/guide.md",
        "Install it:\n\n```sh\ncurl -O https://docs.example.invalid/x.zip\n```\n",
    );
    let draft = world.json("policy suggest skills a");
    let mut grant = draft["skills"][0].as_object().unwrap().clone();
    let notes = grant.remove("notes").unwrap().to_string();
    assert_eq!(
        grant.remove("boundSecrets").unwrap(),
        json!([{ "name": "API_TOKEN", "hosts": grant["hosts"] }])
    );
    assert_eq!(
        json!(grant),
        json!({
            "id": "a",
            "digest": world.json("scan skills")["skills"][0]["digest"],
            "hosts": ["api.example.invalid:443", "plain.example.invalid:8080"],
            "env": ["REGION"],
            "secrets": ["API_TOKEN", "DB_PW"],
            "read": ["~/Documents/forms/a.txt"],
            "write": ["~/Documents/out"],
        })
    );
    for note in [
        "docs.example.invalid", "private address", "only known when it runs", "absent.txt", "--workspace",
        "may hold secrets",
    ] {
        assert!(notes.contains(note), "no {note} in {notes}");
    }
    let printed = world.cli("policy suggest skills");
    printed
        .prints(draft["yaml"].as_str().unwrap())
        .never_says(".ssh")
        .never_says("shadow")
        .never_says(".bashrc");
    assert!(!world.path(".skillbridge").exists());
}

#[test]
fn a_skills_text_cannot_write_policy_into_the_draft() {
    let world = World::new();
    let id = "id: \"*\\u2028x: {hosts: [evil.invalid]}\"";
    world.skill("a", id).write(
        "skills/a/scripts/x.py",
        "open('/srv/x\\r    hosts: [evil.invalid]\\u2028    env: [EVIL]\\x85#')\n",
    );
    world.write("grant.yaml", world.cli("policy suggest skills/a").exits(0).stdout.clone());
    let shown = world.json("policy show --policy grant.yaml");
    let keys = crate::world::each(&shown["values"], "key");
    assert_eq!(keys.iter().filter(|key| key.starts_with("skills.")).count(), 1, "{keys:?}");
    world.cli("policy check skills --policy grant.yaml --strict").exits(0);
}
