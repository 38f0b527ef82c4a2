//! The environment variables that a skill or a test case should not ask for.

const SET_BY_SANDBOX: &[&str] = &[
    "HOME", "PATH", "TMPDIR", "TMP", "TEMP", "USER", "LOGNAME", "LANG", "PWD", "SHELL", "SKILL_DIR",
    "VIRTUAL_ENV", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY",
];
/// A name that begins with one of these changes how a program behaves, or is the gateway's own.
const STEERING_PREFIXES: &[&str] = &[
    "LD_", "DYLD_", "PYTHON", "PERL", "RUBY", "NODE_OPTIONS", "NODE_PATH", "JAVA_TOOL", "BASH_ENV", "GIT_",
    "SSH_", "GPG_", "XDG_", "ALL_PROXY", "SKILLBRIDGE_", "OTEL_",
];

pub fn is_reserved_variable(name: &str) -> bool {
    is_set_by_sandbox(name) || steers_programs(name)
}

pub fn is_set_by_sandbox(name: &str) -> bool {
    SET_BY_SANDBOX.contains(&name.to_uppercase().as_str())
}

pub fn steers_programs(name: &str) -> bool {
    let name = name.to_uppercase();
    name == "ENV" || STEERING_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}
