"""The evidence of `kb learn --reviews`: comments on merged pull requests that led to a change."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import chain

from kb.clients.messages import Json
from kb.core.text import text_of
from kb.learning.sources.forge import Forge, Part
from kb.learning.sources.gh import GitHub
from kb.learning.sources.mends import REPLY, UNCHANGED, Mend, from_review
from kb.learning.worksheets.diffs import ANYWHERE, encoded, sides_of
from kb.learning.worksheets.lessons import FROM_STRANGERS
from kb.learning.worksheets.sheet import Source


def _merged_pulls(github: GitHub, since: str) -> Iterator[Part]:
    """A part for each pull request that was merged on the day `since` or later, newest first."""
    for page in github.pages("pulls?state=closed&sort=updated&direction=desc"):
        for pull in page:
            if pull["merged_at"] and pull["merged_at"] >= since:
                yield Part(f"pull-{pull['number']}", partial(_read_pull, github, pull))
        if since and all(pull["updated_at"] < since for pull in page[-1:]):
            return


def _read_pull(github: GitHub, pull: Json) -> Iterator[Mend]:
    """The mend for each thread of a pull request's review."""
    threads: dict[int, list[Json]] = {}
    comments = chain.from_iterable(github.pages(f"pulls/{pull['number']}/comments"))
    for comment in sorted(comments, key=lambda comment: comment["id"]):
        threads.setdefault(comment.get("in_reply_to_id") or comment["id"], []).append(comment)
    author, file_at = (pull.get("user") or {}).get("login"), cache(github.file_at)
    for thread in threads.values():
        said = [comment for comment in thread if github.is_a_writer(comment["user"])]
        # The author's "Done" under a bot's or a stranger's comment is no review.
        if any(each["user"]["login"] != author or each is thread[0] for each in said):
            text = REPLY.join(comment["body"].strip() for comment in said)
            yield _mend(said[0]["html_url"], text, thread[0], pull, file_at)
        else:
            yield "not by a person with write access"


def _mend(
    url: str, text: str, comment: Json, pull: Json, file_at: Callable[[str, str], bytes | None]
) -> Mend:
    """The mend from the code that a comment was written on to the code that was merged."""
    # Once a thread is outdated, only the `original_` fields still say where it was.
    path, written_on, head = comment["path"], comment["original_commit_id"], pull["head"]["sha"]
    if written_on == head:
        return UNCHANGED
    before, after = file_at(written_on, path), file_at(head, path)
    if after is None and pull.get("merge_commit_sha"):
        after = file_at(pull["merge_commit_sha"], path)
    if before is not None:
        return from_review(url, text, {path: (before, after)}, _lines_of(comment))
    if after is None:
        return "whose code GitHub no longer has"
    # GitHub has dropped a commit that was forced away. The comment still quotes its lines.
    quoted, merged = sides_of(comment.get("diff_hunk") or "")[1], text_of(after)
    if "\n".join(quoted.splitlines()[-2:]) in merged:
        return UNCHANGED
    length = quoted.count("\n")
    start = max(_lines_of(comment).stop - 1 - length, 0)
    around = "".join(merged.splitlines(keepends=True)[start : start + length + 5])
    return from_review(url, text, {path: (encoded(quoted), encoded(around))})


def _lines_of(comment: Json) -> range:
    """The lines that a comment is on, in the commit that it was written on."""
    last = comment.get("original_line")
    if last and comment.get("side") != "LEFT":
        return range(min(comment.get("original_start_line") or last, last), last + 1)
    # It is on a removed line, or is older than those fields. Its hunk ends where it stands.
    hunk = comment.get("diff_hunk") or ""
    start = re.match(r"@@ -\S+ \+(\d+)", hunk)
    if not start or comment.get("subject_type") == "file":
        return ANYWHERE
    last = max(int(start[1]) + sides_of(hunk)[1].count("\n") - 1, 1)
    return range(last, last + 1)


_FORGE = Forge(_merged_pulls, part="pull request", piece="comment", text_key="comment")
SOURCE = Source(
    "reviews", "kb learn --reviews", ("comment", "comments"), _FORGE.gather, FROM_STRANGERS
)
