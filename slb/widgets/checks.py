"""Assertions that hold a chapter's text to its code, without stopping a reader who experiments."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from IPython.display import HTML, display

STRICT = "SLB_STRICT_CLAIMS"


@contextmanager
def claims(*, optional: bool = False) -> Iterator[None]:
    """Hold the assertions behind the numbers that a chapter quotes.

    The tests and the book's build set the environment variable ``SLB_STRICT_CLAIMS`` to 1, and
    then a failed assertion raises. A reader who has changed a parameter gets a short note,
    and JupyterLab stops marking the notebook's predictions as right or wrong.
    Claims about a cell that a reader may skip are `optional`: they fail in silence.

    Examples
    --------
    >>> slope = -0.51
    >>> with claims():
    ...     assert abs(slope + 1 / 2) < 0.1
    """
    # A reader who renames a policy or adds a state also breaks a claim's keys and shapes.
    forgiven = Exception if optional else (AssertionError, LookupError, ValueError)
    try:
        yield
    except forgiven:
        if os.environ.get(STRICT) == "1":
            raise
        if not optional:
            print("Note: with these settings, the numbers quoted in the text no longer apply.")
            display(HTML('<span class="slb-changed"></span>'))  # predict.css looks for this
