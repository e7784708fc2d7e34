"""The files in which Numba's cache keeps compiled kernels, so that later processes need not wait.

Numba decides where they go, and what they hold. Its own files would not do, for two reasons. They
miss an edit to a function that a kernel calls in another file. And they have no checksum, so Python
crashes on damaged machine code. Here a file is named by a hash of all of slb's source, and gzip
checks it. A damaged file or a full disk then costs only a compilation.
"""

import contextlib
import functools
import gzip
import hashlib
import pickle
import sys
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.serialize import dumps

from slb._support.progress import show_bar

NOTICE = "Compiling, which takes a few seconds and is needed only once"


@functools.cache
def _source_hash() -> str:
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


class KernelFiles:
    """The files of one kernel: one for each `key`, which opens with the types of its arguments."""

    def __init__(self, folder: str, name: str) -> None:
        self.folder, self.name = folder, name
        self.versions = _source_hash(), sys.version, np.__version__, numba.__version__

    def load(self, key: tuple) -> Any:
        """Return what was saved, or else None, after which Numba compiles."""
        with contextlib.suppress(Exception):
            return pickle.loads(gzip.decompress(self._path(key).read_bytes()))
        self.notice = show_bar(bar_format=NOTICE)
        return None

    def save(self, key: tuple, compiled: Any) -> None:
        """Keep a kernel that has just been compiled."""
        self.notice.close()
        with contextlib.suppress(Exception):
            self._path(key).write_bytes(gzip.compress(dumps(compiled), compresslevel=1))

    def _path(self, key: tuple) -> Path:
        for argument in key[0]:
            module = getattr(argument, "instance_class", KernelFiles).__module__
            if not module.startswith("slb."):
                raise LookupError("a user's own rule is not kept: the hash lacks its source")
        digest = hashlib.sha256(repr((self.versions, key)).encode()).hexdigest()
        return Path(self.folder, f"{self.name}-{digest[:24]}.nbc")
