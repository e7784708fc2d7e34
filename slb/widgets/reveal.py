"""Holding an answer back: until the reader has made a prediction, or has unfolded a solution.

Neither needs a kernel. ``.cell`` is a cell of the published page, and ``.jp-Cell`` one of
JupyterLab. Other editors have neither, and an untrusted notebook loses its styles. There nothing
can be hidden, so a hint that the styles would have hidden says so.
"""

import zlib
from html import escape

from IPython.display import HTML, display

from slb.widgets.explorables import SHARE_KEYS, read_source

# Only beside its own style: those of every notebook that is open in JupyterLab apply to all.
_HIDE_HINT = ":is(.cell, .jp-Cell) style + * .slb-hint { display: none; }"
_SOLUTION = f"""<style>{_HIDE_HINT}
.jp-Cell:has(.jp-InputPlaceholder):has(.slb-solution)
  .jp-OutputArea-child:not(:has([data-mime-type="application/vnd.jupyter.stderr"]))
  {{ display: none; }}
</style><span class="slb-solution"><i class="slb-hint">A solution follows: try the exercise first.
Only JupyterLab can hide it, and only after you run this cell.</i></span>"""
_PREDICT_HINT = """<i class="slb-hint">The answer below cannot be hidden here, so predict before
you read on. If the buttons do nothing, run this cell.</i>"""


def ask(question: str, *choices: str, answer: str | None = None, blur_output: bool = False) -> None:
    """Ask for a prediction. Until it is made, what would give it away stays blurred.

    That is every other position of a slider in the same cell, and the text that follows, up to
    the next heading, visible code cell or ``<hr class="end-of-answer">``. A caption stays
    readable. The browser remembers the choice until the reader presses *Try again*.

    Parameters
    ----------
    question
        Plain text, which each choice completes.
    *choices
        Two or more. The reader may also choose "no idea".
    answer
        The right choice. If it is given, the reader is told whether they were right.
    blur_output
        Whether to blur the output of that next code cell too.

    Examples
    --------
    >>> ask("The error will", "fall", "stay level", "rise", answer="fall")
    <IPython.core.display.HTML object>
    """
    if len(choices) < 2 or not all(isinstance(text, str) for text in (question, *choices)):
        raise ValueError('ask takes a question and two or more choices, as in ask("…", "a", "b")')
    if answer is not None and answer not in choices:
        raise ValueError(f"answer must be one of {', '.join(map(repr, choices))}, not {answer!r}")
    key = zlib.crc32(repr((question, choices)).encode())
    style, script = read_source("predict.css"), read_source("predict.js")
    buttons = "".join(_button(choice, answer) for choice in (*choices, None))
    display(
        HTML(
            f"<style>{style}{_HIDE_HINT}{_blur(key, blur_output)}</style>"
            f'<div class="slb-predict mathjax_ignore" role="group" data-key="{key}" '
            f'aria-label="{escape(question)}" {SHARE_KEYS}>'
            f"<b>Predict, to see the answer. {escape(question)}</b>"
            f"<div>{buttons}</div>{_PREDICT_HINT}<slb-verdict></slb-verdict></div>"
            f"<script>{script}</script>"
        )
    )


def _button(choice: str | None, answer: str | None) -> str:
    """Return the button for a choice, or for "no idea", with what a press will tell the reader."""
    if answer is None:
        mark, verdict = "", "The answer is in the text below."
    elif choice is None:
        mark, verdict = "", f"The answer is “{answer}”."
    elif choice == answer:
        mark, verdict = "right", f"Your choice was right: the answer is “{answer}”."
    else:
        mark, verdict = "wrong", f"Your choice was wrong: the answer is “{answer}”."
    return (
        f'<button type="button" aria-pressed="false" data-mark="{mark}" '
        f'data-verdict="{escape(verdict)}">'
        f"{escape('no idea' if choice is None else choice)}</button>"
    )


def _blur(key: int, blur_output: bool) -> str:
    """Return the style that blurs one question's answer. The key keeps two questions apart."""
    # The published page sets `data-visited` when a link or a search leads into the answer.
    waiting = f':is(.cell, .jp-Cell):has([data-key="{key}"]:not([data-chosen], [data-visited]))'
    end = ":is(h1, h2, h3, h4, h5, h6, .end-of-answer)"
    page_end = ":is(.cell, section, .end-of-answer)"  # on the page, a heading opens a section
    unseen = ".jp-mod-noOutputs:has(.jp-InputPlaceholder)"  # folded and silent, as claims are
    lab_end = f":is(.jp-CodeCell:not({unseen}), .jp-MarkdownCell:has({end}))"
    within = f"{waiting} ~ :not({waiting} ~ :is({page_end}, {lab_end}) ~ *)"
    output = f"{within} :is(.cell_output, .jp-OutputArea)," if blur_output else ""
    return f"""@media screen {{
      {output}
      {waiting} .slb-explore img:not([data-opening]),
      .cell{within}:not(.slb-caption, {page_end}),
      {within}.jp-MarkdownCell
        .jp-RenderedMarkdown > :not(blockquote:first-child, {end}, {end} ~ *)
      {{ filter: blur(7px) !important; user-select: none; }}

      {waiting}, {waiting} + .slb-caption, {within}.jp-MarkdownCell
      {{ --slb-reason: "The answer is blurred until you make the prediction above."; }}
    }}"""


def solution() -> None:
    """Open a solution's cell with this, and JupyterLab hides its output while its code is folded.

    An error or a warning is still shown.

    Examples
    --------
    >>> solution()
    <IPython.core.display.HTML object>
    """
    display(HTML(_SOLUTION))
