"""Each chapter's "Your turn", left blank, solved, and with a usual mistake."""

import ast
import re

import matplotlib.pyplot as plt
import pytest
from test_notebooks import cells, is_figure, names
from test_prose import each_chapter

pytestmark = pytest.mark.slow

# A change to the solution's text, and some words of the hint that it must get.
MISTAKES = {
    "primer": ("np.log(t) / (2 * pulls)", "2 * np.log(t) / pulls", "denominator"),
    "01": (".cumsum()", "", "cumsum"),
    "02": ("stationary[:, None]", "stationary", "columns"),
    "03": ("axis=1", "axis=0", "each row"),
    "04": ("**2", "", "divide twice"),
    "05": ("O.mean", "O.sum", "not its sum"),
    "06": (".sum(", ".mean(", "Do not average"),
    "07": ("predict(rows[-1])", "rows[-1]", "Predict between"),
    "08": ("(1 - share) * P", "P", "sum to 1"),
    "09": ("d * totals + reward * pulled, d * pulls + pulled",
           "d * (totals + reward * pulled), d * (pulls + pulled)", "Fade first"),
    "10": ("rest - rest.mean(axis=0)", "rest", "columns' means too"),
    "11": (" / predicted", "", "Divide by the prediction"),
    "12": ("np.sqrt(t)", "t", "square root"),
    "13": ("belief @ means[:, arm] + ", "", "first step"),
    "14": (" + (S - 1)", "", "first state"),
    "15": ("n / (n + ratio) * ", "", "Shrink"),
    "16": ("(extra - gain * sizes)", "extra", "Subtract each"),
    "17": ("(reward - predicted)", "reward", "to the error"),
    "18": (" - explored", "", "already made"),
    "19": ("p[predicted.argmax()] += 1 - p.sum()", "p /= p.sum()", "rescale"),
}  # fmt: skip


def needed(sources, later):
    """Return those of some cells on which the later cells depend."""
    wanted, kept = set(), []
    for source, is_later in reversed([(s, False) for s in sources] + [(s, True) for s in later]):
        read, bound = names(ast.parse(source))
        if is_later or bound & wanted or re.search(r"^import ", source, re.M):
            wanted = (wanted - bound) | read
            kept += [] if is_later else [source]
    return kept[::-1]


@each_chapter
def test_the_check_answers_and_the_figure_is_drawn_by_the_readers_code(path, capsys):
    code = cells(path, "code")
    (first,) = (k for k, cell in enumerate(code) if "your-turn" in cell.metadata.get("tags", []))
    last = next(k for k in range(first, len(code)) if is_figure(code[k]))
    blank, *rest = (cell.source for cell in code[first : last + 1])
    (name,) = re.findall(r"^def (\w+)", blank)
    solved = ast.get_source_segment(rest[0], ast.parse(rest[0]).body[1]).replace("solved", name)
    old, new, hint = MISTAKES[path.stem.partition("_")[0]]
    assert old in solved

    space = {}
    for source in needed([cell.source for cell in code[:first]], [blank, *rest]):
        exec(source, space)

    def attempt(source):
        plt.close("all")
        capsys.readouterr()
        for each in source, *rest:
            exec(each, space)
        plt.gcf().canvas.draw()
        return capsys.readouterr().out, bytes(plt.gcf().canvas.buffer_rgba())

    with plt.rc_context({"figure.dpi": 40}):
        outcomes = [attempt(each) for each in (blank, solved, solved.replace(old, new))]
    plt.close("all")
    said, pictures = zip(*outcomes, strict=True)
    assert f"{name} is not written yet" in said[0] and f"{name} is right" in said[1]
    assert hint in said[2] and "uses the solution" not in said[1] + said[2]
    assert pictures[0] == pictures[1] != pictures[2]
