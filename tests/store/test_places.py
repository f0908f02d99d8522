"""Which entry a store's file belongs to."""

import pytest

from kb.store.places import entry_id_of


@pytest.mark.parametrize(
    ("path", "id_"),
    [
        ("mistakes/fly-port.md", "fly-port"),
        ("events/fly-port/0a1b.json", "fly-port"),
        ("history/notes.md/2026-01-01_2026-01-02_0a1b.md", "notes.md"),
        ("mistakes/.gitkeep", ""),
        ("mistakes/old/fly-port.md", ""),
        ("events/README.md", ""),
        ("usage/2026-01-01-0a1b.json", ""),
        ("kb.yaml", ""),
    ],
)
def test_a_path_names_the_entry_that_it_belongs_to(path, id_):
    assert entry_id_of(path) == id_
