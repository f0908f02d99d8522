"""Reading and writing files so that a crash or a stranger's store does no harm."""

import os
import stat

from kb.errors import InvalidData

MAX_FILE_BYTES = 1024 * 1024
TEMPORARY_SUFFIX = ".kb-tmp"


def write_atomic(path: str | os.PathLike[str], text: str | bytes) -> None:
    """Replace a file in one step: a reader sees the old text or the new, never a part."""
    folder, name = os.path.split(os.path.abspath(path))
    os.makedirs(folder, exist_ok=True)
    temporary = os.path.join(folder, f".{name[:40]}.{os.urandom(4).hex()}{TEMPORARY_SUFFIX}")
    try:
        with open(temporary, "xb") as file:
            file.write(text.encode() if isinstance(text, str) else text)
        if os.path.isfile(path):
            os.chmod(temporary, stat.S_IMODE(os.stat(path).st_mode))
        os.replace(temporary, path)
    except BaseException as error:
        remove_if_present(temporary)
        if isinstance(error, OSError):
            error.filename = os.fspath(path)
        raise


def read_store_file(path: str, limit: int = MAX_FILE_BYTES) -> bytes:
    """The bytes of a plain file within the size limit."""
    status = os.lstat(path)
    if stat.S_ISLNK(status.st_mode):
        raise _link_refused("The file")
    if not stat.S_ISREG(status.st_mode):
        raise InvalidData("This is not a plain file.", "Move it out of the store.")
    check_size(status.st_size, limit)
    with open(path, "rb") as file:
        return file.read(limit)


def check_size(size: int, limit: int = MAX_FILE_BYTES) -> None:
    if size > limit:
        raise InvalidData(f"The file is over the limit of {limit >> 20} MB.", "Shorten it.")


def refuse_links(root: str, relative: str) -> None:
    """Refuse a path that a symbolic link could lead out of `root`."""
    path = root
    for part in relative.split("/"):
        path = os.path.join(path, part)
        if os.path.islink(path):
            raise _link_refused(path)


def list_folder(path: str) -> list[str]:
    """The visible names in a folder, sorted. A missing folder, or a link to one, has none."""
    try:
        names = [] if os.path.islink(path) else os.listdir(path)
    except (FileNotFoundError, NotADirectoryError):
        return []
    return sorted(name for name in names if not name.startswith("."))


def remove_if_present(path: str) -> None:
    if os.path.lexists(path):
        try:
            os.unlink(path)
        except FileNotFoundError:  # another process was quicker
            return


def _link_refused(what: str) -> InvalidData:
    return InvalidData(
        f"{what} is a symbolic link, which a store may not hold.", "Replace it with a real one."
    )
