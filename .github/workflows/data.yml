# Rebuilds the fingerprints and the release data from their sources, and proposes the result.
name: Bundled data

on:
  schedule:
    - cron: "17 5 * * 4" # Drupal's releases come out on Wednesdays
  workflow_dispatch:

permissions:
  contents: write
  pull-requests: write

jobs:
  rebuild:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - run: scripts/dev data.rebuild "$RUNNER_TEMP/clones"
      # A pull request made with the workflow's own token starts no other workflow, so the tests run here.
      # Some name the newest release, so a failure is reported with the proposal and does not stop it.
      - id: tests
        run: scripts/test --quick
        continue-on-error: true
      - name: Propose what changed
        env:
          GH_TOKEN: ${{ github.token }}
          TESTS: ${{ steps.tests.outcome }}
        run: |
          git diff --quiet && exit 0
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          git switch --create bundled-data
          git commit --all --message "Rebuild the bundled data" --message "Quick tests: $TESTS"
          git push --force origin bundled-data
          [ -n "$(gh pr list --head bundled-data --json number --jq '.[].number')" ] || gh pr create --fill --head bundled-data
