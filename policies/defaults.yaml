# The values that hold where no layer sets a key.
version: 1
scripts:
  enabled: false
  timeoutMs: 30000
  maxOutputBytes: 1048576
  memoryMb: 8192
  maxFileMb: 1024
  maxDiskMb: 10240
  maxProcesses: 256
workspace:
  undoMb: 1024
sandbox:
  require: landlock
trust:
  default: local
  minimumTrustForScripts: local
  requireSignature: false
resources:
  maxFileBytes: 67108864
  allowBinary: false
network:
  enabled: true # No host is reachable without a grant; `false` overrides every grant.
audit:
  enabled: true
  prompts: false
  maxFileBytes: 67108864
