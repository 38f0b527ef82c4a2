version: 1
scripts: { enabled: true, timeoutMs: 60000, maxOutputBytes: 65536, memoryMb: 1024, maxFileMb: 64, maxProcesses: 64 }
sandbox: { require: landlock }
network: { enabled: true }
trust: { default: local, minimumTrustForScripts: local }
resources: { deniedExtensions: [pem], maxFileBytes: 1048576, allowBinary: false }
skills:
  notes: { path: skills/notes, trust: trusted, hosts: ["api.notes.invalid:443"], env: [TZ], secrets: [NOTES_TOKEN] }
callers:
  ci: { tokenSha256: "2c26b46b68ffc68ff99b453c1d30413413422d706483bfa0f98a5e886266e7ae", groups: [build] }
lint:
  waivers:
    - { skill: notes, path: skills/notes, rule: override-instructions, reason: A sample, expires: 2999-12-31 }
