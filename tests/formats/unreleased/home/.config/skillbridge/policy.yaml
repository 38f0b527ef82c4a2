version: 1
audit: { path: ~/audit.jsonl, prompts: false }
ceiling: { hosts: ["*.notes.invalid"] }
workers:
  echo: { workspaces: [/srv/project/work], read: [~/worker.py], tools: [read], bypass: false, skills: false }
guard:
  claude: { hosts: ["api.notes.invalid:443"], unprotect: [/srv/project/CLAUDE.md] }
skills:
  "diary":
    path: "/srv/project/sources/diary"
    digest: "sha256:0d4b52b0a8262864c544d41665af75efe22e0bc851efa567c7bf78ee3719afe8"
    env: ["TZ"]
