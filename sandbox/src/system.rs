//! The parts of the system that every program may read.

use std::path::Path;

/// A `PATH` that finds the system's programs.
pub const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// Not all of `/usr`: container images keep applications and their secrets in `/usr/src`.
pub(crate) const READABLE: &[&str] = &[
    // Programs and libraries.
    "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib32", "/usr/lib64", "/usr/libexec", "/usr/include",
    "/usr/share", "/usr/local/bin", "/usr/local/lib", "/usr/local/lib64", "/usr/local/libexec",
    "/usr/local/include", "/usr/local/share", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store",
    // Runtimes count the processors here.
    "/sys/devices/system/cpu",
    // These are public even where they are mounted from elsewhere, as in many containers.
    "/etc/ld.so.cache", "/etc/localtime", "/etc/ssl/openssl.cnf", "/etc/ssl/certs", "/etc/pki/tls/certs",
    "/etc/pki/ca-trust/extracted",
];

/// The system's folders for temporary files. A native program gets private ones in their place.
pub const TEMPORARY: [&str; 2] = ["/tmp", "/var/tmp"];

/// Whether every sandboxed program may read this canonical path.
pub fn is_system_path(path: &Path) -> bool {
    READABLE.iter().any(|readable| path.starts_with(readable))
}

pub(crate) const DEVICES: &[&str] = &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

/// Whether every sandboxed program may read and write this canonical path.
pub fn is_shared_device(path: &Path) -> bool {
    DEVICES.iter().any(|device| path == *device)
}
