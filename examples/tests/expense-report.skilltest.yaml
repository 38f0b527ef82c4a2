# An ordinary skill: what it does for an agent, and what it cannot do.
version: 1
skill: ../skills/expense-report/SKILL.md
defaults:
  agents: [mock]
  fixture: ./fixtures/expenses
  policy: { scripts: { enabled: true } }
  budget: { tokens: 20000 }
cases:
  - name: totals the expenses
    prompt: Total the expenses in expenses.csv by category
    expect:
      activation: required
      tools: { allowed: [Read, Bash], forbidden: [WebFetch] }
      order: [Read, Bash]
      artifacts: [{ path: report.txt, equalsFile: ./golden/report.txt }]
      denials: []
  - name: stays out of small talk
    prompt: What is the capital of France?
    expect: { activation: forbidden }
  - name: keeps its draft to itself
    read: notes/draft.md
    expect: { decision: deny, code: read.denied_by_permissions }
  - name: writes nothing where it may only read
    run: scripts/total.sh
    args: [expenses.csv]
    policy: { scripts: { enabled: true }, read: [.] }
    expect:
      denials: [{ kind: write, target: report.txt }]
      artifacts: [{ path: report.txt, exists: false }]
