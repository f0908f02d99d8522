"""The evidence of `kb learn --ci`: failed runs of GitHub Actions, and what made the next pass."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import date, timedelta
from functools import partial
from itertools import chain, islice

from kb.clients.messages import Json
from kb.learning.sources.forge import Forge, Part
from kb.learning.sources.gh import GitHub, Gone
from kb.learning.sources.mends import UNCHANGED, Mend, from_run
from kb.learning.worksheets.diffs import encoded, role_of, sides_of
from kb.learning.worksheets.lessons import FROM_STRANGERS
from kb.learning.worksheets.sheet import Source
from kb.store.git.versions import Change

_MOST_PAGES = 30  # of 100 runs
_LONGEST_RED = timedelta(days=7)  # how far before `since` to look for what was mended since
_MOST_FILES = 10  # in a larger change, nobody could tell which part was the fix
_TIMESTAMP = r"(?m)^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?"


def _mended_runs(github: GitHub, since: str) -> Iterator[Part]:
    """A part for each failed run whose workflow next passed on its branch, newest first."""
    oldest = since and str(date.fromisoformat(since) - _LONGEST_RED)
    next_green: dict[object, Json] = {}
    passed: set[object] = set()
    # With no filter, since GitHub gives only 1,000 results for any.
    for page in islice(github.pages("actions/runs", "workflow_runs"), _MOST_PAGES):
        for run in sorted(page, key=lambda run: (run["created_at"], run["id"]), reverse=True):
            if run["created_at"] < oldest:
                return
            workflow = run.get("workflow_id") or run["name"]
            line = (workflow, _name(run, "head_repository"), run["head_branch"], run.get("event"))
            code = (workflow, run["head_branch"], run["head_sha"])
            if run["conclusion"] == "success":
                next_green[line] = run
                passed.add(code)
            elif run["conclusion"] == "failure" and line in next_green:
                green = next_green.pop(line)  # it mended this one, and not the failures before it
                if green["created_at"] >= since and code not in passed:  # else it is flaky
                    yield Part(f"run-{run['id']}", partial(_read_run, github, run, green))


def _read_run(github: GitHub, red: Json, green: Json) -> list[Mend]:
    """The one mend of a failed run, given the run that passed next."""
    is_a_forks = _name(red, "head_repository") != _name(red, "repository")
    if is_a_forks and not github.is_a_writer(red.get("actor")):
        return ["from a stranger's fork"]  # anyone can make a fork's run print anything
    try:
        files = github.get(f"compare/{red['head_sha']}...{green['head_sha']}").get("files") or []
        if not 0 < len(files) <= _MOST_FILES:
            return ["mended by too large a change" if files else UNCHANGED]
        log = _failed_log(github, red)
    except Gone:
        return ["whose log or commits have expired"]
    change = _change(github, red["head_sha"], green["head_sha"], files)
    return [from_run(red["html_url"], log, change)]


def _failed_log(github: GitHub, run: Json) -> str:
    """What the step that failed first printed. Raises Gone if the log has expired."""
    jobs = chain.from_iterable(github.pages(f"actions/runs/{run['id']}/jobs", "jobs"))
    failed = [job for job in jobs if job["conclusion"] == "failure"]
    if not failed:
        raise Gone("The run has no job that failed.")
    job = min(failed, key=lambda job: job.get("completed_at") or "")
    log = re.sub(_TIMESTAMP, "", github.text(f"actions/jobs/{job['id']}/logs"))
    steps = re.split(r"(?m)^(?=##\[group\]Run |Post job cleanup\.)", log)
    step = next((step for step in reversed(steps) if "##[error]" in step), log)
    # A step opens with its command, and then its script and variables.
    step = re.sub(r"(?s)^##\[group\](Run [^\n]*\n)(?:.*?##\[endgroup\]\n)?", r"\1", step)
    return re.sub(r"##\[(?:end)?group\]", "", step).replace("##[error]", "Error: ")


def _change(github: GitHub, old: str, new: str, files: list[Json]) -> Change:
    """Each file in the two commits. GitHub's own patch starts elsewhere after a forced push."""
    change: Change = {}
    for file in files:
        path = file["filename"]
        if not role_of(path):  # such as a lock file, which is only named
            change[path] = (None, b"")
            continue
        before, after = github.file_at(old, path), github.file_at(new, path)
        if before is None and "previous_filename" in file:
            before = github.file_at(old, file["previous_filename"])
        if before is None and after is None:  # GitHub has dropped both commits
            before, after = map(encoded, sides_of(file.get("patch") or ""))
        change[path] = before, after
    return change


def _name(run: Json, repository: str) -> str:
    """The name of a run's `repository` or `head_repository`, or "" if that fork was deleted."""
    return str((run.get(repository) or {}).get("full_name", ""))


_FORGE = Forge(_mended_runs, part="failed run", piece="failed run", text_key="log")
SOURCE = Source("ci", "kb learn --ci", ("failed run", "failed runs"), _FORGE.gather, FROM_STRANGERS)
