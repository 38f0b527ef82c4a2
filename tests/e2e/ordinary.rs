//! What ordinary scripts do works in both native tiers, without a word from the sandbox.

use serde_json::json;

use crate::world::{LANDLOCK, NAMESPACES, Setup};

/// Each exits with 0 if it worked. Shell scripts run under `set -e`.
const WORKS: &[(&str, &str)] = &[
    ("asyncio.py", "import asyncio, time\nasyncio.run(asyncio.to_thread(time.sleep, 0.05))"),
    (
        "async-child.py",
        "import asyncio\nasync def f(): assert await (await asyncio.create_subprocess_exec('true')).wait() == 0\nasyncio.run(f())",
    ),
    (
        "threads.py",
        "from concurrent.futures import ThreadPoolExecutor as P\nassert sum(P(16).map(abs, range(99))) == 4851",
    ),
    (
        "children.py",
        "import subprocess as s, sys\nassert s.check_output([sys.executable, '-c', 'print(1)'], stdin=s.DEVNULL) == b'1\\n'",
    ),
    (
        "kill-own.py",
        "import os, subprocess as s\np = s.Popen(['sleep', '60'], start_new_session=True)\nos.killpg(p.pid, 9); p.wait()\np = s.Popen(['sleep', '60']); p.terminate(); p.wait()",
    ),
    (
        "pool.py",
        "import multiprocessing as m\nwith m.get_context('fork').Pool(2) as p: assert p.map(abs, [-1, -2]) == [1, 2]",
    ),
    (
        "spawn.py",
        "import multiprocessing as m\nif __name__ == '__main__':\n    with m.get_context('spawn').Pool(2) as p: assert p.map(abs, [-1]) == [1]",
    ),
    (
        "shared-memory.py",
        "from multiprocessing.shared_memory import SharedMemory as S\na = S(create=True, size=8); a.buf[0] = 7\nb = S(a.name); assert b.buf[0] == 7\nb.close(); a.close(); a.unlink()",
    ),
    (
        "temporary.py",
        "import tempfile as t\nwith t.TemporaryDirectory() as d, t.NamedTemporaryFile(dir=d) as f, t.TemporaryFile() as g: g.write(b'x')",
    ),
    (
        "sqlite.py",
        "import sqlite3\nc = sqlite3.connect('a.db'); c.execute('pragma journal_mode=wal'); c.execute('create table t(x)'); c.execute('vacuum'); c.close()",
    ),
    (
        "rename.py",
        "import os, shutil\nos.makedirs('a/b'); os.mkdir('c'); open('a/b/f', 'w'); os.rename('a/b/f', 'c/f'); os.rename('a/b', 'c/b'); os.link('c/f', 'a/g'); shutil.move('c', os.environ['TMPDIR'])",
    ),
    (
        "archives.py",
        "import shutil, os\nos.mkdir('d'); open('d/f', 'w').write('x')\nfor kind in 'zip', 'gztar': shutil.unpack_archive(shutil.make_archive('a', kind, 'd'), kind); assert open(kind + '/f').read() == 'x'",
    ),
    (
        "copy.py",
        "import os, shutil\nshutil.copytree(os.environ['SKILL_DIR'], 'copy'); os.utime('copy/SKILL.md', (5, 5)); shutil.copy2('copy/SKILL.md', 'b'); assert os.stat('b').st_mtime == 5; shutil.rmtree('copy')",
    ),
    (
        "mapping.py",
        "import fcntl, mmap\nf = open('f', 'w+b'); f.truncate(9); fcntl.flock(f, fcntl.LOCK_EX); mmap.mmap(f.fileno(), 9)[0] = 1",
    ),
    (
        "library.py",
        "import getpass, mimetypes, os, platform, pwd, socket, ssl, time, uuid\nmimetypes.guess_type('a.png'); getpass.getuser(); pwd.getpwuid(os.getuid()); platform.platform(); ssl.create_default_context(); time.localtime(); uuid.uuid4(); os.cpu_count(); assert socket.gethostbyname('localhost') == '127.0.0.1'",
    ),
    (
        "alarm.py",
        "import signal\nsignal.signal(signal.SIGALRM, lambda *_: exit(0)); signal.setitimer(signal.ITIMER_REAL, 0.02); signal.pause(); exit(1)",
    ),
    (
        "environment.py",
        "import subprocess as s, venv\nvenv.create('env'); s.run(['env/bin/python', '-c', ''], check=True)",
    ),
    (
        "workers.js",
        "const {Worker} = require('worker_threads'); process.exitCode = 1;\nnew Worker('require(\"worker_threads\").parentPort.postMessage(0)', {eval: true}).on('message', code => process.exitCode = code)",
    ),
    (
        "fork.js",
        "if (process.send) process.send(0, () => process.exit()); else { process.exitCode = 1; require('child_process').fork(__filename).on('message', code => process.exitCode = code) }",
    ),
    (
        "files.mjs",
        "import fs from 'fs'; fs.writeFileSync('a', 'x'); fs.copyFileSync('a', 'b'); fs.chmodSync('b', 0o600); await fs.promises.rename('b', 'c'); fs.cpSync(process.env.SKILL_DIR, 'd', {recursive: true})",
    ),
    (
        "machine.js",
        "const os = require('os'); if (!(process.memoryUsage().rss > 0 && os.cpus().length && os.totalmem() && os.userInfo().username)) throw 1; require('crypto').randomUUID(); require('child_process').execSync('true')",
    ),
    (
        "webassembly.js",
        "new WebAssembly.Memory({initial: 16}); new WebAssembly.Module(new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0]))",
    ),
    (
        "pipes.sh",
        "[ $(printf 'b\\na\\nb\\n' | sort -u | awk 'END { print NR }') = 2 ]; diff <(echo a) <(echo a); cat <<END >/dev/stderr\nEND\nmkfifo p; echo x >p & cat p; echo a >f; sed -i s/a/b/ f; find . -name f | xargs grep -q b",
    ),
    (
        "modes.sh",
        "printf '#!/bin/sh\\n' >tool; chmod +x tool; ./tool; touch -d @5 tool; cp -p tool other; [ $(stat -c %Y other) = 5 ]; ln -s tool link; touch -h link; install -m 600 tool $(mktemp); ls -l; whoami",
    ),
    ("tar.sh", "mkdir d e; echo x >d/f; ln -s f d/l; tar czf a.tgz d; tar xpf a.tgz -C e; diff -r d e/d"),
    (
        "jobs.sh",
        "timeout 0.05 sleep 60 || [ $? = 124 ]; sleep 60 & kill $!; wait $! || true; nice true; ulimit -n 100",
    ),
    (
        "many-children.sh",
        "#!/bin/sh -e\nfor i in $(seq 300); do /bin/true & /bin/true | /bin/true; [ -d /usr/bin ]; echo >f; done; wait",
    ),
    (
        "git.sh",
        "echo x >f; git add f; git -c user.name=a -c user.email=a@example.invalid commit -qm one; git checkout -qb two; git mv f g; git status --short; git -c user.name=a -c user.email=a@example.invalid stash -q; git log --oneline",
    ),
    ("compile.sh", "echo 'int main(void) { return 0; }' >a.c; cc a.c -o a; ./a"),
    ("perl.pl", "#!/usr/bin/env perl\nuse File::Temp 'tempfile'; tempfile(); wait if fork;"),
];

