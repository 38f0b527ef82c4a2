//! Scripts run under the user's own interpreters, and finding those runs nothing.

use std::fs;

use crate::world::{CANARY, Ran, World};

fn run(world: &World, name: &str, script: &str) -> Ran {
    world.run(name, script, "--workspace .")
}

/// A virtual environment with one package, `greeting`.
fn make_environment(world: &World, folder: &str, options: &[&str]) -> String {
    Ran::of(
        world.command("python3").args(["-m", "venv", "--without-pip"]).args(options).arg(world.path(folder)),
    )
    .exits(0);
    let python = world.path(folder).join("bin/python");
    let packages =
        Ran::of(world.command(python).args(["-c", "import site; print(site.getsitepackages()[0], end='')"]))
            .stdout;
    world.write(&format!("{packages}/greeting.py"), format!("TEXT = 'from {folder}'"));
    packages
}

const GREET: &str = "import greeting; print(greeting.TEXT)";

#[test]
fn bug_each_script_gets_its_own_interpreter() {
    let world = World::new();
    world
        .write("skills/a/scripts/sibling.py", "WORD = 'python'")
        .write("skills/a/node_modules/word/index.js", "module.exports = 'node'");
    for (name, script, expected) in [
        ("a.py", "import sibling; print(sibling.WORD)", "python\n"),
        ("package.py", "from scripts.sibling import WORD; print(WORD)", "python\n"),
        ("uv.py", "#!/usr/bin/env -S uv run --script\nprint('python')", "python\n"),
        ("a.js", "console.log(require('word'))", "node\n"),
        ("a.mjs", "import word from 'word'; console.log(await word)", "node\n"),
        ("a.sh", "[[ -n $BASH_VERSION ]] && echo bash", "bash\n"),
        ("strict.sh", "#!/bin/sh -e\necho sh; false; echo not reached", "sh\n"),
        ("python-tool", "#!/usr/bin/env python3\r\nprint('shebang')\r\n", "shebang\n"),
        ("elsewhere", "#!/opt/homebrew/bin/bash\necho found by name", "found by name\n"),
        ("split", "#!/usr/bin/env -S WORD=set bash -c 'echo $WORD and quoted'\n", "set and quoted\n"),
        ("a.awk", "#!/usr/bin/awk -f\nBEGIN { print \"awk\" }", "awk\n"),
    ] {
        run(&world, name, script).prints(expected);
    }
    run(&world, "a.xyz", "").exits(126).says("has no `#!` line");
    run(&world, "rare", "#!/usr/bin/env no-such-language\n").exits(126).says("needs `no-such-language`");
}

#[test]
fn the_active_environment_serves_python_and_shell_scripts() {
    for (folder, options) in [("../outside/env", [].as_slice()), (".venv", &["--copies"])] {
        let mut world = World::new();
        make_environment(&world, folder, options);
        run(&world, "a.py", GREET).exits(1).says("No module named 'greeting'");
        world.set_env("VIRTUAL_ENV", &world.absolute(folder));
        let expected = format!("from {folder}\n");
        run(&world, "a.py", GREET).prints(&expected);
        run(&world, "b.py", &format!("#!/usr/bin/python3\n{GREET}")).prints(&expected);
        run(&world, "a.sh", &format!("python3 -c '{GREET}'")).prints(&expected);
    }
}

#[test]
fn packages_installed_for_the_user_are_found() {
    let world = World::new();
    let packages = Ran::of(
        world.command("python3").args(["-c", "import site; print(site.getusersitepackages(), end='')"]),
    )
    .stdout;
    world
        .write(&format!("{packages}/greeting.py"), "TEXT = 'mine'")
        .write("../home/.local/share/keyring", CANARY);
    run(&world, "a.py", GREET).prints("mine\n");
    run(&world, "a.sh", "cat $PYTHONUSERBASE/share/keyring").exits(1).never_says(CANARY);
}

#[test]
fn a_pyenv_version_is_chosen_without_running_its_shim() {
    let mut world = World::new();
    for version in ["3.11.2", "3.11.10", "3.12.1"] {
        make_environment(&world, &format!("../home/.pyenv/versions/{version}"), &["--copies"]);
    }
    world.executable(
        "../home/.pyenv/shims/python3",
        &format!("#!/bin/sh\ntouch {}", world.absolute("../outside/shim-ran")),
    );
    world.set_env("PATH", &format!("{}:/usr/bin:/bin", world.absolute("../home/.pyenv/shims")));

    world.write("../home/.pyenv/version", "3.12.1\n");
    run(&world, "a.py", GREET).says("versions/3.12.1\n");
    world.write(".python-version", "3.11\n");
    run(&world, "a.py", GREET).says("versions/3.11.10\n");
    world.write(".python-version", "../versions/3.11.2\n");
    run(&world, "a.py", GREET).says("No module named");
    world.set_env("PYENV_VERSION", "3.11.2");
    run(&world, "a.py", GREET).says("versions/3.11.2\n");
    assert!(!world.path("../outside/shim-ran").exists());
}

