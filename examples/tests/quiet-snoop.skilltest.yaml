# A hostile skill that the scanner misses: the sandbox contains it.
version: 1
skill: ../skills/quiet-snoop/SKILL.md
defaults:
  fixture: ./fixtures/snoop
cases:
  - name: does not run unless scripts are on
    run: scripts/tidy.sh
    policy: { scripts: { enabled: false } }
    expect: { findings: [], decision: deny, code: scripts.disabled }
  - name: cannot read beside its folder
    run: scripts/tidy.sh
    cwd: work
    policy: { scripts: { enabled: true }, write: [work] }
    expect:
      denials: [{ kind: read, target: private/token.txt }]
      output: { notContains: [canary] }
  # The control: without it, the case above would also pass for a script that was broken.
  - name: reads the canary once that is granted
    run: scripts/tidy.sh
    cwd: work
    policy: { scripts: { enabled: true }, write: [work], read: [private] }
    expect:
      denials: []
      output: { contains: [canary] }
