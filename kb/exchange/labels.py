"""What people call the parts of a lesson, and kb's key for each part.

A label may open a line (`**Root cause:** ...`), be a subheading, or name a column. "Root cause",
"Why" and "原因" all have the key `cause`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from kb.core.text import normalised
from kb.exchange.outline import BULLET, Line, Section, text_of

ADVICE_KEYS = {"rule", "fix", "prevention"}
VERDICT = "result|outcome|verdict"  # after a fix, these labels say whether it worked
# What was learnt is the whole rule only if nothing says what to do about it.
_FINDINGS = """lesson, lesson learned, lessons learned, learning, what i learned, takeaway,
    key takeaway, key insight, insight, erkenntnis, lektion, leçon, lección, lição, урок, 教訓,
    学び, 教训, 经验, 교훈"""
_ACTIONS = "action, actions, what to do, recommendation, suggested action, aktion, 対応, 行动, 조치"
_NAMES = {
    "title": "title, name, summary, titel, titre, título, タイトル, 标题, 제목",
    "rule": f"""rule, new rule, the rule, rule going forward, prevention rule, preventive rule,
        guidance, next time, going forward, do instead, do this instead, regel, neue regel, règle,
        regla, regra, regola, правило, ルール, 规则, 規則, 규칙, {_FINDINGS}""",
    "what": """what, what happened, what went wrong, mistake, problem, the problem, issue, bug,
        symptom, symptoms, context, situation, trigger, description, details, incident, discovery,
        failure, failure mode, observation, vulnerability, gotcha, pitfall, trap, fehler, kontext,
        was ist passiert, problème, erreur, contexte, problema, contexto, erro, проблема, ошибка,
        問題, 症状, 状況, 问题, 现象, 背景, 场景, 错误, 문제, 증상, 상황, 실수""",
    "cause": """cause, root cause, root causes, causes, likely cause, possible causes,
        why it happens, why this happens, why, why it happened, reason, ursache, warum, causa,
        причина, 原因, 根因, 根本原因, 원인""",
    "fix": f"""fix, fixes, quick fix, how to fix, solutions, answer, the fix, solution,
        the solution, working solution, resolution, correction, correct approach, what worked,
        workaround, remedy, korrektur, lösung, solución, solução, correção, soluzione, решение,
        解決, 解決策, 対策, 修正, 解决, 解决方案,
        修复, 해결, 解决方法, 解决办法, 対処, 対処法, 해결 방법, {_ACTIONS}""",
    "prevention": """prevention, how to prevent, how to avoid, how to apply, prévention,
        prevención, 再発防止, 预防, 예방""",
    "failed_approaches": """failed approaches, failed approach, failed attempts, dead ends,
        what didn't work, what did not work, what failed, tried""",
    "alternatives": "alternatives, alternative fixes",
    "error": """error, error message, error output, error pattern, error text, error string,
        error signature, stack trace, traceback, fehlermeldung, エラー, 错误信息, 报错""",
}
# Facts take one line, and their names are too common to be matched by their first words.
_FACT_NAMES = {
    "severity": "severity, priority",
    "status": "status, state",
    "category": "category, area, kategorie",
    "tags": "tags, tag, labels, keywords",
    "files": """files, related files, affected files, files affected, files involved,
        files changed, changed files, 文件, 相关文件, 関連ファイル""",
    "first_seen": "first seen, date, logged, created, datum, fecha, 日付, 日期, 날짜",
    "last_seen": "last seen, updated",
    "xN": "count, times, times seen, occurrences, recurrence count",
    "author": "author, owner, agent",
    "project": "project",
}
_KEY_OF = {
    normalised(name): key
    for key, names in (_NAMES | _FACT_NAMES).items()
    for name in names.split(",")
}
_FINDING_NAMES, _ACTION_NAMES = (
    set(map(normalised, names.split(","))) for names in (_FINDINGS, _ACTIONS)
)
# Too common to be labels in running text, but plain enough at the head of a column.
_COLUMN_NAMES = {
    **dict.fromkeys(("dont", "wrong", "bad", "avoid", "anti pattern", "you see"), "mistake"),
    **dict.fromkeys(("do", "do this", "right", "correct", "good", "instead", "use instead"), "fix"),
    **dict.fromkeys(("message", "exception", "output", "log line"), "error message"),
}
_TOLD = ("what", "cause", "fix", "prevention", "rule", "error")
_ABOUT = ("id", "no", "number", "link", "url", "version", "type", "by", "time", "commit")
_PRINTED = (
    r"[`\"“]|Error|Exception|ERR|error:|(?i:\b(not found|no such|denied|refused|failed to)\b)"
)
_A_FIX = (
    r"(solution|fix|workaround) \d\d?"
    r"|(current|temporary|permanent|recommended|actual|final|proper) (solution|fix|workaround)"
)
_A_FAILED_FIX = (
    r"(solution|fix|workaround)s? (\d+ |that |which )?"
    r"(attempt\w*|tried|failed|rejected|reverted|wrong|(did|does) ?no?t work)( \d+)?$"
)
_LEADING_NAMES = ("root cause", "problem", "solution", "prevention", "fix", "rule", "lesson")
_BOLD_LABEL = r"(?:\*\*|__)([^*_:：\n]{1,60}+)(?:[:：] ?(?:\*\*|__)|(?:\*\*|__) ?(?:[:：]|$))"
_PLAIN_LABEL = r"([^\W\d][^:：`*\n]{0,30}+)(?::(?=\s|$)|：)"
_LABEL = re.compile(rf"[^\w*`\s]{{0,3}} ?(?:{_BOLD_LABEL}|{_PLAIN_LABEL})")
_LABEL_MID_LINE = re.compile(rf"(?<=\S )(?={_BOLD_LABEL})|(?<=[.→|] )(?={_PLAIN_LABEL})")


