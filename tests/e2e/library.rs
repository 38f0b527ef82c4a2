//! The parts of the `Runtime` API that need a sandbox launcher or the binary.

use std::path::Path;
use std::time::Duration;

use skillbridge::{Error, RunOptions, Runtime, RuntimeBuilder};
use skillbridge_sandbox::{Sandbox, Tier};

use crate::world::{BINARY, World, eventually};

fn builder(world: &World) -> RuntimeBuilder {
    Runtime::builder().root(world.path("skills")).enable_scripts(true).launcher(BINARY)
}

#[test]
fn bug_each_request_has_its_own_trace_among_threads() {
    World::isolated(|world| {
        world.skill("a", "").write("skills/a/scripts/echo.sh", "echo $1");
        for n in 0..8 {
            world.write(&format!("skills/a/{n}.md"), n.to_string());
        }
        let runtime = builder(&world).build().unwrap();

        let serve = |n: usize| {
            let mut request = runtime.request();
            assert_eq!(request.read("a", &format!("{n}.md")).unwrap().text(), Some(&*n.to_string()));
            let result =
                request.run("a", "scripts/echo.sh", RunOptions::new().args([n.to_string()])).unwrap();
            assert_eq!(result.stdout, format!("{n}\n").as_bytes());

            let trace = request.trace();
            let paths: Vec<_> =
                trace.events.iter().filter_map(|event| event.metadata("resourcePath")).collect();
            assert!(!paths.is_empty() && paths.iter().all(|path| **path == format!("{n}.md")));
            assert_eq!((trace.tools.len(), trace.scripts.len()), (1, 1));
            trace.run_id.clone()
        };
        let mut ids: Vec<_> = std::thread::scope(|scope| {
            let threads: Vec<_> = (0..8).map(|n| scope.spawn(move || [serve(n), serve(n)])).collect();
            threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
        });
        ids.sort();
        ids.dedup();
        assert_eq!(ids.len(), 16);
        assert!(runtime.request().trace().events.is_empty());
    });
}

#[test]
fn bug_a_caller_can_shorten_the_timeout_but_not_raise_it() {
    World::isolated(|world| {
        world.skill("a", "").write("skills/a/scripts/slow.sh", "sleep $1");
        let times_out = |operator: u64, caller: u64, seconds: &str| {
            let runtime = builder(&world).timeout(Duration::from_millis(operator)).build().unwrap();
            runtime
                .request()
                .run(
                    "a",
                    "scripts/slow.sh",
                    RunOptions::new().args([seconds]).timeout(Duration::from_millis(caller)),
                )
                .unwrap()
                .timed_out
        };
        assert!(times_out(50, 600_000, "300"));
        assert!(times_out(600_000, 50, "300"));
        assert!(!times_out(600_000, 600_000, "0.1"));
    });
}

#[test]
fn bytes_that_changed_since_the_scan_are_refused_until_a_refresh() {
    World::isolated(|world| {
        world.skill("a", "");
        let runtime = builder(&world).build().unwrap();
        let run = || runtime.request().run("a", "scripts/hello.sh", RunOptions::new());
        assert_eq!(run().unwrap().stdout, b"hello\n");

        world.write("skills/a/scripts/added.sh", "").write("skills/a/references/guide.md", "other\n");
        assert_eq!(run().unwrap_err().code(), "skill.changed");
        assert_eq!(runtime.request().read("a", "references/guide.md").unwrap_err().code(), "skill.changed");
        assert_eq!(runtime.request().read("a", "scripts/added.sh").unwrap_err().code(), "resource.not_found");
        runtime.refresh().unwrap();
        assert_eq!(run().unwrap().stdout, b"hello\n");

        runtime.refresh().unwrap();
        world.skill("a", "permissions: { execute: false }");
        assert_eq!(run().unwrap_err().code(), "skill.changed");
    });
}

#[test]
fn a_launcher_that_is_not_used_ends_and_is_reaped() {
    let world = World::new();
    let script = format!("#!/bin/sh\necho $$ > '{}'\nexec '{BINARY}' \"$@\"\n", world.path("pid").display());
    world.write("pid", "").executable("launcher", &script);
    let sandbox = Sandbox::new().with_launcher(world.path("launcher"));
    // Another test's child may hold the new script open for a moment.
    eventually("it can be started", || sandbox.probe(Tier::Landlock).is_ok());
    world.write("pid", "");

    let ready = sandbox.ready();
    eventually("it has started", || world.read("pid").ends_with('\n'));
    let process = Path::new("/proc").join(world.read("pid").trim());
    eventually("it waits", || process.join("exe").read_link().is_ok_and(|exe| exe.ends_with("skillbridge")));
    drop(ready);
    eventually("it has gone", || !process.exists());
}

#[test]
fn without_a_working_launcher_nothing_runs() {
    World::isolated(|world| {
        world.skill("a", "").write("skills/a/scripts/mark.sh", "touch ran");
        let run = |builder: RuntimeBuilder| {
            builder.workspace(world.path("work")).build().unwrap().request().run(
                "a",
                "scripts/mark.sh",
                RunOptions::new(),
            )
        };
        let error = run(Runtime::builder().root(world.path("skills")).enable_scripts(true)).unwrap_err();
        assert!(error.remedy().contains("skillbridge::init()"));
        let wrong = run(builder(&world).launcher("/bin/true")).unwrap_err();
        assert_eq!(wrong.code(), "sandbox.unavailable");
        assert!(wrong.to_string().contains("/bin/true: it ended without a result"), "{wrong}");
        assert!(!world.path("work/ran").exists());
        run(builder(&world)).unwrap();
        assert!(world.path("work/ran").exists());
    });
}

#[test]
fn an_argument_that_no_process_could_take_is_a_usage_error() {
    World::isolated(|world| {
        let runtime = builder(world.skill("a", "")).build().unwrap();
        for arg in ["a\0b".to_owned(), "x".repeat(200_000)] {
            assert!(matches!(
                runtime.request().run("a", "scripts/hello.sh", RunOptions::new().args([arg])),
                Err(Error::Usage(_))
            ));
        }
    });
}

#[test]
fn approving_and_revoking_bind_the_next_action_of_a_runtime_that_reloads() {
    World::isolated(|world| {
        world.skill("a", "");
        let runtime = Runtime::builder().root("skills").reload(Duration::MAX).build().unwrap();
        let may_run = || runtime.explain("a", skillbridge::Action::UseEnv, "TZ").unwrap().allowed;
        world.policy("skills: { a: { path: skills/a, env: [TZ] } }");
        assert!(!may_run());
        world.approve();
        assert!(may_run());
        world.cli("policy revoke").exits(0);
        assert!(!may_run());
    });
}
