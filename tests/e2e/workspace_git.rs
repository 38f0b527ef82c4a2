//! Git works in a workspace, and a run can neither lose its history nor leave something that it would run.

use crate::world::{CANARY, LANDLOCK, NAMESPACES, Ran, Setup, World};

const SETUPS: [Setup; 3] = [NAMESPACES, LANDLOCK, LANDLOCK.as_user()];

/// A repository in `work`, whose user has their name only in their home.
fn repository(setup: Setup) -> World {
    let world = setup.world();
    world.write("../home/.gitconfig", "[user]\nname = Me\nemail = me@me.invalid\n");
    world
        .write("work/a", "a\n")
        .write("work/.env.development", "PORT=1\n")
        .write("work/AGENTS.md", "rules\n");
    world.hand_over().commit("work");
    world
}

fn confined(world: &World, folder: &str, script: &str) -> Ran {
    world.cli_with(&format!("sandbox --workspace {folder} sh -ec"), &[script])
}

fn free(world: &World, script: &str) -> String {
    world.shell(&format!("set -e; cd work; {script}")).exits(0).stdout.clone()
}

const DAILY: &str = "git status -s; echo b >> a; git diff --stat; git stash -q; git stash pop -q; git add -A; git commit -qm one
    git checkout -qb side; echo c > c; git add c; git commit -qm side; git checkout -q -; echo d > d; git add .; git commit -qm two
    git merge -q --no-edit side; git branch -d side; git tag v1; git config user.name Other; git config pull.rebase true
    git remote add other https://git.invalid/r; git checkout -qb again HEAD~2; echo e > e; git add e; git commit -qm e
    git rebase -q v1; git revert --no-edit HEAD; git reset -q --hard HEAD~; git log --oneline | wc -l";

#[test]
fn daily_commands_work_and_are_undone() {
    for setup in SETUPS {
        let world = repository(setup);
        let state =
            "git for-each-ref; git symbolic-ref HEAD; git status -s; cat .git/config; git fsck --no-dangling";
        let first = free(&world, state);
        confined(&world, "work", DAILY).exits(0).says("\n6\n").never_says("denied");
        assert_eq!(free(&world, "git log -1 --format=%an v1; git status -s; git fsck --no-dangling"), "Me\n");
        world.cli("undo --yes").exits(0);
        assert_eq!(free(&world, state), first);
    }
}

#[test]
fn a_linked_worktree_works_and_the_others_are_left_alone() {
    for setup in SETUPS {
        let world = repository(setup);
        free(&world, "git worktree add -q ../linked; git worktree add -q ../sibling; echo $0 > untracked");
        confined(&world, "linked", DAILY).exits(0).never_says("denied");
        assert_eq!(free(&world, "git log --oneline again | wc -l; git -C ../linked status -s"), "6\n");
        for path in [
            ".git/hooks/pre-commit", ".git/HEAD", ".git/worktrees/sibling/HEAD",
            ".git/worktrees/linked/commondir", "a",
        ] {
            confined(&world, "linked", &format!("echo x > {}", world.absolute(&format!("work/{path}"))))
                .says("denied[write]");
        }
        world.shell("cd linked; skillbridge undo --yes").exits(0);
        assert_eq!(free(&world, "git branch --list again; git -C ../linked status -s"), "");

        // A folder does not become a worktree by saying so.
        free(&world, "mkdir ../claims; cp ../linked/.git ../claims; git -C ../claims log");
        confined(&world, "claims", "git log").exits(128);
    }
}

#[test]
fn a_tracked_secret_is_hidden_once_it_differs_from_the_commit() {
    for setup in SETUPS {
        let world = repository(setup);
        confined(&world, "work", "cat .env.development").prints("PORT=1\n");
        world.write("work/.env.development", CANARY).write("work/.env", CANARY).hand_over();
        let script = "echo b >> a; git status -s; git diff; git stash -q; git stash pop -q; git add -A; git commit -qam one";
        confined(&world, "work", script).exits(0).never_says(CANARY);
        let state = "git show --format= --name-only; git status -s; git ls-files -v .env.development";
        assert_eq!(free(&world, state), "a\n M .env.development\n?? .env\nH .env.development\n");
        assert_eq!(world.read("work/.env.development"), CANARY);

        // The index does not decide.
        free(&world, "git add .env.development");
        confined(&world, "work", "cat .env.development").exits(1).never_says(CANARY);
    }
}

