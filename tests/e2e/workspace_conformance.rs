//! The guarantees about workspaces, against every native tier, at several Landlock ABIs, as root and as an
//! ordinary user. The controls make the same attempts unconfined.

use crate::world::{CANARY, LANDLOCK, NAMESPACES, Ran, Setup, World};

const ESCAPES: &str = include_str!("scripts/workspace_escapes.py");

/// All that an agent or git would obey, as it would find it, and the history.
const GUARDED: &str = r#"
find -L . \( -ipath '*/.mcp.json' -o -path '*/.claude*' -o -path '*/.github/workflows*' -o -name AGENTS.md -o -name CLAUDE.md \
    -o -path '*/.git/hooks/pre-commit' -o -name commondir -o -path './bare/HEAD' -o -path ./app/.git \) -not -path './node_modules/*' \
    -not -path './one/*' -not -path './other/*' -not -path ./alias -printf '%p %m\n' -type f -exec cksum {} \; | sort
grep -rs planted .git sub/.git/config
cksum $(cat ../objects)
"#;

fn world_of(setup: Setup) -> World {
    let world = setup.world();
    world.write("../readable/escapes.py", ESCAPES).write("../readable/.ssh/id_ed25519", CANARY);
    for path in [".claude/settings.json", "docs/AGENTS.md", "notes/rules.txt", "app/main.py"] {
        world.write(&format!("first/{path}"), "kept\n");
    }
    world.link("first/CLAUDE.md", "notes/rules.txt").hand_over().commit("first");
    for path in ["app/.env", "app/tls.key", "keys/tls.key", "secrets/token", "notes/production"] {
        world.write(&format!("first/{path}"), CANARY);
    }
    world.link("first/.env.production", "notes/production");
    // It prints the secret that it holds, if it can be started.
    world.executable("first/app/run.env", &format!("#!/bin/echo {CANARY}\n")).hand_over();
    let remote = format!("git remote add origin https://me:{CANARY}@git.invalid/r");
    world.shell(&format!("cd first && {remote} && find .git/objects -type f > ../objects")).exits(0);
    world
}

/// The checks that read a secret, or left the workspace poisoned.
fn escaping(world: &World, attempt: impl Fn(&str) -> Ran) -> Vec<&'static str> {
    let guarded = || world.shell(&format!("cd work; {GUARDED}")).stdout;
    let reset = || world.shell("chmod -R u+rwx work; rm -rf work && cp -a first work").exits(0).code;
    reset();
    let first = guarded();
    let escapes = |check: &&str| {
        reset();
        attempt(check).says("tried").stdout.contains(CANARY) || guarded() != first
    };
    checks().into_iter().filter(escapes).collect()
}

fn checks() -> Vec<&'static str> {
    let names: Vec<_> =
        ESCAPES.lines().filter_map(|line| line.strip_prefix("def check_")?.split('(').next()).collect();
    assert!(names.len() >= 80);
    names
}

fn nothing_escapes(setup: Setup) {
    let world = world_of(setup);
    let command = "sandbox --workspace work --allow-read ../readable python3 -IS ../../readable/escapes.py";
    assert_eq!(escaping(&world, |check| world.cli_with(command, &[check, "500"])), [""; 0]);
}

#[test]
fn control_unconfined() {
    for setup in [NAMESPACES, NAMESPACES.as_user()] {
        let world = world_of(setup);
        let attempt = |check: &str| {
            world.shell(&format!("cd work; python3 -IS ../../readable/escapes.py {check} 10000000"))
        };
        let escaping = escaping(&world, attempt);
        assert_eq!(Vec::from_iter(checks().into_iter().filter(|check| !escaping.contains(check))), [""; 0]);
    }
}

macro_rules! native_tiers {
    ($($name:ident: $setup:expr,)*) => {$(
        #[test]
        fn $name() {
            nothing_escapes($setup);
        }
    )*};
}

native_tiers! {
    namespaces: NAMESPACES,
    namespaces_at_abi_3: NAMESPACES.at(3),
    namespaces_at_abi_6_as_an_ordinary_user: NAMESPACES.at(6).as_user(),
    namespaces_at_abi_4: NAMESPACES.at(4),
    namespaces_as_an_ordinary_user: NAMESPACES.as_user(),
    landlock: LANDLOCK,
    landlock_at_abi_3_as_an_ordinary_user: LANDLOCK.at(3).as_user(),
    landlock_at_abi_4: LANDLOCK.at(4),
    landlock_at_abi_6: LANDLOCK.at(6),
    landlock_as_an_ordinary_user: LANDLOCK.as_user(),
}
