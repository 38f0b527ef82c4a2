name: Skills
on: [push, pull_request]
permissions: { contents: read }

jobs:
  lint:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with: { persist-credentials: false }
      - uses: ./
        with:
          paths: examples/skills/expense-report
          profile: strict
