"""Lints in a model's answers: proving them, and the one further round in which it may mend them.

A model wrote them from strangers' text. So a lint is stored as an error only if it passed its proof
against a cited fix. Any other becomes a question, or is left out if it is broken or noisy.
"""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from kb.actions.learn import REFINE, STAND_IN_QUESTION, Proposal
from kb.actions.lint import project_git
from kb.actions.proof import Fix, project_paths, prove
from kb.actions.workspace import Workspace
from kb.clients.reference import indented
from kb.core.errors import InvalidData, KbError
from kb.core.files import read_code
from kb.core.lints import ERROR, key_of, unmet_needs
from kb.core.project import project_root
from kb.core.text import one_line
from kb.learning.worksheets.answers import LONGEST_TEXT, OBJECT, TEXT, TEXTS, closed_object
from kb.learning.worksheets.diffs import Texts, encoded, safe_texts
from kb.learning.worksheets.sheet import Batch, Form, Worksheet, compose
from kb.lint.proof import Case, Proof, account_of, proved_keys
from kb.redact.known import without_personal_data

KIND = "lints"  # of the worksheet for the further round
LINTS = {
    "type": "array",
    "items": closed_object(
        {
            **dict.fromkeys(("files", "ignores", "needs", "fires_on", "quiet_on"), TEXTS),
            **dict.fromkeys(("match", "constraints"), OBJECT),
            **dict.fromkeys(("regex", "ask"), TEXT),
        }
    ),
}
_MOST_LINTS = 3  # of one answer
_MOST_FIXES = 3  # to try a lint on
_MOST_COMMITS_FOR_A_QUESTION = 50
_CASES_IN_CONTEXT, _LINES_AROUND, _LONGEST_LINE = 3, 5, 240


def with_proved_lints(proposal: Proposal, workspace: Workspace) -> Proposal:
    """The proposal with its lints as they may be stored, and with the proof of each.

    The proof of a lint that became a question has the reason in its `note`.
    """
    if not (given := proposal.fields.get("lint")):
        return proposal
    fixes = [_as_bytes(fix) for fix in proposal.fixes if _is_here(fix, workspace)]
    lints = [_tidied(lint) for lint in given[:_MOST_LINTS]]
    if fixes:
        proofs = prove(workspace, lints, fixes[:_MOST_FIXES])
    else:
        proofs = [Proof(lint, ERROR, note="There is no fix to try it on.") for lint in lints]
    proofs = [
        _fit_to_store(lint, proof, workspace) for lint, proof in zip(lints, proofs, strict=True)
    ]
    kept = [each.lint for each in proofs if not each.refusal]
    fields = {**proposal.fields, "lint": kept, "proved_lints": list(proved_keys(proofs))}
    notes = [f"Only the first {_MOST_LINTS} lints were taken."] * (len(given) > _MOST_LINTS)
    return proposal._replace(
        fields={key: value for key, value in fields.items() if value},
        proofs=tuple(proofs),
        notes=(*proposal.notes, *notes),
    )


def follow_up(proposals: Mapping[str, Proposal], first: Worksheet, cwd: str) -> Worksheet | None:
    """The worksheet that shows a model how its lints fared, or None if there is nothing to show.

    `proposals` are its answers to the `first` one, each under the name that it is to have there.
    """
    asked = {
        name: proposal
        for name, proposal in proposals.items()
        if any(p.refusal or p.cases or (proposal.fixes and not p.proved) for p in proposal.proofs)
    }
    if not asked:
        return None
    root = project_root(cwd)
    text = "\n\n".join(_account(name, proposal, first, root) for name, proposal in asked.items())
    items = {
        name: [proposal.fixes, [key_of(lint) for lint in proposal.fields.get("lint", ())]]
        for name, proposal in asked.items()
    }
    return compose(KIND, FORM, Batch(text, items, covers={}))


def with_lints_of(mended: Proposal, proposal: Proposal) -> Proposal:
    """The uncommitted `proposal`, with the lints from the second round in place of its first."""
    kept = {k: value for k, value in proposal.fields.items() if k not in ("lint", "proved_lints")}
    return proposal._replace(fields={**kept, **mended.fields}, proofs=mended.proofs)


