"""The check of a chapter's "Your turn", in which the reader writes one function."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from slb.course.marking import as_array, check_close

Function = Callable[..., Any]


def your_turn(
    solution: Function, example: Sequence[Any], mistakes: Mapping[str, Function]
) -> Callable[[Function], Function]:
    """Return a check, which tests a reader's function and returns the function to draw with.

    That is the reader's own, even if its numbers are wrong. It is the solution if the reader's
    still raises `NotImplementedError`, or returns something of the wrong shape.

    Parameters
    ----------
    solution
        A function that returns a number or an array.
    example
        The arguments on which the two are compared.
    mistakes
        For each hint, a function that makes the mistake which calls for it.

    Examples
    --------
    >>> check = your_turn(np.mean, [[1, 2, 6]], {"Divide by the count.": sum})
    >>> mean = check(sum)
    sum is not right yet. Divide by the count.
    """

    def result(function: Function) -> Any:
        return function(*deepcopy(example))

    def check(attempt: Function) -> Function:
        name, right, chosen = attempt.__name__, result(solution), solution
        wrong = {hint: result(mistake) for hint, mistake in mistakes.items()}
        try:
            found = result(attempt)
            if as_array(name, found).shape == np.shape(right):
                chosen = attempt
            check_close(name, found, right, wrong)
            print(f"{name} is right.")
        except NotImplementedError:
            print(f"{name} is not written yet.")
        except AssertionError as hint:
            print(hint)
        if chosen is not attempt:
            print("So the figure uses the solution.")
        return chosen

    return check
