"""Where the files that kb copies or renders are: inside the wheel, or beside a checkout."""

import os

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def template_path(*parts: str) -> str:
    root = os.path.join(_PACKAGE, "templates")
    if not os.path.isdir(root):
        root = os.path.join(os.path.dirname(_PACKAGE), "templates")
    return os.path.join(root, *parts)


def read_template(*parts: str) -> str:
    with open(template_path(*parts), encoding="utf-8") as file:
        return file.read()