def _tidied(lint: object) -> dict[str, Any]:
    """A lint without its empty keys. A rule may have come as JSON text, since Codex needs that."""
    if not isinstance(lint, dict):
        return {}  # which its proof refuses
    lint = {key: value for key, value in lint.items() if value and value != "{}"}
    for key in lint.keys() & {"match", "constraints"}:
        with suppress(TypeError, ValueError, RecursionError):
            lint[key] = rule if isinstance(rule := json.loads(lint[key]), dict) else lint[key]
    if isinstance(lint.get("ask"), str):
        lint["ask"] = one_line(lint["ask"], LONGEST_TEXT)
    return lint


def _is_here(fix: str | Texts, workspace: Workspace) -> bool:
    """Whether a fix can be read. History may have been rewritten, or never have been fetched."""
    with suppress(KbError):
        return not isinstance(fix, str) or bool(project_git(workspace).commit_id(f"{fix}^"))
    return False


def _as_bytes(fix: str | Texts) -> Fix:
    """A fix as `prove` takes it: a commit, or each file's bytes before and after."""
    if isinstance(fix, str):
        return fix
    return {path: (encoded(before), encoded(after)) for path, (before, after) in fix.items()}


def _fit_to_store(lint: dict[str, Any], proof: Proof, workspace: Workspace) -> Proof:
    """The proof of the lint as it may be stored.

    One that failed as an error is tried again as a question. One that speaks too often is refused,
    and so is one that `needs` a file which the project lacks, since no change could satisfy it.
    """
    if "needs" in proof.lint and (missing := unmet_needs(proof.lint, project_paths(workspace))):
        why = f"No file matches {one_line(', '.join(missing), _LONGEST_LINE)}, which it needs."
        return proof._replace(refusal=proof.refusal or why, proved=False)
    if proof.level == ERROR and not proof.proved:
        (asked,) = prove(workspace, [lint | {"ask": STAND_IN_QUESTION}], {})
        if not (asked.refusal and proof.refusal):
            why = proof.refusal or proof.note
            proof = asked._replace(note=f"{why}\nSo it is kept as a question.")
    if proof.spoke_on > _MOST_COMMITS_FOR_A_QUESTION:
        why = f"It would have spoken on {proof.spoke_on} of the last {proof.commits} commits."
        return proof._replace(refusal=f"{why} Narrow it.", proved=False)
    return proof


def _account(name: str, proposal: Proposal, first: Worksheet, root: str) -> str:
    """A lesson, what became of each of its lints, and its evidence from the first worksheet."""
    parts = [f"[{name}] {proposal.fields.get('rule', '')}"]
    for proof in proposal.proofs:
        parts += [json.dumps(proof.lint, ensure_ascii=False), account_of(proof)]
        parts += [_surroundings(case, root) for case in proof.cases[:_CASES_IN_CONTEXT]]
    parts += [f"Its evidence:{first.shown_for(id_)}" for id_ in proposal.evidence[:_MOST_FIXES]]
    return "\n  ".join(indented(part, 8000) for part in parts if part)


def _surroundings(case: Case, root: str) -> str:
    """The lines around a match, without which a model cannot tell whether it is the mistake."""
    safe = safe_texts({case.file: (None, read_code(os.path.join(root, case.file)))})
    if not safe:  # such as a file of secrets
        return ""
    lines = (safe[case.file][1] or "").split("\n")
    around = lines[max(case.line - 1 - _LINES_AROUND, 0) : case.line + _LINES_AROUND]
    text = "\n".join(without_personal_data(line)[:_LONGEST_LINE] for line in around)
    return f"Around {case.file}:{case.line}:\n{text}"


def _proposals(answer: dict[str, Any], sheet: Worksheet, *_: object) -> list[Proposal]:
    """What an answer of the further round proposes: lints in place of a lesson's first ones."""
    if (name := answer.get("id", "").strip("[]")) not in sheet.items:
        raise InvalidData("It names no lesson of the worksheet.")
    fixes, keys = sheet.items[name]
    fields = {"lint": answer["lint"]} if "lint" in answer else {}
    return [Proposal(REFINE, name, fields, fixes=tuple(fixes), replaces=tuple(keys))]


FORM = Form("mended", {"id": TEXT, "lint": LINTS}, _proposals)