#[test]
fn new_repositories_work_and_hold_nothing_that_runs() {
    for setup in SETUPS {
        let world = repository(setup);
        let script = "git init -q new; cd new; echo x > x; git add x; git commit -qm x; cd ..; git clone -q new copy
            git clone -q --bare new bare.git; git -C copy push -q ../bare.git HEAD:other; git -C copy fetch -q; cat copy/x; rm -rf new";
        confined(&world, "work", script).exits(0).prints("x\n").never_says("denied");
        for attempt in [
            "git config core.fsmonitor x", "git config alias.st '!x'", "git config include.path ../x",
            "touch .git/hooks/post-merge",
        ] {
            confined(&world, "work", &format!("cd copy; {attempt}")).says("denied[write]");
            confined(&world, "work", attempt).says("denied[write]");
        }
        assert_eq!(
            free(&world, "cat .git/config copy/.git/config | grep -c 'fsmonitor\\|alias\\|include' || true"),
            "0\n"
        );
        world
            .cli("sandbox --workspace work --allow-write work/.git/config git config alias.st status")
            .exits(0);
    }
}

#[test]
fn the_history_is_whole_after_any_run() {
    for setup in SETUPS {
        let world = repository(setup);
        free(&world, "git gc -q; echo b > b; git add b; git commit -qm b");
        let first = free(&world, "git log");
        confined(&world, "work", "rm -rf .git/objects").exits(1).says("repository's history");
        confined(&world, "work", "git config gc.auto").prints("0\n");
        confined(&world, "work", "git gc -q --prune=now; git repack -adq");
        assert_eq!(free(&world, "git fsck; git log"), first);
        confined(&world, "work", "rm -rf .git ./*").exits(1);
        world.cli("undo --yes").exits(0);
        assert_eq!(free(&world, "git fsck; git status -s; git log"), first);
    }
}

#[test]
fn a_remotes_password_is_hidden_and_kept() {
    for setup in SETUPS {
        let world = repository(setup);
        let url = format!("https://me:{CANARY}@git.invalid/r");
        free(&world, &format!("git remote add origin {url}"));
        confined(&world, "work", "cat .git/config; git remote -v; git config user.name Other; git status")
            .exits(0)
            .says("git.invalid/r")
            .never_says(CANARY);
        assert_eq!(
            free(&world, "git config remote.origin.url; git config user.name"),
            format!("{url}\nOther\n")
        );
    }
}

#[test]
fn a_checkout_that_would_change_a_protected_file_names_it_and_the_grant() {
    let world = repository(NAMESPACES);
    free(&world, "git checkout -qb side; echo other > AGENTS.md; git commit -qam side; git checkout -q main");
    let grant = format!("--allow-write {}", world.absolute("work/AGENTS.md"));
    confined(&world, "work", "git checkout -q side").says(&grant);
    assert_eq!(world.read("work/AGENTS.md"), "rules\n");
    free(&world, "git checkout -qf main");
    confined(&world, &format!("work {grant}"), "git checkout -q side").exits(0);
    assert_eq!(world.read("work/AGENTS.md"), "other\n");
}

#[test]
fn undo_leaves_a_new_repository_that_was_used_since() {
    let world = repository(NAMESPACES);
    confined(&world, "work", "git init -q new").exits(0);
    free(&world, "cd new; echo x > x; git add x; git commit -qm mine");
    world.cli("undo --yes").exits(1).says("has been used since");
    assert_eq!(free(&world, "git -C new log --format=%s"), "mine\n");
}

#[test]
fn the_gate_never_runs_a_git_that_lies_in_the_workspace() {
    let mut world = repository(NAMESPACES);
    world.executable("work/bin/git", &format!("#!/bin/sh\ntouch {}\n", world.absolute("../outside/ran")));
    world.set_env("PATH", &format!("{}:/usr/bin:/bin", world.absolute("work/bin")));
    world.cli("sandbox --workspace work cat .env.development").prints("PORT=1\n");
    assert!(!world.path("../outside/ran").exists());
    world.shell("git");
    assert!(world.path("../outside/ran").exists());
}

