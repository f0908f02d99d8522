"""The part of a long output that is worth keeping.

Secrets are redacted later, by their shape, so a cut may not part a value from its label or a
private key from its first line.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from kb.core.errors import UsageError, check_output
from kb.diagnose.key_lines import find_evidence
from kb.diagnose.lines import GAP, read_lines, unescape
from kb.diagnose.output import clean
from kb.redact import redact
from kb.redact.spans import merged_spans, redact_private_keys

SMALL = 100_000  # characters; a text this short is read whole
HEAD, TAIL = 5_000, 30_000
CONTEXT = 1_000  # on either side of a cue
MAX_WINDOWS = 60
_REDACTED_WHOLE = 1_000_000  # characters; more would hold up a hook
_CHUNK = 1 << 20
_TRIES = 40  # places looked at for each cue in each chunk
# The firmest first: when there are too many, those at the end of this list are left out.
_CUES = (
    *("error:", "exception:", "fatal", "panic", "error[", "error ts", "caused by", "err!"),
    *("segmentation", "undefined reference", "denied", "refused", "not found", "no such"),
    *("error]", "error ", "exception", "cannot ", "failed"),
)
_NO_DIGITS = str.maketrans("", "", "0123456789abcdef")
_SAFE_SPACE = (
    r"(?i)(?<![:=\s])(?<!bearer)(?<!basic)(?<!token)(?<!word)(?<!secret)(?<!key) (?![:=\s])"
)

_NEARBY_LINES = 100  # lines on either side that may show a line to be part of a secret


def safe_excerpt(output: str, limit: int = 8192) -> str:
    """The part of raw output around its key lines, without secrets."""
    check_output(len(output))
    if len(output) > _REDACTED_WHOLE:
        output = sample(output)
    # Before the cut, which may part a value from its name; and after, since cleaning joins text.
    return redact(excerpt(redact(output), limit)).strip("\n").rstrip()


def excerpt(text: str, limit: int = 8192) -> str:
    """At most `limit` characters of the text, without colour codes, around its key lines.

    Whole lines are kept where they fit, and `[...]` stands for those left out.
    """
    text = clean(sample(text))
    if len(text) <= limit:
        return text
    rows = list(short_lines(text, width=limit // 4))
    lines = read_lines("\n".join(rows))
    centres = [lines[key.at].number for key in find_evidence(lines).keys]
    kept: set[int] = set()
    room = limit - len(GAP)
    for number in _by_interest(len(rows), centres):
        if number in kept:
            continue
        apart = number - 1 not in kept and number + 1 not in kept
        room -= len(rows[number]) + 1 + apart * (len(GAP) + 1)
        if room < 0:
            break
        kept.add(number)
    return "\n".join(_with_gaps(rows, kept))


def sample(text: str) -> str:
    """A long text cut to its start, its end, and the surroundings of words such as "error:"."""
    if len(text) <= SMALL:
        return text
    text = redact_private_keys(text)
    spans = [(0, HEAD), (len(text) - TAIL, len(text))]
    spans += [(max(at - CONTEXT, 0), at + CONTEXT) for at in _cue_positions(text)]
    return f"\n{GAP}\n".join(_whole_words(text, *span) for span in merged_spans(spans))


def short_lines(text: str, width: int) -> Iterator[str]:
    """The text's lines, with those longer than `width` broken at spaces."""
    for line in redact_private_keys(text).split("\n"):
        if len(line) <= width:
            yield line
            continue
        for part in unescape(line).split("\n"):
            yield from _wrapped(part, width)


def _by_interest(count: int, centres: list[int]) -> Iterator[int]:
    """Line numbers: the key lines, then ever wider around them and back from the end."""
    for distance in range(count):
        around = centres if distance < 8 else centres[:1]
        numbers = [centre + side * distance for centre in around for side in (1, -1)]
        if distance < 8 or not centres:
            numbers.append(count - 1 - distance)
        yield from (number for number in numbers if 0 <= number < count)


