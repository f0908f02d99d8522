# Proposes the store's routine upkeep as a pull request. Written by `kb init --github`.
# It needs Settings > Actions > General > "Allow GitHub Actions to create and approve pull requests".
name: kb upkeep

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

concurrency: kb-upkeep

env:
  SUBJECT: @SUBJECT@
  BASE: ${{ github.ref_name }}

jobs:
  # This job installs packages and runs them, so it gets no token that can write.
  tend:
    runs-on: ubuntu-latest
    env:
      KB_SOURCE: @SOURCE@
      KB_AGENT: kb-upkeep
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
@INSTALL@
      - name: Sweep and graduate
        run: |
          git switch --create kb-upkeep
          kb sweep --fix-safe
          kb graduate
          if [ -n "$(git status --porcelain)" ]; then  # a store with `commit: false`
            git add --all
            git -c user.name=kb-upkeep -c user.email=kb@localhost commit --message "$SUBJECT"
          fi
          mkdir "$RUNNER_TEMP/upkeep"
          kb diff "$BASE" --format markdown > "$RUNNER_TEMP/upkeep/body.md"
          if git diff --quiet "$BASE" HEAD; then exit 0; fi
          git bundle create "$RUNNER_TEMP/upkeep/commits.bundle" "$BASE..kb-upkeep"
      - uses: actions/upload-artifact@v6
        with:
          name: upkeep
          path: ${{ runner.temp }}/upkeep
          overwrite: true
          retention-days: 1

  propose:
    needs: tend
    runs-on: ubuntu-latest
    permissions:
      contents: write
      pull-requests: write
    env:
      GH_TOKEN: ${{ github.token }}
      BRANCH: kb-upkeep/${{ github.run_id }}-${{ github.run_attempt }}
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
      - uses: actions/download-artifact@v7
        with:
          name: upkeep
          path: ${{ runner.temp }}/upkeep
      - name: Open a pull request, unless one is still waiting
        run: |
          if [ ! -e "$RUNNER_TEMP/upkeep/commits.bundle" ]; then exit 0; fi
          waiting=$(gh api --paginate 'repos/{owner}/{repo}/pulls' --jq '.[].head.ref | select(startswith("kb-upkeep/"))')
          if [ -n "$waiting" ]; then exit 0; fi
          git fetch "$RUNNER_TEMP/upkeep/commits.bundle" kb-upkeep
          git push origin "FETCH_HEAD:refs/heads/$BRANCH"
          gh pr create --base "$BASE" --head "$BRANCH" --title "$SUBJECT" --body-file "$RUNNER_TEMP/upkeep/body.md"