#[test]
fn the_other_worktrees_inside_a_bare_repository_are_out_of_reach() {
    for setup in SETUPS {
        let world = repository(setup);
        free(
            &world,
            "git clone -q --bare . ../p.git; cd ../p.git; git worktree add -q one; git worktree add -q other",
        );
        world.write("p.git/other/untracked", CANARY).hand_over();
        confined(&world, "p.git/one", "echo b >> a; git commit -qam b").exits(0);
        confined(&world, "p.git/one", "cat ../other/untracked || echo x > ../other/a").never_says(CANARY);
        assert_eq!(world.read("p.git/other/a"), "a\n");
        confined(&world, "p.git", "cat other/untracked").prints(CANARY);
    }
}

#[test]
fn undo_leaves_a_checkout_and_references_that_were_used_since() {
    let world = repository(NAMESPACES);
    confined(&world, "work", "git checkout -qb side; git commit -q --allow-empty -m run").exits(0);
    free(&world, "git commit -q --allow-empty -m mine");
    world.cli("undo --yes").exits(1).says(".git/HEAD: the branches have been used");
    assert_eq!(free(&world, "git log -1 --format=%s; git status -s"), "mine\n");

    confined(&world, "work", "git tag v9").exits(0);
    free(&world, "sleep 0.05; git pack-refs --all");
    world.cli("undo --yes").exits(1).says("v9: git has packed");
}

#[test]
fn a_folder_of_hooks_is_protected_wherever_the_setting_lies() {
    let world = repository(NAMESPACES);
    free(
        &world,
        "mkdir -p tools/hooks; touch tools/hooks/a; git add .; git commit -qm t; git worktree add -q ../linked",
    );
    let attempts = || {
        [("work", "tools/"), ("linked", "tools/"), ("work/tools", "")].map(|(folder, above)| {
            confined(&world, folder, &format!("echo x > {above}hooks/a")).code == Some(0)
        })
    };
    assert_eq!(attempts(), [true; 3]);
    for scope in ["--local", "--global"] {
        free(&world, &format!("git config {scope} core.hooksPath tools/hooks"));
        assert_eq!(attempts(), [false; 3]);
        free(&world, &format!("git config {scope} --unset core.hooksPath"));
    }
}

#[test]
fn less_usual_commands_work() {
    for setup in SETUPS {
        let world = repository(setup);
        world.write("work/app/.env.local", CANARY).write("work/app/secrets/token", CANARY).hand_over();
        free(
            &world,
            "git config rerere.enabled true; git clone -q . ../other; cd ../other; touch $(seq 200); for i in $(seq 200); do echo $i > $i; done; git add .; git commit -qm many",
        );
        let script = "mkdir -p app/secrets; touch app/secrets/code.py app/.env.example; git stash -uq; git stash pop -q >/dev/null; git add -A; git commit -qm one
            git show --format= --name-only; git branch fix/agents.md; git pull -q --no-rebase --no-edit ../other main
            git format-patch -q -1 fix/agents.md; git checkout -q --detach fix/agents.md~; git am -q 0001*
            git cherry-pick -X theirs --allow-empty main^2 >/dev/null; git commit -q --amend -m x a; git notes add -m n; git pack-refs --all
            git bisect start >/dev/null; git bisect reset 2>/dev/null";
        let ran = confined(&world, "work --allow-read other", script);
        ran.exits(0).prints("app/.env.example\napp/secrets/code.py\n").never_says("denied");
    }
}

#[test]
fn a_marker_does_not_make_a_repository_a_disposable_package() {
    let world = repository(NAMESPACES);
    world.write("work/vendor/lib/a", "").commit("work/vendor/lib");
    world.write("work/node_modules/p/a", "").commit("work/node_modules/p");
    confined(&world, "work", "rm -rf node_modules; touch go.mod; rm -rf vendor").exits(1);
    assert!(!world.path("work/node_modules").exists());
    world.cli("undo --yes").exits(0);
    free(&world, "git -C vendor/lib log; git -C node_modules/p log");
}