def _with_gaps(rows: list[str], kept: set[int]) -> Iterator[str]:
    for number, row in enumerate(rows):
        if number in kept:
            yield row
        elif not number or number - 1 in kept:
            yield GAP


def _wrapped(line: str, width: int) -> Iterator[str]:
    cuts = [space.start() for space in re.finditer(_SAFE_SPACE, line)]
    start = end = 0
    for cut in (*cuts, len(line)):
        # Break before a label such as "TypeError:", so that a message starts its own line.
        labelled = line[end:cut].lstrip().partition(" ")[0].lower().endswith(_CUES[:2])
        if end > start and (cut - start > width or (labelled and len(line) > width)):
            yield line[start:end]
            start = end + 1
        if cut - start > width:  # one word that no line can hold
            yield GAP
            start = cut + 1
        end = cut
    yield line[start:]


def _cue_positions(text: str) -> list[int]:
    """Where cues occur, once for each wording, so that a repeated log line hides nothing."""
    found: dict[str, tuple[int, int]] = {}
    for offset in range(0, len(text), _CHUNK):
        # One byte for each character keeps positions, which lower() alone would not.
        chunk = text[offset : offset + _CHUNK + 40].encode("ascii", "replace").lower().decode()
        for rank, cue in enumerate(_CUES):
            for at in _occurrences(chunk, cue):
                rest = chunk[at + len(cue) : at + 60].partition("\n")[0]
                found[cue + rest.translate(_NO_DIGITS)[:12]] = (rank, offset + at)
    firmest_and_latest = sorted(found.values(), key=lambda cue: (cue[0], -cue[1]))
    return [at for _, at in firmest_and_latest[:MAX_WINDOWS]]


def _occurrences(chunk: str, cue: str) -> Iterator[int]:
    """The first few and the last few."""
    first, last = -1, len(chunk)
    for _ in range(_TRIES // 2):
        first = chunk.find(cue, first + 1, last)
        if first < 0:
            return
        last = chunk.rfind(cue, first, last)
        yield from (first, last)


def _whole_words(text: str, start: int, end: int) -> str:
    """The span, shrunk to whole lines, or to whole words where the lines are too long."""
    piece = text[start:end]
    edge = CONTEXT * 3 // 4
    if end < len(text):
        cut = piece.rfind("\n")
        if cut < len(piece) - edge:
            cut = max(cut, 0, *(space.start() for space in re.finditer(_SAFE_SPACE, piece)))
        piece = piece[:cut]
    if start > 0:
        cut = (piece + "\n").find("\n")
        space = re.compile(_SAFE_SPACE).search(piece, 8, cut) if cut > edge else None
        piece = piece[space.end() if space else cut + 1 :]
    return piece


# Lines that the person who captures an error points at


def pointed_lines(output: str, pointers: Iterable[str | int]) -> str:
    """The lines of the output that the pointers name, without secrets.

    A pointer is a line's number (`12`), a range (`12-14`), or a text, which names the last line
    that holds it. Raises UsageError for one that names no line.
    """
    rows = [clean(row).strip("\n") for row in output.split("\n")]  # numbered as an editor does
    chosen = sorted({at for pointer in pointers for at in _indexes(rows, str(pointer).strip())})
    near = {i for at in chosen for i in range(max(at - _NEARBY_LINES, 0), at + _NEARBY_LINES)}
    safe = redact("\n".join(rows[at] for at in sorted(near) if at < len(rows)))
    lines = (redact(rows[at]) for at in chosen)
    return "\n".join(line if line in safe else "[REDACTED]" for line in lines)


def _indexes(rows: list[str], pointer: str) -> range:
    if numbers := re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", pointer):
        found = range(int(numbers[1]) - 1, int(numbers[2] or numbers[1]))
    else:
        last = max((at for at, row in enumerate(rows) if pointer and pointer in row), default=-1)
        found = range(last, last + 1)
    if found.start < 0 or found.stop > len(rows) or not any(rows[at].strip() for at in found):
        raise UsageError(
            f"The error has no line {redact(pointer)!r}.",
            "Give a line's number, a range such as 12-14, or some of its text.",
        )
    return found
