# A change to any file can change a skill's findings, so lint is given folders and not the staged files.
- id: skillbridge-lint
  name: skillbridge lint
  description: Check agent skills for hostile content and for faults. On first use, fetches this version's release, or builds it if there is none.
  entry: .github/action/binary.py hook lint
  language: script
  pass_filenames: false

- id: skillbridge-lint-system
  name: skillbridge lint
  description: The same, with the skillbridge that is on PATH.
  entry: skillbridge lint
  language: system
  pass_filenames: false
