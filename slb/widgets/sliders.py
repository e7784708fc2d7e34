"""Sliders over a figure, drawn in advance so that moving one needs no kernel."""

import itertools
import json
from collections.abc import Callable, Iterable
from html import escape
from numbers import Real
from typing import Any

import matplotlib.pyplot as plt
from IPython.display import HTML
from matplotlib.figure import Figure

from slb.widgets.explorables import SHARE_KEYS
from slb.widgets.frames import film

MAX_FRAMES = 100

# Frames are listed with the last slider moving fastest.
_SHOW_FRAME = """
let frame = 0;
for (const input of this.querySelectorAll('input')) {
  const texts = JSON.parse(input.dataset.texts);
  frame = frame * texts.length + input.valueAsNumber;
  input.ariaValueText = input.nextElementSibling.textContent = texts[input.value];
}
this.querySelectorAll('img').forEach((image, i) => { image.hidden = i !== frame; });
"""

_STYLE = """<style>
.slb-explore label { display: flex; flex-wrap: wrap; align-items: center; gap: 0 .8em; margin: 0; }
.slb-explore label > span:first-child { font-weight: 600; min-width: var(--label); }
@media (max-width: 30em) { .slb-explore label > span:first-child { flex-basis: 100%; } }
.slb-explore input { flex: 1 1 6em; min-width: 0; max-width: 24em; height: 2.4em; margin: 0;
  accent-color: #0072b2; cursor: pointer; }
.slb-explore input + span { min-width: var(--value); font-variant-numeric: tabular-nums; }
.slb-explore img[hidden], .slb-explore > style + .slb-hint { display: none !important; }
</style>"""
# An untrusted notebook loses the style that hides this, and the script that moves the slider.
_HINT = '<i class="slb-hint">To make the slider work, run this cell.<br></i>'


class Slider:
    """The positions of one slider of :func:`explore`.

    Parameters
    ----------
    values
        Two or more numbers or strings, from left to right.
    label
        Plain text. By default, the argument's name with spaces for underscores.
    start
        The value shown first. By default, the leftmost.

    Examples
    --------
    >>> Slider([100, 1_000, 10_000], label="T₀", start=1_000)
    Slider(100 | 1,000 | 10,000)
    """

    def __init__(self, values: Iterable[Any], *, label: str | None = None, start: Any = None):
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise TypeError(f"a slider takes a list of values, not {values!r}")
        self.values = list(itertools.islice(values, MAX_FRAMES + 1))
        if not 2 <= len(self.values) <= MAX_FRAMES:
            raise ValueError(f"a slider takes from 2 to {MAX_FRAMES} values")
        self.label = label
        self.texts = _texts(self.values)
        # Compared to 12 digits, so that 0.3 finds linspace's 0.30000000000000004.
        exact = [_text(value, 12) for value in self.values]
        opening = exact[0] if start is None else _text(start, 12)
        if opening not in exact:
            raise ValueError(f"start={start!r} is not one of the values of {self!r}")
        self.position = exact.index(opening)

    def __repr__(self) -> str:
        return f"Slider({' | '.join(self.texts)})"


def explore(draw: Callable[..., Figure], *, alt: str, **sliders: Slider | Iterable[Any]) -> HTML:
    """Show a figure with one or two sliders, which also work on a page that has no kernel.

    Every position is drawn at once, so the sliders answer instantly and a fault at any position
    raises here. There may be at most 100 positions in all. Each adds about 35 kB to a notebook.

    Parameters
    ----------
    draw
        Takes one keyword argument for each slider, and returns a new Matplotlib figure.
    alt
        What the figure shows, for readers who cannot see it.
    **sliders
        For each argument of ``draw``, a list of numbers or strings, or a :class:`Slider`.

    Examples
    --------
    >>> def draw(stickiness):
    ...     figure, ax = plt.subplots()
    ...     ax.plot([stickiness**step for step in range(50)])
    ...     return figure
    >>> shown = explore(draw, alt="How long a mood lasts", stickiness=[0.5, 0.9, 0.99])
    """
    if len(sliders) not in (1, 2):
        raise ValueError(f"explore takes one or two sliders, not {len(sliders)}")
    if not alt.strip():
        raise ValueError("alt is empty: say what the figure shows")
    named = {name: s if isinstance(s, Slider) else Slider(s) for name, s in sliders.items()}
    grid = list(itertools.product(*(slider.values for slider in named.values())))
    if len(grid) > MAX_FRAMES:
        raise ValueError(f"the sliders have {len(grid)} positions; the limit is {MAX_FRAMES}")
    figures = [_draw(draw, dict(zip(named, values, strict=True))) for values in grid]
    if len(set(figures)) < len(grid):
        raise ValueError("draw must make a new figure each time that it is called")
    return _as_html(named, figures, alt)


