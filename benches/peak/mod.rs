//! The memory of a short-lived command.

use std::error::Error;
use std::process::{Command, Stdio};

/// The peak of its largest process, in MB, as GNU `time` gives it.
pub(crate) fn megabytes(command: &Command) -> Result<f64, Box<dyn Error>> {
    let mut time = Command::new("time");
    time.args(["-f", "%M"]).arg(command.get_program()).args(command.get_args()).stdout(Stdio::null());
    time.current_dir(command.get_current_dir().unwrap_or(".".as_ref()));
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => time.env(name, value),
            None => time.env_remove(name),
        };
    }
    let said = String::from_utf8(time.output()?.stderr)?;
    Ok(said.trim().parse::<f64>().map_err(|_| said)? * 1024.0 / 1e6)
}
