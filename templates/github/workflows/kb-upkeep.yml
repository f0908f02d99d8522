# Proposes the store's routine upkeep as a pull request. Written by `kb init --github`.
# It needs Settings > Actions > General > "Allow GitHub Actions to create and approve pull requests".
name: kb upkeep

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: write
  pull-requests: write

concurrency: kb-upkeep

jobs:
  upkeep:
    runs-on: ubuntu-latest
    env:
      KB_SOURCE: @SOURCE@
      SUBJECT: @SUBJECT@
      KB_AGENT: kb-upkeep
      GH_TOKEN: ${{ github.token }}
      BASE: ${{ github.ref_name }}
      BRANCH: kb-upkeep/${{ github.run_id }}-${{ github.run_attempt }}
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
@INSTALL@
      - name: Open a pull request, unless one is still waiting
        run: |
          waiting=$(gh api --paginate 'repos/{owner}/{repo}/pulls' --jq '.[].head.ref | select(startswith("kb-upkeep/"))')
          if [ -n "$waiting" ]; then exit 0; fi
          git switch --create "$BRANCH"
          kb sweep --fix-safe
          kb graduate
          if [ -n "$(git status --porcelain)" ]; then  # a store with `commit: false`
            git add --all
            git -c user.name=kb-upkeep -c user.email=kb@localhost commit --message "$SUBJECT"
          fi
          if git diff --quiet "$BASE" HEAD; then exit 0; fi
          kb diff "$BASE" --format markdown > "$RUNNER_TEMP/body.md"
          git push origin "$BRANCH"
          gh pr create --base "$BASE" --head "$BRANCH" --title "$SUBJECT" --body-file "$RUNNER_TEMP/body.md"