def _draw(draw: Callable[..., Figure], values: dict[str, Any]) -> Figure:
    """Call ``draw``, and close what it opened so that the notebook does not show that too."""
    already_open = set(plt.get_fignums())
    try:
        figure = draw(**values)
        if not isinstance(figure, Figure):
            raise TypeError(f"draw must return a Matplotlib Figure, not {type(figure).__name__}")
        return figure
    except Exception as error:
        error.add_note("at " + ", ".join(f"{name}={value}" for name, value in values.items()))
        raise
    finally:
        for number in set(plt.get_fignums()) - already_open:
            plt.close(number)


def _text(value: Any, digits: int) -> str:
    if not isinstance(value, Real) or isinstance(value, bool):
        return str(value)
    number = round(float(value), 14) + 0.0  # neither 5.6e-17 nor -0 stands in for 0
    if 0.99 < number < 1:  # a probability near 1 is known by its distance from 1
        number = 1 - float(f"{1 - number:.{digits}g}")
    elif not number.is_integer():
        number = float(f"{number:.{digits}g}")
    return f"{number:,.12g}"


def _texts(values: list[Any]) -> list[str]:
    """Write the values with as few digits as tell them apart, and three at least."""
    for digits in range(3, 13):
        texts = [_text(value, digits) for value in values]
        if len(set(texts)) == len(texts):
            return texts
    raise ValueError(f"a slider's values must differ, but they are {', '.join(texts)}")


def _as_html(named: dict[str, Slider], figures: list[Figure], alt: str) -> HTML:
    """Return plain HTML, which works while the kernel is busy and after it is gone."""
    sliders = list(named.values())
    labels = [slider.label or name.replace("_", " ") for name, slider in named.items()]
    controls = "".join(
        f'<label><span>{escape(label)}</span><input type="range" autocomplete="off" min="0" '
        f'max="{len(slider.texts) - 1}" value="{slider.position}" '
        f'aria-label="{escape(label)}" aria-valuetext="{escape(slider.texts[slider.position])}" '
        f'data-texts="{escape(json.dumps(slider.texts))}">'
        f"<span>{escape(slider.texts[slider.position])}</span></label>"
        for label, slider in zip(labels, sliders, strict=True)
    )
    grid = list(itertools.product(*(slider.texts for slider in sliders)))
    opening = tuple(slider.texts[slider.position] for slider in sliders)
    positions = [", ".join(map("{}: {}".format, labels, texts)) for texts in grid]
    frames = film(figures, [f"{alt} ({position})" for position in positions])
    images = ""
    for texts, position, frame in zip(grid, positions, frames, strict=True):
        # An untrusted notebook would lose a bare `hidden`. The book's build reads `data-position`.
        state = "data-opening" if texts == opening else 'hidden="hidden"'
        images += frame.replace("<img ", f'<img {state} data-position="{escape(position)}" ')
    # Fixed widths keep the track still under the reader's finger as the value changes.
    label_width = max(map(len, labels))
    value_width = max(len(text) for texts in grid for text in texts) + 1
    return HTML(
        f'<div class="slb-explore mathjax_ignore" oninput="{escape(_SHOW_FRAME)}" '
        f'style="--label: {label_width}ch; --value: {value_width}ch" {SHARE_KEYS}>'
        f"{_STYLE}{_HINT}{controls}{images}</div>"
    )