/// Each with the Landlock ABI from which it works in the `namespaces` and the `landlock` tier, and
/// the words under which the manual lists it.
const LIMITED: &[(&str, &str, [u32; 2], &str)] = &[
    (
        "manager.py",
        "import multiprocessing as m\nwith m.Manager() as manager: manager.dict(a=1)",
        [9, 9],
        "multiprocessing.Manager",
    ),
    (
        "server.py",
        "import http.server as h, threading, urllib.request as u\ns = h.HTTPServer(('127.0.0.1', 0), h.SimpleHTTPRequestHandler); threading.Thread(target=s.serve_forever, daemon=True).start()\nu.urlopen(f'http://localhost:{s.server_port}/')",
        [3, 3],
        "A server of its own",
    ),
    (
        "processes.py",
        "import os\nfor name in filter(str.isdigit, os.listdir('/proc')): open(f'/proc/{name}/stat')",
        [3, u32::MAX],
        "Listing processes",
    ),
    (
        "attributes.py",
        "import os\nopen('f', 'w'); os.setxattr('f', 'user.a', b'b')",
        [3, u32::MAX],
        "Extended attributes",
    ),
];

fn ordinary_things_work(setup: Setup) {
    assert!(WORKS.len() >= 25);
    let mut failures = Vec::new();
    for (name, script) in WORKS {
        let world = setup.world();
        if *name == "git.sh" {
            assert!(
                world.hand_over().command("git").args(["init", "-q", "work"]).status().unwrap().success()
            );
        }
        let script = if name.ends_with(".sh") && !script.starts_with("#!") {
            format!("set -e\n{script}")
        } else {
            script.to_string()
        };
        let ran = world.run(&format!("try-{name}"), script, "--workspace work --json");
        let quiet = ["denials", "protectedChanges"].iter().all(|list| ran.json()[list] == json!([]))
            && ran.json()["hints"].as_array().unwrap().iter().all(|hint| hint["kind"] == "kept");
        if ran.code != Some(0) || !quiet {
            failures.push(format!("{name}: {}", ran.stdout));
        }
    }

    let abi = setup.world().hand_over().json("doctor")["sandbox"]["landlockAbi"].as_u64().unwrap();
    for (name, script, [with_namespaces, without], listed_as) in LIMITED {
        let works = abi >= u64::from(if setup.tier == "namespaces" { *with_namespaces } else { *without });
        let ran = setup.world().run(&format!("try-{name}"), script, "--workspace work --json");
        if (ran.code == Some(0)) != works {
            failures.push(format!("{name}: {}", ran.stdout));
        }
        assert!(include_str!("../../docs/concepts/sandbox.md").contains(listed_as), "{listed_as}");
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn with_namespaces() {
    ordinary_things_work(NAMESPACES);
}

#[test]
fn with_namespaces_at_abi_4_as_an_ordinary_user() {
    ordinary_things_work(NAMESPACES.at(4).as_user());
}

#[test]
fn with_landlock() {
    ordinary_things_work(LANDLOCK);
}

#[test]
fn with_landlock_at_abi_3_as_an_ordinary_user() {
    ordinary_things_work(LANDLOCK.at(3).as_user());
}
