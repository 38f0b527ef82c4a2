//! An API on loopback, with and without TLS. scripts/tls_server.py says what it answers.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use serde_json::Value;

use crate::world::World;

pub(crate) const TOKEN: &str = "fake-7c1e9b40d2a6f853/Q+x=";

pub(crate) struct Api {
    /// The host and port with TLS.
    pub(crate) host: String,
    pub(crate) plain_host: String,
    folder: PathBuf,
    process: Child,
}

impl Api {
    /// The world gets `API_TOKEN`, and trusts each server that is started in it.
    pub(crate) fn start(world: &mut World, name: &str) -> Self {
        let folder = world.create_parents(&format!("../outside/{name}/ca.pem")).parent().unwrap().to_owned();
        let mut command = std::process::Command::new("python3");
        command
            .arg(skillbridge_testkit::top().join("tests/e2e/scripts/tls_server.py"))
            .arg(&folder)
            .arg(TOKEN);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let ports = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let (secure, plain) = ports.split_once(' ').unwrap();
        world.shell("cat ../outside/*/ca.pem > ../outside/roots.pem").exits(0);
        world.set_env("SSL_CERT_FILE", &world.absolute("../outside/roots.pem"));
        world.set_env("API_TOKEN", TOKEN);
        Self {
            host: format!("localhost:{secure}"),
            plain_host: format!("localhost:{plain}"),
            folder,
            process,
        }
    }

    pub(crate) fn requests(&self) -> Vec<Value> {
        let log = std::fs::read_to_string(self.folder.join("requests.jsonl")).unwrap();
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The method and the target of each request.
    pub(crate) fn lines(&self) -> Vec<String> {
        let line = |request: &Value| {
            format!("{} {}", request["method"].as_str().unwrap(), request["path"].as_str().unwrap())
        };
        self.requests().iter().map(line).collect()
    }
}

impl Drop for Api {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Gives the skill `a` these keys in the user's policy.
pub(crate) fn grant<'a>(world: &'a World, keys: &str) -> &'a World {
    world.user(&format!("skills:\n  a: {{ path: '{}', {keys} }}\n", world.absolute("skills/a")))
}
