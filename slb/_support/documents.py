"""Versioned JSON files, for results and for models."""

import json
import os
import shutil
import uuid
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from slb import _checks

VERSION = version("switching-latent-bandits")

Document = dict[str, Any]
Loaded = TypeVar("Loaded")


def save(path: str | os.PathLike[str], kind: str, format_version: int, content: Document) -> None:
    """Write a file of the format "slb-`kind`". An earlier one is replaced whole, or not at all."""
    document = {"format": f"slb-{kind}", "format_version": format_version} | content
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot save {path}: there is no folder {target.parent}")
    if target.is_dir() or (target.exists() and not _has_format(target, kind)):
        raise FileExistsError(f"{path} exists, and is not a {kind} file: choose another name")
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("x", encoding="utf-8") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(json.dumps(document, allow_nan=False, default=np.ndarray.tolist))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _has_format(path: Path, kind: str) -> bool:
    """Whether a file is empty, or opens as one of this format does."""
    with path.open("rb") as file:
        opening = file.read(200)
    return not opening or f'"slb-{kind}"'.encode() in opening


def load(
    path: str | os.PathLike[str], kind: str, newest: int, build: Callable[[Document], Loaded]
) -> Loaded:
    """Read what `save` wrote, in any format version up to `newest`, and `build` an object."""
    try:
        document = json.loads(Path(path).expanduser().read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is cut short, or is not a {kind} file: {error}") from None
    if not isinstance(document, dict) or document.get("format") != f"slb-{kind}":
        raise ValueError(f"{path} is not a {kind} file: its format is not 'slb-{kind}'")
    found = document.get("format_version")
    if isinstance(found, int) and found > newest:
        raise ValueError(
            f"{path} has format version {found}, which is newer than this release can read "
            f"({newest}): upgrade slb"
        )
    try:
        _checks.whole_number("format_version", document["format_version"])
        return build(document)
    except KeyError as error:
        raise ValueError(f"{path} is damaged: it lacks {error}") from None
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None
