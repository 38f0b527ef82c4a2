version: 1
skill: ../skills/notes/SKILL.md
defaults: { agents: [mock, gateway] }
cases:
  - { name: tidies, prompt: Tidy my meeting notes, expect: { activation: required } }
