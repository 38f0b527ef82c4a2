version: 1
root: skills
cases:
  - { skill: notes, action: use_env, target: TZ, expect: allow }
  - { skill: notes, action: use_env, target: EDITOR, expect: deny }
