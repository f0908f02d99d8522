"""Writing many files at once."""

import errno
import os

import pytest

from kb.core.files import write_files


@pytest.mark.parametrize("count", [3, 250])
def test_files_are_flushed_and_then_replaced_in_order(tmp_path, monkeypatch, count):
    flushed, replaced, fsync, replace = set(), [], os.fsync, os.replace

    def replace_if_flushed(source, target):
        assert os.stat(source).st_ino in flushed
        replaced.append(target)
        replace(source, target)

    monkeypatch.setattr(os, "fsync", lambda fd: (fsync(fd), flushed.add(os.fstat(fd).st_ino)))
    monkeypatch.setattr(os, "replace", replace_if_flushed)
    folder = tmp_path / "new"
    files = {str(folder / f"{n}.md"): f"text {n}" for n in reversed(range(count))}
    write_files(files)
    assert replaced == list(files)
    assert {str(path): path.read_text() for path in folder.iterdir()} == files
    assert folder.stat().st_ino in flushed


@pytest.mark.parametrize("count", [3, 50])
def test_a_full_disk_names_the_file_and_leaves_nothing_behind(tmp_path, monkeypatch, count):
    def fsync(descriptor):
        if os.fstat(descriptor).st_size == 2:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    folder = tmp_path / "new"
    with pytest.raises(OSError, match="No space") as raised:
        write_files({str(folder / f"{n}.md"): "x" * n for n in range(count)})
    assert raised.value.filename == str(folder / "2.md")
    assert not list(folder.iterdir())
