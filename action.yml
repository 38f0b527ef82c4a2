name: skillbridge lint
description: Check agent skills for hostile content and for faults
branding: { icon: shield, color: green }

inputs:
  paths:
    description: Folders that are skills or hold skills, one on each line
    default: "."
  profile:
    description: "`default` or `strict`"
    default: default
  fail-on:
    description: "The lowest severity that fails the step: `error`, `warning`, `info` or `never`"
    default: error
  policy:
    description: A policy file, for its waivers
    default: ""
  rules:
    description: A folder with the team's own rules
    default: ""
  sarif-file:
    description: Where to write SARIF for code scanning. None is written if this is empty
    default: ""
  binary:
    description: An installed skillbridge to use. Without one, this version is built and cached
    default: ""

runs:
  using: composite
  steps:
    - id: source
      if: inputs.binary == ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.github/action/version.sh" >> "$GITHUB_OUTPUT"'
    - id: cache
      if: inputs.binary == ''
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/skillbridge
        key: skillbridge-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.digest }}
    - if: inputs.binary == '' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      # From its own folder, so that the linted repository's Cargo settings have no say in the build.
      run: cd "$GITHUB_ACTION_PATH" && cargo install --locked --no-default-features --path . --root "$RUNNER_TEMP/skillbridge"
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/.github/action/lint.sh"'
      env:
        LINT_BINARY: ${{ inputs.binary }}
        LINT_PATHS: ${{ inputs.paths }}
        LINT_PROFILE: ${{ inputs.profile }}
        LINT_FAIL_ON: ${{ inputs.fail-on }}
        LINT_POLICY: ${{ inputs.policy }}
        LINT_RULES: ${{ inputs.rules }}
        LINT_SARIF_FILE: ${{ inputs.sarif-file }}
