"""In a student's kernel, deduct marks for each harder case that fails."""

from collections.abc import Callable
from typing import Any

LOST = "Marks lost on "  # starts each line that is printed


class Cases:
    """Stands behind `slb.course.marking.harder_case` while one cell runs."""

    def __init__(self) -> None:
        self.lost = 0.0
        self.errors: list[BaseException] = []

    def __call__(self, name: str, check: Callable[[], Any], marks: float) -> None:
        if not marks:
            return  # a visible case, which only warns the student
        try:
            # A cell is interrupted only once, so no second endless loop may start.
            if any(isinstance(error, KeyboardInterrupt) for error in self.errors):
                raise TimeoutError("The cell ran out of time.")
            check()
        except (Exception, KeyboardInterrupt) as error:
            self.lost += marks
            self.errors.append(error)
            cause = " ".join(str(error).split())
            if not isinstance(error, AssertionError):
                cause = f"{type(error).__name__} {cause}"
            print(f"\n{LOST}{name}: {cause}")

    def deduct(self, marks: float) -> float:
        """What is left of a cell's marks. If nothing is left, the cell fails."""
        if self.lost >= marks:
            raise self.errors[0]
        return marks - self.lost
