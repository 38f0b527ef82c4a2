name: skillbridge
description: Check agent skills for hostile content and for faults, or run their tests
branding: { icon: shield, color: green }

inputs:
  command:
    description: "`lint` or `test`"
    default: lint
  paths:
    description: Folders that are skills or hold skills, one on each line
    default: "."
  profile:
    description: "For lint: `default` or `strict`"
    default: default
  fail-on:
    description: "For lint, the lowest severity that fails the step: `error`, `warning`, `info` or `never`"
    default: error
  base:
    description: For lint, the commit since which only new issues count. With an empty one, all do
    default: ${{ github.event.pull_request.base.sha }}
  policy:
    description: A policy file, which counts as approved
    default: ""
  rules:
    description: A folder with the team's own rules
    default: ""
  sarif-file:
    description: Where to write SARIF for code scanning. None is written if this is empty
    default: ""
  agents:
    description: For tests, the agents, with commas between them. Without any, each manifest's own
    default: ""
  mode:
    description: For tests, how cassettes are used
    default: replay
  comment:
    description: "For tests, whether to keep a comment on the pull request. It needs `pull-requests: write`"
    default: "true"
  baseline-artifact:
    description: "For tests, the name under which each run's report is stored, and the base branch's is compared with. It needs `actions: read`"
    default: ""
  fail-on-regression:
    description: For tests, whether a regression from the baseline fails the step even if no case does
    default: "true"
  github-token:
    description: For the comment and the baseline. The tests never see it
    default: ${{ github.token }}
  binary:
    description: An installed skillbridge to use. Without one, this version's release is used, or it is built and cached if there is none
    default: ""

outputs:
  passed:
    description: The number of cases that passed
    value: ${{ steps.test.outputs.passed }}
  failed:
    description: The number of cases that failed
    value: ${{ steps.test.outputs.failed }}
  total:
    description: The number of cases
    value: ${{ steps.test.outputs.total }}
  report-path:
    description: The JSON report
    value: ${{ steps.test.outputs.report-path }}
  badge-path:
    description: The shields.io endpoint badge
    value: ${{ steps.test.outputs.badge-path }}

runs:
  using: composite
  steps:
    - id: source
      if: inputs.binary == ''
      shell: bash
      run: python3 -I "$GITHUB_ACTION_PATH/.github/action/binary.py" action >> "$GITHUB_OUTPUT"
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
    - id: cache
      if: steps.source.outputs.build == 'true'
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/skillbridge
        key: skillbridge-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.digest }}
    - if: steps.source.outputs.build == 'true' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      # From its own folder, so that the linted repository's Cargo settings have no say in the build.
      run: cd "$GITHUB_ACTION_PATH" && cargo install --locked --no-default-features --path . --root "$RUNNER_TEMP/skillbridge"
    - if: inputs.command != 'lint' && inputs.command != 'test'
      shell: bash
      run: echo '::error::`command` must be `lint` or `test`'; exit 2
    - if: inputs.command == 'lint'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.github/action/lint.sh"'
      env:
        LINT_BINARY: ${{ inputs.binary }}
        LINT_PATHS: ${{ inputs.paths }}
        LINT_PROFILE: ${{ inputs.profile }}
        LINT_FAIL_ON: ${{ inputs.fail-on }}
        LINT_BASE: ${{ inputs.base }}
        LINT_POLICY: ${{ inputs.policy }}
        LINT_RULES: ${{ inputs.rules }}
        LINT_SARIF_FILE: ${{ inputs.sarif-file }}
    - id: test
      if: inputs.command == 'test'
      shell: bash
      run: python3 -I "$GITHUB_ACTION_PATH/.github/action/test.py"
      env:
        TEST_BINARY: ${{ inputs.binary }}
        TEST_PATHS: ${{ inputs.paths }}
        TEST_POLICY: ${{ inputs.policy }}
        TEST_RULES: ${{ inputs.rules }}
        TEST_AGENTS: ${{ inputs.agents }}
        TEST_MODE: ${{ inputs.mode }}
        TEST_COMMENT: ${{ inputs.comment }}
        TEST_BASELINE_ARTIFACT: ${{ inputs.baseline-artifact }}
        TEST_FAIL_ON_REGRESSION: ${{ inputs.fail-on-regression }}
        TEST_TOKEN: ${{ inputs.github-token }}
    - if: ${{ !cancelled() && inputs.baseline-artifact != '' && steps.test.outputs.report-path != '' }}
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.baseline-artifact }}
        path: ${{ steps.test.outputs.report-path }}
        overwrite: true