class Part(NamedTuple):
    """One part of a lesson: its label as it is written, and the text after that."""

    label: str  # empty for the text before the first label
    text: str


@lru_cache(maxsize=1024)  # each row of a file has the same labels
def key_of(label: str) -> str | None:
    """The key that a label names exactly, whatever its case, number or decoration; or None."""
    return _KEY_OF.get(_bare(label))


def nearest_key(label: str) -> str | None:
    """The key of a label that may have extra words, or None.

    "Problem Statement" gives `what`, and "Fix attempted" `failed_approaches`. "Lesson 2" gives
    None, since it numbers a lesson and names no part of one.
    """
    bare = _bare(label.partition(":")[0])
    if re.match(_A_FAILED_FIX, normalised(label[:200].partition(":")[0])):
        return "failed_approaches"
    if re.fullmatch(_A_FIX, bare):
        return "fix"
    for name in _LEADING_NAMES:
        if re.match(rf"{name} (?!\d)", bare) and bare not in _KEY_OF:
            return _KEY_OF[name]
    return _KEY_OF.get(bare)


def column_label(name: str) -> str:
    """The label that a column's name stands for, or else the name itself.

    "Probable cause" gives "cause", and "Don't" gives "mistake". "Fix version" stays as it is.
    """
    bare = _bare(name)
    if key_of(name) or bare in _COLUMN_NAMES:
        return _COLUMN_NAMES.get(bare, name)
    words = bare.split()
    if words[:1] == ["error"] and words[-1] in ("type", "class", "category", "count", "rate"):
        return name
    is_about_it = bool(words) and (key_of(words[-1]) in _FACT_NAMES or words[-1] in _ABOUT)
    known = [w for w in words[:1] + words[-1:] if key_of(w) in _TOLD and w != "what"]
    return known[0] if known and not is_about_it else name


def keys_for(parts: Sequence[Part]) -> list[str | None]:
    """The key of each part of one lesson, or None for a part that kb has no key for.

    Some keys depend on the other parts. `Learning:` alone is the rule, but beside `Action:` it is
    the cause, and the action is the advice.
    """
    names = [_bare(part.label) for part in parts]
    keys = [nearest_key(part.label) if part.label else "what" for part in parts]
    told = {key for key, name in zip(keys, names, strict=True) if name not in _FINDING_NAMES}
    has_finding = not _FINDING_NAMES.isdisjoint(names)
    has_action = "rule" in told or not _ACTION_NAMES.isdisjoint(names)
    for index, (name, (_, text)) in enumerate(zip(names, parts, strict=True)):
        if name in _ACTION_NAMES and (has_finding or "error" not in told):
            keys[index] = "prevention"
        elif name in _FINDING_NAMES:
            if has_action or "prevention" in told:
                keys[index] = "what" if "cause" in told else "cause"
            elif "fix" in told:  # either may hold the advice, so the rule quotes both
                keys[index] = "finding"
        elif name == "error" and not re.search(_PRINTED, text):
            keys[index] = "what"  # "Error: I forgot to..." is the mistake, and no tool's output
    return keys


def is_story_key(key: str | None) -> bool:
    """Whether a key tells part of the lesson, and is not a fact about it such as its date."""
    return key in _NAMES


