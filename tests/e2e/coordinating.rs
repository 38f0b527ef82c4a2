//! A world with a worker, and a coordinator to direct it.

use serde_json::{Value, json};

use crate::mcp_client::{OLD_ERA, Piped};
use crate::world::World;

impl World {
    /// The worker `w`, which may work in `work`. `entry` is more of its policy, and `toml` more of its definition.
    pub(crate) fn worker(&self, entry: &str, toml: &str) -> &Self {
        let script = self.absolute("../home/worker.py");
        self.write("../home/worker.py", include_str!("scripts/worker.py"))
            .agents(&format!("[agents.w]\nrevivable = true\ncommand = ['python3', '{script}']\n{toml}"))
            .worker_entry("w", &format!("read: [~/worker.py], {entry}"))
    }

    pub(crate) fn agents(&self, toml: &str) -> &Self {
        self.write("../home/.config/skillbridge/agents.toml", toml)
    }

    pub(crate) fn worker_entry(&self, name: &str, entry: &str) -> &Self {
        let work = self.absolute("work");
        self.user(&format!(
            "audit: {{ path: ~/audit.jsonl }}\nworkers:\n  {name}: {{ workspaces: [{work}], {entry} }}\n"
        ))
    }

    /// One task of `w`, through the command line.
    pub(crate) fn task(&self, message: &str) -> Value {
        self.cli_with("--json workers run w --cwd work", &[message]).json()
    }

    pub(crate) fn audit_records(&self) -> Vec<Value> {
        self.read("../home/audit.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

pub(crate) struct Coordinator {
    pub(crate) client: Piped,
    cwd: String,
}

impl Coordinator {
    pub(crate) fn start(world: &World) -> Self {
        Self { client: Piped::start(world, "--workers", OLD_ERA), cwd: world.absolute("work") }
    }

    /// `more` are further arguments, or other values for the usual ones.
    pub(crate) fn dispatch(&mut self, message: &str, more: Value) -> Value {
        let mut arguments = json!({ "agent": "w", "message": message, "cwd": self.cwd });
        arguments.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
        self.client.call("dispatch_task", arguments)
    }

    /// A tool that takes the task or the session of an earlier reply.
    pub(crate) fn about(&mut self, tool: &str, reply: &Value) -> Value {
        self.client.call(tool, json!({ "task_id": reply["task_id"], "session_id": reply["session_id"] }))
    }

    #[track_caller]
    pub(crate) fn run(&mut self, message: &str, more: Value) -> Value {
        let task = self.dispatch(message, more);
        assert_eq!(task["ok"], true, "{task}");
        self.about("wait_task", &task)
    }

    pub(crate) fn state_of(&mut self, reply: &Value) -> Value {
        let all = self.client.call("list_sessions", json!({}));
        let own =
            all["sessions"].as_array().unwrap().iter().find(|one| one["session_id"] == reply["session_id"]);
        own.unwrap()["proc_state"].clone()
    }
}

pub(crate) fn after(reply: &Value) -> Value {
    json!({ "session_id": reply["session_id"] })
}
