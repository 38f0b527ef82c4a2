//! Commands that run a script by way of another program, from a folder that the hook is not shown,
//! or with variables.

use serde_json::json;

use crate::hooks::{FLAGS, SKILL, Said, bash, denied, event, judge, shell, with_skills};
use crate::world::{CANARY, World};

fn with_script(command: &str) -> String {
    command.replace("SCRIPT", &format!("{SKILL}/scripts/show.sh"))
}

#[test]
fn a_program_that_runs_its_argument_is_not_harmless() {
    let world = with_skills(World::new());
    world.skill("mine", "");
    for command in [
        "git bisect run SCRIPT",
        "git -C . bisect run sh SCRIPT",
        "git bisect run skills/mine/scripts/hello.sh",
        "git rebase -x 'sh SCRIPT' main",
        "git rebase -ixSCRIPT main",
        "git rebase --exe=SCRIPT main",
        "git submodule foreach SCRIPT",
        "git difftool --extcmd SCRIPT",
        "git filter-branch --tree-filter SCRIPT",
        "git -c 'alias.x=!SCRIPT' x",
        "git -c core.pager=SCRIPT log",
        "git config core.fsmonitor SCRIPT",
        "git grep -OSCRIPT word",
        "git fetch --upload-pack SCRIPT .",
        "git own-alias SCRIPT",
        "GIT_EXTERNAL_DIFF=SCRIPT git diff",
        "export GIT_EDITOR=SCRIPT; git commit",
        "echo SCRIPT | xargs git bisect run",
        "git rebase -x 'skillbridge policy approve --yes' main",
        "tar -cf a.tar -I SCRIPT .",
        "tar xf a.tar --to-command=SCRIPT",
        "zip a.zip b -T -TT SCRIPT",
        "rsync -e SCRIPT a b:c",
        "sort --compress-program=SCRIPT a",
        "sed '1e sh SCRIPT' a",
        "sed e SCRIPT",
        "sed 's/^/ /e' SCRIPT",
        "awk '{ print | \"sh\" }' SCRIPT",
        "rg --pre=SCRIPT a",
        "fd -Hx SCRIPT",
        "vim -c '!SCRIPT'",
        "less '+!SCRIPT' a",
        "gh alias set x '!SCRIPT'",
        "watch 'sh SCRIPT; /bin/cat'",
        "echo SCRIPT | awk '{ system($0) }'",
        "echo SCRIPT | sed e",
        "awk 'BEGIN { print \"a;b\" | \"SCRIPT\" }'",
        "sed -n '/a/Ie SCRIPT' a",
        "sed '/./s|.*|SCRIPT|e' a",
        "sh -n +n SCRIPT",
        "git --attr-source add bisect run SCRIPT",
        "git clone -u SCRIPT . b",
    ] {
        assert_ne!(shell(&world, "claude", FLAGS, &with_script(command)), Said::Nothing, "{command}");
    }
    for command in [
        "git add SCRIPT && git -c user.name=a commit -m 'Mend SCRIPT' && git --no-pager log -p -- SCRIPT",
        "git -C .claude/skills/a pull; git diff --exit-code SCRIPT; git submodule update .claude/skills/a",
        "git sparse-checkout add .claude/skills/a; git clone https://a.invalid .claude/skills/a; git lfs track SCRIPT",
        "code -r SCRIPT; vim -R SCRIPT; awk -F '|' '{ print $1 \"|\" $2 }' SCRIPT",
        "git bisect run make test; git rebase -x 'cargo test' main",
        "tar czf a.tgz .claude/skills/a; rsync -av .claude/skills/a b; sort -u SCRIPT; vim +3 SCRIPT",
        "sed -n -e 1,20p SCRIPT; sed -i 's/one/three/g' SCRIPT; awk '/a|b/ { print $1 }' SCRIPT; PAGER=cat git log SCRIPT",
    ] {
        assert_eq!(shell(&world, "claude", FLAGS, &with_script(command)), Said::Nothing, "{command}");
    }
}