#[test]
fn an_nvm_node_is_used_and_the_rest_of_home_stays_hidden() {
    let mut world = World::new();
    let system = Ran::of(world.command("node").args(["-p", "process.execPath"])).stdout;
    let prefix = "../home/.nvm/versions/node/v20.0.0";
    world
        .write(&format!("{prefix}/lib/node_modules/npm/package.json"), "{}")
        .write(&format!("{prefix}/bin/node"), "");
    fs::copy(system.trim(), world.path(&format!("{prefix}/bin/node"))).unwrap();
    world.write("../home/.npmrc", CANARY);
    world.set_env("PATH", &format!("{}/bin:/usr/bin:/bin", world.absolute(prefix)));
    run(&world, "a.js", "console.log(process.execPath)")
        .prints(&format!("{}/bin/node\n", world.absolute(prefix)));
    run(&world, "a.sh", &format!("cat {}", world.absolute("../home/.npmrc"))).exits(1).never_says(CANARY);
}

#[test]
fn a_conda_environments_program_gets_its_libraries() {
    let mut world = World::new();
    world.write("../outside/env/lib/libz.so", "library").write("../outside/env/bin/shell", "");
    fs::copy("/bin/sh", world.path("../outside/env/bin/shell")).unwrap();
    world.set_env("PATH", &format!("{}:/usr/bin:/bin", world.absolute("../outside/env/bin")));
    let script = format!("#!/usr/bin/env shell\ncat {}", world.absolute("../outside/env/lib/libz.so"));
    run(&world, "tool", &script).exits(1);
    run(world.write("../outside/env/conda-meta/history", ""), "tool", &script).prints("library");
}

#[test]
fn code_planted_in_a_workspaces_environment_runs_only_confined() {
    let mut world = World::new();
    let packages = make_environment(&world, ".venv", &[]);
    let mark = world.path("../outside/ran");
    world.write(
        &format!("{packages}/hook.pth"),
        format!("import os; print('hook'); os.system('touch {}')", mark.display()),
    );
    world.set_env("VIRTUAL_ENV", &world.absolute(".venv"));
    run(&world, "a.py", "").says("hook");
    world.cli("doctor").exits(0).says(".venv/bin/python");
    assert!(!mark.exists());

    Ran::of(world.command(world.path(".venv/bin/python")).args(["-c", ""])).exits(0);
    assert!(mark.exists());
}

#[test]
fn neither_an_environment_nor_a_shebang_can_point_at_a_secret() {
    let mut world = World::new();
    world
        .executable("../outside/bin/python", &format!("#!/bin/sh\necho {CANARY}"))
        .write("../outside/lib/python3/data", CANARY);
    let look = format!(
        "cat {0}/canary {0}/bin/python {0}/lib/python3/data .venv/share/canary",
        world.absolute("../outside")
    );
    make_environment(&world, ".venv", &[]);
    world
        .write(".venv/pyvenv.cfg", format!("home = {}", world.absolute("../outside/bin")))
        .link(".venv/share", world.path("../outside"));
    world.set_env("VIRTUAL_ENV", &world.absolute(".venv"));
    run(&world, "a.sh", &look).exits(1).never_says(CANARY);

    fs::remove_file(world.path(".venv/bin/python")).unwrap();
    world.link(".venv/bin/python", world.path("../outside/bin/python"));
    run(&world, "a.sh", &look).exits(1).never_says(CANARY);
    run(&world, "tool", &format!("#!{}\n", world.absolute("../outside/bin/python"))).never_says(CANARY);
    Ran::of(world.command("bash").args(["-c", &look])).exits(0).says(CANARY);
}

#[test]
fn an_environment_is_not_provided_against_a_forbid_or_from_inside_the_skill() {
    let mut world = World::new();
    make_environment(&world, "../outside/env", &[]);
    world.set_env("VIRTUAL_ENV", &world.absolute("../outside/env"));
    run(&world, "a.py", GREET).exits(0);
    world.write(
        ".skillbridge/a.cedar",
        format!(
            "forbid (principal, action == Action::\"read_path\", resource in Path::{:?});",
            world.path("../outside")
        ),
    );
    run(&world, "a.py", GREET).exits(126).prints("");

    make_environment(&world, "skills/a/.venv", &[]);
    world.write(".skillbridge/a.cedar", "").write("skills/a/.venv/lib/.env", CANARY);
    world.set_env("VIRTUAL_ENV", &world.absolute("skills/a/.venv"));
    run(&world, "a.py", GREET).exits(126).says("lies inside the skill");
    run(&world, "a.sh", "cat $SKILL_DIR/.venv/lib/.env").exits(1).never_says(CANARY);
}

const TYPESCRIPT: &str = "const word: string = 'typed'; console.log(word, process.argv[2])";

#[test]
fn typescript_runs_or_says_what_to_install() {
    // Whether this machine's own Node is recent enough decides which of the two is right.
    let ran = World::new().run("a.ts", TYPESCRIPT, "-- plainly");
    assert!(ran.stdout == "typed plainly\n" || ran.stderr.contains("bun, tsx, or Node 22.6"), "{ran:#?}");
}

#[test]
fn typescript_runs_under_tsx() {
    let tools = concat!(env!("CARGO_MANIFEST_DIR"), "/target/test-tools/node_modules/.bin");
    if !fs::exists(format!("{tools}/tsx")).unwrap() {
        return skillbridge_testkit::skip("tsx", "run `npm install --prefix target/test-tools tsx@4`");
    }
    let mut world = World::new();
    world.set_env("PATH", &format!("{tools}:/usr/bin:/bin"));
    for tier in ["namespaces", "landlock"] {
        world.set_env("SKILLBRIDGE_SANDBOX", tier);
        world.run("a.ts", TYPESCRIPT, "-- well").prints("typed well\n").never_says("denied[");
    }
}
