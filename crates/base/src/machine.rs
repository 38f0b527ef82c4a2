//! Who runs this program, and where. The system is asked, since anyone can set `USER` or `HOSTNAME`.

use std::sync::LazyLock;

/// The user's name, or their number if they have none.
pub fn user() -> &'static str {
    static USER: LazyLock<String> = LazyLock::new(|| {
        whoami::username().unwrap_or_else(|_| user_id().map_or("unknown".into(), |id| id.to_string()))
    });
    &USER
}

pub fn host() -> &'static str {
    static HOST: LazyLock<String> = LazyLock::new(|| whoami::hostname().unwrap_or_else(|_| "unknown".into()));
    &HOST
}

/// `None` on a system whose users have no numbers.
pub fn user_id() -> Option<u32> {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    return Some(rustix::process::geteuid().as_raw());
    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    None
}
