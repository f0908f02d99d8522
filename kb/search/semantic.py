"""Finding and loading the model for the optional `semantic` extra: all-MiniLM-L6-v2, on ONNX.

This module can be imported without the extra, and says what is missing. `embedding` needs it.
"""

from __future__ import annotations

import os
import zlib
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

from kb.core.errors import KbError
from kb.core.text import one_line

if TYPE_CHECKING:
    from kb.search.embedding import Embedder

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_MODEL_FILES = ("onnx/model.onnx", "model.onnx")
_TOKENIZER_FILE = "tokenizer.json"
_FOLDER_HINT = f"a folder with {_TOKENIZER_FILE} and {_MODEL_FILES[0]} from {REPOSITORY}"


@cache  # loading takes most of a second, which a server should pay only once
def load_embedder(model_folder: str | None, cache_dir: str) -> Embedder:
    """The model in `model_folder`, or else the one from Hugging Face, downloaded on first use."""
    needed = ["numpy", "onnxruntime", "tokenizers"]
    _require(needed if model_folder else [*needed, "huggingface_hub"])
    model, tokenizer = _in_folder(model_folder) if model_folder else _from_hub()
    try:
        from kb.search.embedding import Embedder  # the optional extra

        return Embedder(model, tokenizer, os.path.join(cache_dir, _cache_name(model)))
    except Exception as error:  # both libraries raise plain exceptions of their own
        raise KbError(
            f"The semantic model {model} cannot be loaded: {one_line(str(error), 200)}",
            f"Set KB_SEMANTIC_MODEL to {_FOLDER_HINT}.",
        ) from error


def _require(modules: Sequence[str]) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise KbError(
            f"Semantic search needs the semantic extra ({', '.join(missing)} not installed).",
            "Install it with `pip install '.[semantic]'` in kb's folder, or set KB_SEMANTIC=0.",
        )


def _in_folder(folder: str) -> tuple[str, str]:
    tokenizer = os.path.join(folder, _TOKENIZER_FILE)
    for name in _MODEL_FILES:
        if os.path.isfile(model := os.path.join(folder, name)) and os.path.isfile(tokenizer):
            return model, tokenizer
    raise KbError(f"There is no semantic model in {folder}.", f"Name {_FOLDER_HINT}.")


def _from_hub() -> tuple[str, str]:
    try:
        return _hub_file(_MODEL_FILES[0]), _hub_file(_TOKENIZER_FILE)
    except Exception as error:  # the network, a proxy, the disk: each has its own exceptions
        raise KbError(
            f"The semantic model {REPOSITORY} cannot be downloaded: {one_line(str(error), 200)}",
            f"Try again online, or set KB_SEMANTIC_MODEL to {_FOLDER_HINT}.",
        ) from error


def _hub_file(name: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache  # the optional extra

    cached = try_to_load_from_cache(REPOSITORY, name)  # no request once it is there
    return cached if isinstance(cached, str) else str(hf_hub_download(REPOSITORY, name))


def _cache_name(model: str) -> str:
    """The name of this model's file of vectors. Its size and last weights tell it from others."""
    size = os.path.getsize(model)
    with open(model, "rb") as file:
        file.seek(max(0, size - 1_000_000))
        return f"vectors-{size}-{zlib.crc32(file.read()):08x}.sqlite"
