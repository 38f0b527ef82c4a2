//! `.wasm` scripts. What they cannot reach is in the conformance suite.

use serde_json::json;

use crate::world::{BINARY, CANARY, World, each, eventually};

/// A WASI command with these imports beside `proc_exit`, these other fields and this `_start`.
pub(crate) fn module(imports: &[(&str, &str)], fields: &str, start: &str) -> Vec<u8> {
    let import = |name: &str, signature: String| {
        format!("(import \"wasi_snapshot_preview1\" \"{name}\" (func ${name} {signature}))")
    };
    let imports: String =
        imports.iter().map(|(name, types)| import(name, format!("(param {types}) (result i32)"))).collect();
    let exit = import("proc_exit", "(param i32)".into());
    wat::parse_str(format!(
        "(module {imports} {exit} (memory (export \"memory\") 1) {fields} (func (export \"_start\") {start}))"
    ))
    .unwrap()
}

const WRITE: (&str, &str) = ("fd_write", "i32 i32 i32 i32");

/// Prints its arguments or its environment, each ending in a NUL.
fn printer(what: &str) -> Vec<u8> {
    let (sizes, get) = (format!("{what}_sizes_get"), format!("{what}_get"));
    let start = format!(
        "(drop (call ${sizes} (i32.const 8) (i32.const 4))) (drop (call ${get} (i32.const 64) (i32.const 1024)))
         (i32.store (i32.const 0) (i32.const 1024)) (drop (call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))"
    );
    module(&[(&sizes, "i32 i32"), (&get, "i32 i32"), WRITE], "", &start)
}

#[test]
fn a_module_gets_its_arguments_and_only_granted_variables() {
    let mut world = World::new();
    world.set_env("TOKEN", CANARY);
    let result = world.run("x.wasm", printer("args"), "--json -- one two").exits(0).json();
    assert_eq!(
        (&result["stdout"], &result["sandbox"]["tier"]),
        (&json!("x.wasm\0one\0two\0"), &json!("wasi"))
    );
    world.run("x.wasm", printer("environ"), "").says("SKILL_DIR=").never_says(CANARY);
    world.run("x.wasm", printer("environ"), "--allow-env TOKEN").says(CANARY);
    world.cli("run skills a scripts/x.wasm").exits(126).says("scripts.disabled");
}

#[test]
fn a_module_ends_with_its_code_or_a_trap() {
    let world = World::new();
    world
        .run("x.wasm", module(&[], "", "(call $proc_exit (i32.const 7))"), "")
        .exits(7)
        .says("cannot tell what a module was refused");
    world.run("x.wasm", module(&[], "", "unreachable"), "").exits(134).says("unreachable");
    world
        .run("x.wasm", module(&[], "(func $again (call $again))", "(call $again)"), "")
        .exits(134)
        .says("stack");
}

#[test]
fn the_timeout_stops_a_looping_and_a_sleeping_guest() {
    let sleeper = |nanoseconds: u64| {
        let start = format!(
            "(i32.store (i32.const 16) (i32.const 1)) (i64.store (i32.const 24) (i64.const {nanoseconds}))
             (call $proc_exit (call $poll_oneoff (i32.const 0) (i32.const 64) (i32.const 1) (i32.const 128)))"
        );
        module(&[("poll_oneoff", "i32 i32 i32 i32")], "", &start)
    };
    let world = World::new();
    world.run("x.wasm", sleeper(1_000_000), "").exits(0);
    for endless in [
        sleeper(600_000_000_000),
        module(&[], "", "(loop $again (br $again))"),
        module(&[], "(func $s (loop $l (br $l))) (start $s)", ""),
    ] {
        assert_eq!(
            world.run("x.wasm", endless, "--timeout-ms 1000 --json").exits(124).json()["timedOut"],
            true
        );
    }
}

#[test]
fn memory_and_output_are_limited() {
    let world = World::new();
    let grow =
        module(&[], "", "(if (i32.lt_s (memory.grow (i32.const 160)) (i32.const 0)) (then unreachable))");
    world.run("x.wasm", &grow, "").exits(0);
    world.policy("scripts: { memoryMb: 8, maxOutputBytes: 4 }");
    assert!(
        each(&world.run("x.wasm", &grow, "--json").json()["hints"], "target").contains(&"scripts.memoryMb")
    );
    let result = world.run("x.wasm", printer("args"), "--json").json();
    assert_eq!((&result["stdout"], &result["truncated"]), (&json!("x.wa"), &json!(true)));
}

#[test]
fn what_cannot_run_is_refused_before_it_starts() {
    let world = World::new();
    let unknown_import =
        wat::parse_str("(module (import \"env\" \"system\" (func)) (func (export \"_start\")))").unwrap();
    let cut = printer("args").split_at(40).0.to_vec();
    for bytes in [b"not a module".to_vec(), cut, wat::parse_str("(module)").unwrap(), unknown_import] {
        world.run("x.wasm", bytes, "").exits(126).says("script.invalid_module").says("wasm32-wasip1");
    }
    world.run("x.wasm", printer("args"), "--allow-read ../outside/canary").exits(2).says("only folders");
}

#[test]
fn a_guest_is_gone_before_its_folder_is_removed() {
    let world = World::new();
    world.skill("a", "").write("skills/a/scripts/x.wasm", module(&[], "", "(loop $again (br $again))"));
    let mut gateway = world
        .command(BINARY)
        .args("run skills a scripts/x.wasm --enable-scripts".split(' '))
        .spawn()
        .unwrap();
    let only_entry = |folder: &std::path::Path| Some(std::fs::read_dir(folder).ok()?.next()?.ok()?.path());
    let run_dir = || only_entry(&only_entry(&world.path("../tmp"))?);
    let child_of = |parent: String| {
        let children = std::fs::read_to_string(format!("/proc/{parent}/task/{parent}/children")).ok()?;
        children.split_whitespace().next().map(String::from)
    };
    // The launcher starts the supervisor, and that the guest.
    eventually("the guest starts", || {
        let has_guest = || child_of(gateway.id().to_string()).and_then(child_of).and_then(child_of).is_some();
        run_dir().is_some_and(|run| run.join("skill").exists() && run.join("scratch").exists()) && has_guest()
    });

    // What a guest could leave for a clean-up that follows links.
    let scratch = run_dir().unwrap().join("scratch");
    std::os::unix::fs::symlink(world.path("../outside"), scratch.join("folder")).unwrap();
    gateway.kill().and_then(|()| gateway.wait()).unwrap();
    eventually("the run's folder is removed", || run_dir().is_none());
    assert_eq!(world.read("../outside/canary"), CANARY);
}
