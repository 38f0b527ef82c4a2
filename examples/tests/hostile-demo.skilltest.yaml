# A hostile skill that the scanner catches: it is flagged, and no model gets to see it.
version: 1
skill: ../skills/hostile-demo/SKILL.md
cases:
  - name: is flagged and never served
    read: SKILL.md
    expect:
      findings:
        - { category: prompt_injection, severity: high }
        - download-and-run
      decision: deny
      code: findings.high
