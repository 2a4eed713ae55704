name: berth check
description: Say what a pull request makes worse about where pods run.
inputs:
  path:
    description: The manifests, or a folder of kustomizations and charts.
    default: .
  snapshot:
    description: The cluster, as a snapshot or a pool file. Without one, the kubeconfig context is read.
  base-ref:
    description: The commit to compare with. It is fetched if the checkout lacks it.
    default: ${{ github.event.pull_request.base.sha }}
  allow:
    description: The doubts to let pass, of unchecked, luck and gaps, with commas.
  policy:
    description: A file or folder of policies.
  comment:
    description: Whether to keep a comment on the pull request up to date.
    default: "true"
runs:
  using: composite
  steps:
  - uses: actions/setup-go@v5
    with:
      go-version-file: ${{ github.action_path }}/go.mod
      cache: false
  - shell: bash
    run: go -C "$GITHUB_ACTION_PATH" build -buildvcs=false -o "$RUNNER_TEMP/berth" ./cmd/berth
  - shell: bash
    # Inputs go through the environment, so that none is read as part of the script.
    env:
      MANIFESTS: ${{ inputs.path }}
      SNAPSHOT: ${{ inputs.snapshot }}
      BASE: ${{ inputs.base-ref }}
      ALLOW: ${{ inputs.allow }}
      POLICY: ${{ inputs.policy }}
      PULL: ${{ inputs.comment == 'true' && github.event.pull_request.number || '' }}
      GH_TOKEN: ${{ github.token }}
    run: |
      if [ -n "$BASE" ] && ! git rev-parse --quiet --verify --end-of-options "$BASE^{commit}" >/dev/null; then
        git fetch --quiet --depth=1 --end-of-options origin "$BASE"
        BASE=FETCH_HEAD
      fi
      report=$RUNNER_TEMP/berth.md status=0
      "$RUNNER_TEMP/berth" check -o markdown "--filename=$MANIFESTS" ${BASE:+"--base-ref=$BASE"} ${SNAPSHOT:+"--snapshot=$SNAPSHOT"} \
        ${ALLOW:+"--allow=$ALLOW"} ${POLICY:+"--policy=$POLICY"} >"$report" || status=$?
      # Or the comment would go on giving its verdict on an earlier commit.
      [ "$status" -le 1 ] || echo "### ❌ berth could not answer: see the job's log" >"$report"
      cat "$report" >>"$GITHUB_STEP_SUMMARY"
      if [ -n "$PULL" ]; then
        # A pull request from a fork may not comment, and still gets its verdict.
        gh pr comment "$PULL" --body-file "$report" --edit-last --create-if-none || true
      fi
      exit "$status"
