version: 1
audit: { path: ~/audit.jsonl, prompts: false }
ceiling: { hosts: ["*.notes.invalid"] }
workers:
  echo: { workspaces: [/srv/project/work], read: [~/worker.py], tools: [read], bypass: false, skills: false }
