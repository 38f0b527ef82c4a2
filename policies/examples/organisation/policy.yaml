# A locked-down organisation. Ship this folder's policy.yaml and *.cedar to /etc/skillbridge/.
version: 1

scripts:
  enabled: true
  timeoutMs: 60000
  memoryMb: 1024

sandbox:
  require: namespaces

# Any skill can be read. Only those that are listed here run scripts.
trust:
  default: community
  minimumTrustForScripts: trusted

skills:
  notes:
    digest: sha256:62caf8a3c090862a67d51788765725efdeac04252fd7ab7de0fe5a99678dc630
    trust: trusted

# The most that a user, a project or a flag can add. For a guarded agent, add its model's hosts and key.
ceiling:
  trust: community
  read: [~/src]
  write: [~/src]
  hosts: ["*.corp.example.com:443"]
  env: [TZ]
  secrets: []
  waivers: false

audit:
  path: ~/.local/state/skillbridge/audit.jsonl
  prompts: false
