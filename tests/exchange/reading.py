"""Read a sample or a text, and look at the entries that would come of it."""

from pathlib import Path

from kb.core.environment import Environment
from kb.exchange.reader import read_lessons
from kb.model.fields import entry_from_record

SAMPLES = Path(__file__).parent / "samples"


def entries_in(path, **options):
    return [
        entry_from_record(lesson.record)
        for lesson in read_lessons(path, Environment(), **options).lessons
    ]


def sample(name, title, **options):
    (entry,) = [e for e in entries_in(SAMPLES / name, **options) if title in e.title]
    return entry


def saved(name, content):
    """Write a file under the test's working folder."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
