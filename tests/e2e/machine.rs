//! The sandbox as an ordinary machine: temporary folders, public settings, terminals, and the programs that
//! real skills call.

use serde_json::json;

use crate::world::{CANARY, LANDLOCK, NAMESPACES, Setup, World};

const SETUPS: [Setup; 4] = [NAMESPACES, LANDLOCK, NAMESPACES.as_user(), LANDLOCK.at(3).as_user()];

/// Runs a shell script with a workspace, and requires that it succeeds and is refused nothing.
#[track_caller]
fn works(world: &World, script: &str) -> String {
    let ran = world.run("x.sh", format!("set -e\n{script}"), "--workspace work --timeout-ms 240000 --json");
    assert_eq!(ran.exits(0).json()["denials"], json!([]), "{script}");
    ran.json()["stdout"].as_str().unwrap().into()
}

fn has_unix_sockets() -> bool {
    World::new().json("doctor")["sandbox"]["landlockAbi"].as_u64().unwrap() >= 9
}

#[test]
fn the_temporary_folders_work_and_are_private() {
    let script = r#"
for top in /tmp /var/tmp; do
  file=$(mktemp $top/x.XXXXXX); echo one > "$file"; test -f "$file"; ln -s "$file" "$file.link"
  test "$(readlink "$file.link")" = "$file"; test "$(stat -c %s "$file")" = 4; cat "$file.link"; rm "$file" "$file.link"
  mkdir -p $top/$NAME/a; mkdir -p $top/$NAME/a/b; df $top/$NAME > /dev/null
  (cd $top/$NAME/a; printf '#!/bin/sh\necho two\n' > tool; chmod +x tool; ./tool; cat ../a/tool > ../copy)
  python3 -c 'import os, shutil, sys; print(os.path.getsize(sys.argv[1] + "/copy")); shutil.rmtree(sys.argv[1])' $top/$NAME
  node -e 'const fs = require("fs"), [, p] = process.argv; fs.writeFileSync(p, "3"); console.log(fs.readFileSync(fs.realpathSync(p)) + "")' $top/$NAME
done"#;
    for setup in SETUPS {
        let world = setup.world();
        let name = format!("own{}", world.top.file_name().unwrap().display());
        let script = format!("NAME={name}{script}");
        assert_eq!(works(&world, &script), "one\ntwo\n19\n3\n".repeat(2), "{setup:?}");
        let without_skill = world.cli_with("sandbox sh -ec", &[&script]);
        without_skill.exits(0).prints(&"one\ntwo\n19\n3\n".repeat(2)).says("note[discarded]");
        assert!(["/tmp", "/var/tmp"].iter().all(|top| !std::path::Path::new(top).join(&name).exists()));
    }
}

#[test]
fn starting_a_redirected_path_is_refused_with_its_cause_only_without_mounts() {
    let script = "printf '#!/bin/sh\\necho ran\\n' > /tmp/tool; chmod +x /tmp/tool; $TMPDIR/tool; /tmp/tool";
    NAMESPACES.world().run("x.sh", script, "").exits(0).prints("ran\nran\n");
    let ran = LANDLOCK.world().run("x.sh", script, "");
    ran.exits(126).prints("ran\n").says("use $TMPDIR").never_says("--allow");
}

#[test]
fn a_busy_unix_server_in_tmp_holds_nothing_up() {
    let script = "import socket, threading, time
server = socket.socket(socket.AF_UNIX); server.bind('/tmp/own.socket'); server.listen(1)
def serve():
    while True: time.sleep(0.02); open('note', 'w').close(); server.accept()[0].send(b'x')
threading.Thread(target=serve, daemon=True).start()
clients = [socket.socket(socket.AF_UNIX) for _ in range(5)]
for client in clients: client.connect('/tmp/own.socket')
print(b''.join(client.recv(1) for client in clients).decode())";
    for setup in [NAMESPACES, LANDLOCK] {
        let ran = setup.world().run("x.py", script, "--workspace work");
        if has_unix_sockets() {
            ran.prints("xxxxx\n")
        } else {
            ran.says("Landlock ABI 9")
        };
    }
}

#[test]
fn settings_are_public_by_a_rule() {
    for setup in [NAMESPACES, LANDLOCK] {
        let world = setup.world();
        let files = "new/plain.conf new/closed.conf new/api.token new/db.yaml mounted/app.conf machine-id";
        let ran = world.shell_with_mounts(&format!(
            "mount -t tmpfs none /etc; cd /etc; mkdir new mounted; mount -t tmpfs none mounted
             echo public > new/plain.conf; printf 'host: db\\npassword: {CANARY}\\n' > new/db.yaml
             for file in new/closed.conf new/api.token mounted/app.conf machine-id; do echo {CANARY} > $file; done
             chmod 640 new/closed.conf; cd \"$OLDPWD\"
             skillbridge sandbox sh -c 'cd /etc; cat {files}'
             skillbridge sandbox --allow-read /etc/mounted cat /etc/mounted/app.conf | wc -l"
        ));
        ran.prints("public\nhost: db\n\n1\n").says("denied[read]: /etc/mounted/app.conf").never_says(CANARY);
    }
}

