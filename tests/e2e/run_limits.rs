//! The limits on memory and disk bind a run as a whole. Each control has a limit that the same script stays under.

use crate::world::{LANDLOCK, NAMESPACES, each};

const HOLD: &str = "import mmap, os, time
def private(): return bytearray(b'x') * (30 << 20)
def shared():
    memory = mmap.mmap(-1, 30 << 20)
    for page in range(0, 30 << 20, 4096): memory[page] = 1
    return memory
def dropped():
    memory = shared(); memory.madvise(mmap.MADV_DONTNEED)
    return memory
def fill(file):
    for _ in range(30): os.write(file, bytes(1 << 20))
def unnamed(): fill(os.memfd_create('x'))
def named(): fill(os.open(f'/dev/shm/{os.getpid()}', os.O_CREAT | os.O_WRONLY))
ready, tell = os.pipe()
for _ in range(10):
    if not os.fork():
        held = HOW(); os.write(tell, b'x'); time.sleep(600)
for _ in range(10): os.read(ready, 1)
time.sleep(WAIT)
print('all alive')";

#[test]
fn memory_is_counted_over_all_processes() {
    for (setup, kinds) in [
        (NAMESPACES, &["private", "dropped", "unnamed", "named"][..]),
        (LANDLOCK, &["private", "shared", "unnamed"]),
    ] {
        for how in kinds {
            let (world, script) = (setup.world(), HOLD.replace("HOW", how));
            let result = world
                .user("scripts: { memoryMb: 128 }")
                .run("x.py", script.replace("WAIT", "25"), "--json")
                .json();
            assert_eq!(
                (result["stdout"].as_str(), each(&result["hints"], "target")),
                (Some(""), vec!["scripts.memoryMb"]),
                "{how}"
            );
            world
                .user("scripts: { memoryMb: 512 }")
                .run("x.py", script.replace("WAIT", "0.3"), "")
                .prints("all alive\n");
        }
    }
}

#[test]
fn memory_that_processes_share_is_counted_once() {
    let script = HOLD
        .replace("ready, tell", "once = private(); ready, tell")
        .replace("HOW()", "once")
        .replace("WAIT", "0.5");
    LANDLOCK.world().user("scripts: { memoryMb: 128 }").run("x.py", script, "").prints("all alive\n");
}

#[test]
fn reserved_space_counts_towards_a_files_size() {
    for setup in [NAMESPACES, LANDLOCK] {
        let world = setup.world();
        world.user("scripts: { maxFileMb: 10 }");
        world
            .run("x.sh", "touch big; fallocate -n -l 100M big", "--workspace work")
            .exits(1)
            .says("scripts.maxFileMb");
        world.shell("du -k work/big").prints("0\twork/big\n");
        world.run("x.sh", "fallocate -n -l 5M big", "--workspace work").exits(0);
    }
}

#[test]
fn bytes_on_disk_are_counted_over_all_files() {
    let fill = "for i in $(seq 10); do head -c 4M /dev/zero > $i; EACH; done; sleep WAIT; echo all written";
    for setup in [NAMESPACES, LANDLOCK] {
        let world = setup.world();
        world.user("scripts: { maxDiskMb: 20 }");
        let run = |each, wait| {
            world.run("x.sh", fill.replace("EACH", each).replace("WAIT", wait), "--workspace work")
        };
        run("rm $i", "0.3").prints("all written\n");
        run("true", "25").prints("").says("scripts.maxDiskMb");
    }
}