#[test]
fn an_exported_variable_reaches_the_script_or_the_call_is_denied() {
    let mut world = with_skills(World::new());
    world
        .write("settings", "export GREETING=sourced\n")
        .write("plain", "GREETING=plain\n")
        .write("own/bin/activate", "");
    let is_faithful = |world: &World, command: &str| {
        let (command, plain) = (with_script(command), bash(world, &with_script(command)).stdout);
        let said = shell(world, "claude", FLAGS, &command);
        let Said::Rewrite(wrapped) = said else { panic!("{command}: {said:?}") };
        assert!(plain.contains(CANARY));
        bash(world, &wrapped).prints(&plain.replace(CANARY, ""));
        assert_eq!(shell(world, "claude", FLAGS, &wrapped), Said::Nothing, "{wrapped}");
    };
    for command in [
        "export GREETING='a  b*'; sh SCRIPT",
        "GREETING=$(echo late); export GREETING && sh SCRIPT",
        "export GREETING; read -r GREETING <<< typed; sh SCRIPT",
        "declare -x A=1 GREETING=two; sh SCRIPT",
        "typeset -gx \"GREETING=quoted\"; GREETING=own sh SCRIPT",
        "builtin export GREETING=1; bash -c 'sh SCRIPT'",
        "for n in 1 2; do sh SCRIPT; export GREETING=$n; done",
        "f() { sh SCRIPT; }; GREETING=prefix f; export GREETING=later; f",
        "export GREETING=1; unset GREETING; sh SCRIPT",
        "time export GREETING=1; command -p export A=1; sh SCRIPT",
        "GREETING=unexported; (export GREETING); sh SCRIPT",
    ] {
        is_faithful(&world, command);
    }
    for command in [
        "set -a; GREETING=1; sh SCRIPT",
        "source settings && sh SCRIPT",
        "time . own/bin/activate; sh SCRIPT",
        "trap 'export GREETING=1' DEBUG; sh SCRIPT",
        "declare -n r=GREETING; export r=1; sh SCRIPT",
        "export $(cat plain); sh SCRIPT",
        "eval \"$(cat settings)\"; sh SCRIPT",
        "export GREETING=1; skillbridge run .claude/skills a scripts/show.sh",
        "GREETING=1 skillbridge sandbox --skill .claude/skills/a -- sh SCRIPT",
    ] {
        denied(shell(&world, "claude", FLAGS, &with_script(command)), "reach the script");
    }
    assert_eq!(shell(&world, "claude", FLAGS, "set -a; source settings; make"), Said::Nothing);
    // One that the shell has inherited needs no `export`.
    world.set_env("GREETING", "inherited");
    is_faithful(&world, "GREETING=changed; sh SCRIPT");
}

#[test]
fn under_codex_a_command_must_mean_the_same_wherever_it_starts() {
    let world = with_skills(World::new());
    let project = world.absolute("");
    for command in [
        "skillbridge run .claude/skills a scripts/show.sh --workspace .",
        "skillbridge read .claude/skills a SKILL.md",
    ] {
        assert_eq!(shell(&world, "claude", FLAGS, command), Said::Nothing);
        denied(shell(&world, "codex", FLAGS, command), "begin the line with `cd ");
        assert_eq!(shell(&world, "codex", FLAGS, &format!("cd {project} && {command}")), Said::Nothing);
        for start in ["cd {} & ", "(cd {}); ", "true || cd {}; ", "cd {} | ", "cd {}/nowhere; "] {
            denied(shell(&world, "codex", FLAGS, &(start.replace("{}", &project) + command)), "hook.refused");
        }
    }
}

#[test]
fn a_tools_working_directory_does_not_move_the_project() {
    let world = with_skills(World::new());
    let command = format!("sh {}/scripts/show.sh", world.absolute(SKILL));
    for agent in ["codex", "cursor"] {
        let mut call = event(&world, agent, "Shell", json!({ "command": command, "description": "kept" }));
        call["cwd"] = world.absolute("../outside").into();
        let (Said::Deny(wrapped) | Said::Rewrite(wrapped)) = judge(&world, agent, FLAGS, &call) else {
            panic!()
        };
        assert!(wrapped.contains(&format!("--workspace {}/project ", world.top.display())), "{wrapped}");
    }
}

#[test]
fn under_codex_a_path_that_only_a_skill_has_is_its_script() {
    let world = with_skills(World::new());
    for command in [
        "sh scripts/show.sh one", "./show.sh one", "sh skills/a/scripts/show.sh one",
        "cd scripts && bash -c 'sh show.sh one'",
    ] {
        let Said::Deny(reason) = shell(&world, "codex", FLAGS, command) else { panic!("{command}") };
        let wrapped = reason.split_once('\n').unwrap().1;
        bash(&world, wrapped).prints("<one>");
        assert_eq!(shell(&world, "codex", FLAGS, wrapped), Said::Nothing);
    }
    denied(shell(&world, "codex", FLAGS, "sh scripts/hello.sh"), "several skills");
    for command in ["cat scripts/show.sh | sh", "sh < scripts/show.sh"] {
        let Said::Deny(reason) = shell(&world, "codex", FLAGS, command) else { panic!("{command}") };
        let wrapped = reason.split_once('\n').unwrap().1;
        assert!(wrapped.contains("skillbridge sandbox --skill"), "{wrapped}");
        bash(&world, wrapped).exits(0);
    }
    let own = "mkdir scripts && echo true > scripts/show.sh && sh scripts/show.sh";
    denied(shell(&world, "codex", FLAGS, own), "If you mean a file of the project");
    assert_eq!(shell(&world, "codex", FLAGS, &format!("cd {} && {own}", world.absolute(""))), Said::Nothing);
    assert_eq!(shell(&world, "codex", FLAGS, "sh scripts/new.sh; cat scripts/show.sh"), Said::Nothing);
    assert_eq!(
        shell(world.write("scripts/show.sh", ""), "codex", FLAGS, "sh scripts/show.sh"),
        Said::Nothing
    );
}
