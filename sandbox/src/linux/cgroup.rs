//! A control group of the run's own, in which the kernel enforces the memory limit exactly.
//! It exists only where a part of the hierarchy has been delegated to the user.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const HIERARCHY: &str = "/sys/fs/cgroup";

pub(super) struct Cgroup {
    folder: PathBuf,
    /// Opened while it can still be reached. The kernel checks the rights of whoever opened it.
    members: File,
}

impl Cgroup {
    pub(super) fn create(name: &str, memory_bytes: u64) -> Option<Self> {
        let own = fs::read_to_string("/proc/self/cgroup").ok()?;
        let own = own.lines().find_map(|line| line.strip_prefix("0::/"))?;
        let folder = delegated_above(HIERARCHY.as_ref(), own.as_ref())?.join(format!("skillbridge-{name}"));
        fs::create_dir(&folder).ok()?;
        // A kernel without swap has no such file.
        let _ = fs::write(folder.join("memory.swap.max"), "0");
        let limited = fs::write(folder.join("memory.max"), memory_bytes.to_string())
            .and_then(|()| fs::write(folder.join("memory.oom.group"), "1"))
            .and_then(|()| File::options().write(true).open(folder.join("cgroup.procs")));
        match limited {
            Ok(members) => Some(Self { folder, members }),
            Err(_) => fs::remove_dir(folder).ok().and(None),
        }
    }

    /// Moves the calling process in. If that fails, the run is still polled.
    pub(super) fn join(&self) {
        let _ = (&self.members).write_all(b"0");
    }

    /// Removes the group once its processes have gone. Returns whether the kernel killed them for their memory.
    pub(super) fn finish(self) -> bool {
        let events = fs::read_to_string(self.folder.join("memory.events")).unwrap_or_default();
        // An empty group that stays costs next to nothing.
        let _ = fs::remove_dir(&self.folder);
        events.lines().any(|line| line.strip_prefix("oom_kill ").is_some_and(|count| count != "0"))
    }
}

/// The nearest group above ours in which we may make one with a memory limit. A group that has processes cannot
/// have such children, so the run leaves ours. It may not leave a group that limits memory, processor time or I/O.
fn delegated_above(hierarchy: &Path, own: &Path) -> Option<PathBuf> {
    let user = nix::unistd::geteuid().as_raw();
    for group in own.ancestors().map(|group| hierarchy.join(group)) {
        let read = |name: &str| fs::read_to_string(group.join(name)).unwrap_or_default();
        if read("cgroup.subtree_control").split_whitespace().any(|controller| controller == "memory") {
            // Root owns every group, and may use only one that systemd has marked.
            let is_marked = || rustix::fs::getxattr(&group, "user.delegate", &mut [0; 8]).is_ok();
            let is_ours = group.metadata().ok()?.uid() == user && (user != 0 || is_marked());
            return is_ours.then_some(group);
        }
        if ["memory.max", "memory.high", "cpu.max", "io.max"]
            .iter()
            .any(|limit| read(limit).starts_with(|c: char| c.is_ascii_digit()))
        {
            return None;
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_run_gets_a_group_only_where_it_leaves_no_limit_behind() {
        let top = tempfile::tempdir().unwrap();
        let (service, own) = (top.path().join("user/service"), Path::new("user/service/terminal"));
        fs::create_dir_all(top.path().join(own)).unwrap();
        assert_eq!(delegated_above(top.path(), own), None);

        fs::write(service.join("cgroup.subtree_control"), "cpu memory pids\n").unwrap();
        rustix::fs::setxattr(&service, "user.delegate", b"1", rustix::fs::XattrFlags::empty()).unwrap();
        fs::write(top.path().join(own).join("memory.max"), "max\n").unwrap();
        assert_eq!(delegated_above(top.path(), own), Some(service));

        fs::write(top.path().join(own).join("memory.max"), "1073741824\n").unwrap();
        assert_eq!(delegated_above(top.path(), own), None);
    }
}
