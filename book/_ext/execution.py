"""Execute the notebooks strictly, on every core, and again if slb changes.

If the environment variable ``SLB_PAGE`` names a page, only that one is executed.
"""

import gc
import hashlib
import os
from pathlib import Path
from typing import Any

import joblib
import nbformat
from jupyter_cache import get_cache
from jupyter_cache.base import CacheBundleIn
from jupyter_cache.executors.utils import single_nb_execution
from nbformat import NotebookNode
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.environment import BuildEnvironment
from sphinx.errors import ConfigError, SphinxError
from sphinx.util import logging

import slb

# This import also builds Matplotlib's font cache, which takes long enough that
# the first notebook would report it on stderr.
from slb.widgets.checks import STRICT

from .workers import count_workers, expected_seconds

logger = logging.getLogger(__name__)


def key_cache_on_package(app: Sphinx, config: Config) -> None:
    """The cache looks only at cells, so it would keep an older slb's results."""
    drawing = [Path(__file__).with_name(name) for name in ("kernel.py", "phone.py")]
    paths = [*sorted(Path(slb.__file__).parent.rglob("*")), *drawing]
    files = [p for p in paths if p.is_file() and "__pycache__" not in p.parts]
    # One page is written apart from the whole book, but shares its cache.
    build = Path(app.srcdir, "_build") if only_page() else Path(app.outdir).parent
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files))
    cache = build / ".jupyter_cache" / digest.hexdigest()[:12]
    config.nb_execution_cache_path = str(cache)


def only_page() -> str:
    return Path(os.environ.get("SLB_PAGE", "")).stem


def exclude_other_pages(app: Sphinx, config: Config) -> None:
    if not (page := only_page()):
        return
    book = Path(app.srcdir, "book")
    names = sorted(
        path.stem for path in [*book.glob("*.ipynb"), *book.glob("*.md")]
    )
    if page not in names:
        raise ConfigError(
            f"there is no page {page}; choose from {', '.join(names)}"
        )
    others = [f"book/{name}.ipynb" for name in names if name != page]
    config.nb_execution_excludepatterns = [
        *config.nb_execution_excludepatterns,
        *others,
    ]


def reread_the_page(app: Sphinx, *_: Any) -> list[str]:
    """Or a second build would pass, without the first one's warnings."""
    return [f"book/{only_page()}"] if only_page() else []


def fill_cache(app: Sphinx, env: BuildEnvironment, pages: list[str]) -> None:
    """Execute notebooks side by side, so that MyST-NB finds them all cached."""
    settings = env.mystnb_config
    if settings.execution_mode != "cache":
        return
    cache = get_cache(settings.execution_cache_path)
    paths = [Path(env.doc2path(page)) for page in pages]
    waiting = {}
    for path in sorted(paths, key=expected_seconds, reverse=True):
        if path.suffix != ".ipynb" or any(
            map(path.match, settings.execution_excludepatterns)
        ):
            continue
        notebook = nbformat.read(path, as_version=4)
        if settings.metadata_key in notebook.metadata:  # it has settings of its own
            continue
        try:
            cache.match_cache_notebook(notebook)
        except KeyError:
            waiting[path] = notebook
    if not waiting:
        return

    timeout, allow_errors = (
        settings.execution_timeout,
        settings.execution_allow_errors,
    )
    raise_on_error = settings.execution_raise_on_error

    # Nested, so that a worker is sent this function and need not import slb.
    def execute(path: Path, notebook: NotebookNode) -> tuple[Path, Any]:
        if count > 1:  # threads in a kernel would only fight the other kernels
            os.environ["LOKY_MAX_CPU_COUNT"] = str(share)
        try:
            result = single_nb_execution(
                notebook, str(path.parent), timeout, allow_errors
            )
        except Exception as error:  # such as a kernel that died
            raise SphinxError(f"{path} could not be executed: {error!r}") from None
        if result.err and raise_on_error:
            raise SphinxError(f"{path} failed:\n{result.err}")
        return path, result

    # joblib shares out the BLAS threads, and stops every worker if one fails.
    count = min(count_workers(), len(waiting))
    share = max(joblib.cpu_count() // count, 1)
    logger.info(f"executing {len(waiting)} notebooks, {count} at a time")
    workers = joblib.Parallel(count, batch_size=1, return_as="generator_unordered")
    for path, result in workers(
        joblib.delayed(execute)(*job) for job in waiting.items()
    ):
        if not result.err:
            logger.info(f"executed {path.name} in {result.time:.0f} s")
            data = {"execution_seconds": result.time}
            bundle = CacheBundleIn(result.nb, str(path), data=data)
            cache.cache_notebook_bundle(
                bundle, check_validity=False, overwrite=True
            )


def setup(app: Sphinx) -> None:
    gc.set_threshold(100_000)  # as in the kernels: see figures.py
    os.environ[STRICT] = "1"
    os.environ["TQDM_DISABLE"] = "1"  # or a progress bar ends up in the page
    app.connect("config-inited", key_cache_on_package)
    app.connect("config-inited", exclude_other_pages)
    app.connect("env-get-outdated", reread_the_page)
    app.connect("env-before-read-docs", fill_cache)
