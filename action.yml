name: hyperagents compare
description: Compares each target that a pull request changed with its base, under one cap, and writes a summary.

inputs:
  max-cost:
    description: The cap for all the comparisons together, in US dollars.
    default: "5"
  base:
    description: The revision to compare with. By default, the pull request's base.
    default: ${{ github.event.pull_request.base.sha }}
  fail-on-regression:
    description: Whether the step fails if a change is proven worse.
    default: "true"
  extras:
    description: The package's extras to install, such as "parquet,mcp".
    default: ""

runs:
  using: composite
  steps:
    - name: Install hyperagents
      shell: bash
      env:
        EXTRAS: ${{ inputs.extras }}
      run: |
        python3 -m venv "$RUNNER_TEMP/hyperagents"
        "$RUNNER_TEMP/hyperagents/bin/pip" install --quiet "${GITHUB_ACTION_PATH}${EXTRAS:+[$EXTRAS]}"
    - name: Compare
      shell: bash
      env:
        BASE: ${{ inputs.base }}
        MAX_COST: ${{ inputs.max-cost }}
        FAIL_ON_REGRESSION: ${{ inputs.fail-on-regression }}
      run: |
        if [ -z "$BASE" ]; then
          echo "::error::This is not a pull request, so the action needs its base input."
          exit 2
        fi
        if ! base=$(git rev-parse --quiet --verify --end-of-options "$BASE^{commit}"); then
          git fetch --quiet --depth 1 -- origin "$BASE"
          base=$(git rev-parse FETCH_HEAD)
        fi
        flags=(--all --yes --max-cost "$MAX_COST" --summary "$GITHUB_STEP_SUMMARY")
        if [ "$FAIL_ON_REGRESSION" = true ]; then
          flags+=(--fail-on-regression)
        fi
        "$RUNNER_TEMP/hyperagents/bin/hyperagents" compare "$base" HEAD "${flags[@]}"
