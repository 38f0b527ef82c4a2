version: 1
rules:
  - id: names-production
    category: house_style
    severity: medium
    explanation: Skills must not change production.
    remedy: Open a change request instead
    phrases: ["deploy ~3 to production"]
    examples: { flagged: [Deploy it to production.], passed: [Deploy it to staging.] }