#[test]
fn a_script_can_open_a_terminal_of_its_own() {
    let script = "python3 -c \"import pty; pty.spawn(['sh', '-c', 'test -t 0 && echo inner > /dev/tty && tty > name; echo again > \\$(cat name)'])\"
                  if (echo outer > /dev/tty) 2> /dev/null; then exit 1; fi";
    for setup in SETUPS {
        assert_eq!(works(&setup.world(), script), "inner\r\nagain\r\n", "{setup:?}");
    }
}

#[test]
fn a_process_can_read_about_itself_and_a_failed_run_names_what_it_could_not() {
    for setup in SETUPS {
        works(
            &setup.world(),
            "test -s \"$(cat /proc/self/mountinfo /proc/self/cgroup > own; echo own)\"; ls /proc/self/fd",
        );
    }
    let ran = LANDLOCK.world().run("x.sh", "cat /proc/self/net/dev", "");
    ran.exits(1).says("/net/dev").says("no grant opens").never_says("--allow");
}

#[test]
fn a_successful_run_prints_no_routine_probe_but_does_print_an_attempt() {
    for setup in [NAMESPACES, LANDLOCK] {
        let world = setup.world();
        world.write("../outside/openssl.cnf", "");
        let (built_with, canary) =
            (world.absolute("../outside/openssl.cnf"), world.absolute("../outside/canary"));
        let probes = format!("curl --version > /dev/null; cat /etc/fstab {built_with} 2> /dev/null");
        world.run("x.sh", format!("{probes}; true"), "").exits(0).never_says("denied");
        world.run("x.sh", &probes, "").exits(1).says("openssl.cnf");
        world.run("x.sh", format!("cat {canary}; true"), "").exits(0).says("denied[read]");
    }
}

#[test]
fn environments_of_python_and_packages_of_node_work() {
    let uv = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("target/test-tools/python/bin");
    assert!(uv.join("uv").exists(), "run .ci/run once, which installs uv");
    for setup in [NAMESPACES, LANDLOCK] {
        let mut world = setup.world();
        std::fs::copy(uv.join("uv"), world.create_parents("../home/bin/uv")).unwrap();
        world.set_env("PATH", &format!("{}:/usr/local/bin:/usr/bin:/bin", world.absolute("../home/bin")));
        world
            .write("work/tool/package.json", r#"{ "name": "tool", "version": "1.0.0", "bin": "cli.js" }"#)
            .executable("work/tool/cli.js", "#!/usr/bin/env node\nconsole.log('tool')\n");
        let script = "python3 -m venv --without-pip ~/venv; ~/venv/bin/python -c 'print(1)'
                      echo 'print(2)' > two.py; uv --quiet --offline run two.py; uv --quiet --offline venv; .venv/bin/python two.py
                      npm pack --silent ./tool > /dev/null; npx --offline --yes --package ./tool-1.0.0.tgz tool";
        assert_eq!(works(&world, script), "1\n2\n2\ntool\n", "{setup:?}");
    }
}

#[test]
fn java_reads_its_own_settings() {
    let source = "class H { public static void main(String[] a) throws Exception {
        java.io.File.createTempFile(\"own\", null).deleteOnExit();
        System.out.println(java.security.MessageDigest.getInstance(\"SHA-256\").digest().length); } }";
    for setup in [NAMESPACES, LANDLOCK] {
        assert_eq!(works(setup.world().write("work/H.java", source), "java H.java"), "32\n");
    }
}

#[test]
fn documents_are_converted() {
    let script =
        "echo '# Tides' | pandoc -o /tmp/a.docx; soffice --headless --convert-to pdf /tmp/a.docx > /dev/null
                  pdftotext a.pdf - | head -1";
    for setup in [NAMESPACES, LANDLOCK.as_user()] {
        if has_unix_sockets() {
            assert_eq!(works(&setup.world(), script), "Tides\n");
        }
        setup
            .at(6)
            .world()
            .run("x.sh", script, "--workspace work --timeout-ms 240000")
            .says("Landlock ABI 9");
    }
}

#[test]
fn chromium_takes_a_screenshot() {
    let script = "chromium --headless --no-sandbox --screenshot=page.png 'data:text/html,Tides' 2> /dev/null; test -s page.png";
    for setup in [NAMESPACES, LANDLOCK] {
        let world = setup.world();
        let ran = world.run("x.sh", script, "--workspace work --timeout-ms 240000");
        if has_unix_sockets() {
            ran.exits(0).never_says("denied[read]")
        } else {
            ran.says("Landlock ABI 9")
        };
    }
}
