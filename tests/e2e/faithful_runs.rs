//! A script gets its input, its output arrives whole, and no hint gives away too much.

use crate::world::{LANDLOCK, NAMESPACES, World};

const RUN: &str = "skillbridge run skills a scripts/a.sh --enable-scripts";

#[test]
fn piped_input_reaches_the_script() {
    for setup in [NAMESPACES, LANDLOCK] {
        let world = setup.world();
        world.run("a.sh", "wc -c", "").prints("0\n");
        world.shell(&format!("printf x | {RUN}")).exits(0).prints("1\n");
        world.shell(&format!("head -c 3000000 /dev/zero > in; {RUN} < in")).exits(0).prints("3000000\n");
        assert_eq!(world.shell(&format!("printf xy | {RUN} --json")).json()["stdout"], "2\n");
        world.shell(&format!("{RUN} < work")).exits(126).says("script.no_input");
        // Input that never ends does not hold up a script that does not read it.
        world
            .write("skills/a/scripts/a.sh", "echo done")
            .shell(&format!("yes | {RUN}"))
            .exits(0)
            .prints("done\n");
    }
}

#[test]
fn output_is_whole_or_the_run_is_no_success() {
    let world = World::new();
    world.skill("a", "").write("skills/a/scripts/a.sh", "head -c 2000000 /dev/zero | tr '\\0' x");
    world
        .shell(&format!("{RUN} > out && wc -c < out && {RUN} | wc -c"))
        .exits(0)
        .prints("2000000\n2000000\n");
    assert_eq!(world.shell(&format!("{RUN} --json")).exits(1).json()["truncated"], true);
    world
        .policy("scripts: { maxOutputBytes: 1000 }")
        .shell(&format!("{RUN} > out"))
        .exits(1)
        .says("maxOutputBytes");
    assert!(world.read("out").len() < 2000);
}

#[test]
fn no_hint_proposes_a_home_or_a_secret() {
    for setup in [NAMESPACES, LANDLOCK] {
        let world = setup.world();
        world
            .write("../home/.ssh/id_ed25519", "fake")
            .write("../home/.config/tool/state", "a")
            .write("../home/notes/a.txt", "a");
        world
            .write("../home/.cache/hub/token", "a")
            .write("../home/snap/a", "a")
            .write("../home/bin/ls", "a");
        let hinted = |line: &str| {
            let ran = world.run(
                "a.sh",
                "sh -c \"$1\"; true",
                &format!(
                    "--json --arg {}",
                    line.replace(' ', "${IFS}").replace('~', &world.absolute("../home"))
                ),
            );
            let denials = ran.exits(0).json()["denials"].clone();
            assert!(denials.as_array().is_some_and(|all| !all.is_empty()), "{line}: {ran:#?}");
            denials.to_string().contains("--allow-")
        };
        assert!(hinted("cat ~/notes/a.txt"));
        for line in [
            "ls ~", "cat ~/.ssh/id_ed25519", "ls ~/.ssh", "cat ~/.config/tool/state", "touch ~/.bashrc",
            "cat ~/.cache/hub/token", "ls ~/snap", "touch ~/bin/ls", "touch ~/.cache",
        ] {
            assert!(!hinted(line), "{line}");
        }
    }
}

#[test]
fn no_remedy_proposes_a_list_that_would_stop_other_scripts() {
    let world = World::new();
    world.skill("a", "").write("skills/a/tool.sh", "true");
    world
        .cli("run skills a tool.sh --enable-scripts")
        .says("script.outside_scripts")
        .never_says("scripts.allow");
}