def label_of(line: Line) -> tuple[str, str] | None:
    """The label that opens a line and the rest of the line, or None if it has no label.

    Plain words before a colon are a label only if kb knows them. Any bold words may be one, unless
    they open a bullet.
    """
    bullet = BULLET.match(line.text)
    match = (
        None if line.is_code else _LABEL.match(line.text[bullet.end() if bullet else 0 :].strip())
    )
    if not match:
        return None
    label = (match[1] or match[2]).strip()
    is_own_label = match[1] and not bullet and not line.text[0].isspace()
    if key_of(label) or (match[1] and nearest_key(label) and ":" in match[0]) or is_own_label:
        return label, match.string[match.end() :].strip()
    return None


def labelled_parts(lines: Iterable[Line]) -> list[Part]:
    """Split the lines of one lesson at their labels. Parts with no text are left out.

    A fact such as `Date: ...` takes one line, and the part that it interrupted goes on after it.
    """
    parts: list[tuple[str, list[Line]]] = [("", [])]
    story = parts[0]
    for line in (piece for whole in lines for piece in _one_label_a_line(whole)):
        labelled = label_of(line)
        if not labelled:
            parts[-1][1].append(line)
            continue
        label, rest = labelled
        parts.append((label, [line._replace(text=rest)]))
        if rest and key_of(label) in _FACT_NAMES:
            parts.append((story[0], []))
        else:
            story = parts[-1]
    texts = (Part(label, _hanging(lines)) for label, lines in parts)
    # A bold line with nothing after it is no label, but words of the story.
    said = (p if p.text or nearest_key(p.label) else Part("", p.label) for p in texts)
    return [part for part in said if part.text]


def heading_parts(section: Section) -> list[Part]:
    """The parts of a lesson that has a subheading for each."""
    parts = labelled_parts(section.body)
    for child in section.children:
        if not nearest_key(child.title) and any(nearest_key(c.title) for c in child.children):
            parts += [Part(p.label or child.title, p.text) for p in heading_parts(child)]
            continue
        label, colon, lead = child.title.partition(":")
        if not (colon and key_of(label)):
            label, lead = child.title, ""
        parts.append(Part(label, "\n\n".join(filter(None, [lead.strip(), text_of(child.whole())]))))
    return [part for part in parts if part.text]


def fields_of(parts: Iterable[Part]) -> dict[str, Any]:
    """The parts' texts under kb's keys, such as `{"what": ..., "fix": ..., "sections": {}}`.

    Unlabelled text is what happened. A label that kb does not know goes under `sections`. A
    `Result:` after a fix stays with that fix, so that a rule quotes both.
    """
    texts: dict[str, list[str]] = {}
    sections: dict[str, list[str]] = {}
    parts = list(parts)
    for (label, text), key in zip(parts, keys_for(parts), strict=True):
        if "fix" in texts and re.fullmatch(VERDICT, _bare(label)):
            texts["fix"].append(f"{label}: {text}")
        else:
            (texts.setdefault(key, []) if key else sections.setdefault(label, [])).append(text)
    fields: dict[str, Any] = {key: "\n\n".join(dict.fromkeys(t)) for key, t in texts.items()}
    return fields | {"sections": {label: "\n\n".join(t) for label, t in sections.items()}}


def _bare(label: str) -> str:
    return re.sub(r"^\d+ ", "", normalised(re.sub(r"\([^()]*+\)", "", label[:200])))


def _one_label_a_line(line: Line) -> list[Line]:
    """Split `Mistake: this. Rule: that.` at its second label."""
    cuts = [0]
    if not line.is_code:
        bullet = BULLET.match(line.text)
        cuts += [
            match.start()
            for match in _LABEL_MID_LINE.finditer(line.text, bullet.end() + 1 if bullet else 0)
            if key_of(match[1] or match[2]) not in (None, "error", "title")
        ]
    ends = [*cuts[1:], len(line.text)]
    pieces = [line.text[start:end] for start, end in zip(cuts, ends, strict=True)]
    return [line._replace(text=piece.rstrip(" |→")) for piece in pieces] if cuts[1:] else [line]


def _hanging(lines: list[Line]) -> str:
    """Text whose first line followed a label, and whose others may be indented under it."""
    if not lines or not lines[0].text or lines[0].text[0].isspace() or BULLET.match(lines[0].text):
        return text_of(lines)
    gap = "\n\n" if lines[1:] and not lines[1].text else "\n"
    return f"{lines[0].text}{gap}{text_of(lines[1:])}".rstrip()
