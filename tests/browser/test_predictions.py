"""Predictions: what is blurred, what the reader is told, and what the browser remembers."""

import re
from html import escape
from pathlib import Path

import pytest
from IPython.display import HTML
from matplotlib.figure import Figure
from playwright.sync_api import expect
from reader import write

from slb.widgets import ask, explorable, explore, solution

BOOK = Path(__file__).parents[2] / "book"
BUILT = BOOK.parent / "_build/html/book"
ASKING = sorted(
    path.stem for path in BOOK.glob("*.ipynb") if re.search(r'"ask\(', path.read_text("utf-8"))
)
BLURRED = """(parts) => parts.filter((part) => getComputedStyle(part).filter.includes("blur"))
  .map((part) => part.textContent)"""
EXPLAINED = """(parts) => parts.filter((part) =>
  getComputedStyle(part, "::after").content.includes("blurred")).map((part) => part.className)"""
# Presses each button in turn, and notes what the reader is told.
TRY_ALL = """(question) => {
  const cell = question.closest(".cell");
  const after = cell.nextElementSibling;
  const answer = after.matches(".slb-caption") ? after.nextElementSibling : after;
  const parts = [answer, ...cell.querySelectorAll("img:not([data-opening])")];
  const blurred = (part) => getComputedStyle(part).filter.includes("blur");
  return [...question.querySelectorAll("[aria-pressed]")].map((button) => {
    const before = parts.every(blurred);
    button.click();
    const told = question.querySelector("[role=status]").textContent;
    const revealed = before && !parts.some(blurred);
    question.querySelector("slb-verdict button").click();
    return [button.textContent, told, revealed];
  });
}"""


@pytest.fixture(scope="module")
def tab(browser):
    with browser.new_context() as context:
        yield context.new_page()


@pytest.fixture
def cell(monkeypatch):
    """Make a cell of the published page that holds a prediction."""

    def cell(*texts, **answer):
        shown = []
        monkeypatch.setattr("slb.widgets.reveal.display", shown.append)
        ask(*texts, **answer)
        return f'<div class="cell">{shown[0].data}</div>'

    return cell


@pytest.mark.parametrize("name", ASKING)
def test_every_prediction_in_the_book_is_marked_right_or_wrong(tab, name):
    # The article alone loads quickly. A blank page also refuses storage, which must do no harm.
    article = re.search(r"(?s)<article.*</article>", (BUILT / f"{name}.html").read_text("utf-8"))
    tab.set_content(article[0])
    questions = tab.locator(".slb-predict").all()
    assert len(questions) == (BOOK / f"{name}.ipynb").read_text("utf-8").count('"ask(')
    for question in questions:
        choices, told, revealed = zip(*question.evaluate(TRY_ALL), strict=True)
        assert all(revealed)
        (answer,) = (choice for choice in choices if told[-1] == f"The answer is “{choice}”.")
        assert list(told[:-1]) == [
            f"Your choice was {'right' if choice == answer else 'wrong'}: the answer is “{answer}”."
            for choice in choices[:-1]
        ]


def test_the_blur_reaches_the_next_cell_or_heading_and_spares_captions(tab, cell, tmp_path):
    body = f"""<section><p>before</p>{cell("One", "a", "b")}<p class="slb-caption">caption</p>
      <p>1a</p><div class="math">1b</div><ul><li>1c</li></ul><div class="cell">code</div>
      <p>between</p>{cell("Two", "a", "b")}<p>2a</p><p>2b</p>
      <section><h3>heading</h3><p>after</p></section></section>"""
    tab.goto(write(tmp_path, HTML(body)))
    parts = tab.locator("body *")
    assert parts.evaluate_all(BLURRED) == ["1a", "1b", "1c", "2a", "2b"]
    tab.get_by_role("button", name="no idea").first.click()
    assert parts.evaluate_all(BLURRED) == ["2a", "2b"]
    tab.emulate_media(media="print")
    assert parts.evaluate_all(BLURRED) == []
    expect(tab.locator("slb-verdict").first).to_be_hidden()
    tab.emulate_media(media="screen")


def test_an_answer_may_end_early_or_include_an_output_and_the_blur_says_why(tab, cell, tmp_path):
    code = '<div class="cell">code<div class="cell_output">{}</div></div>'.format
    body = f"""{cell("Short", "a", "b")}<p>answer</p><hr class="end-of-answer"><p>more</p>{code(1)}
      {cell("Long", "a", "b", blur_output=True)}<p class="slb-caption"></p>{code(2)}{code(3)}"""
    tab.goto(write(tmp_path, HTML(body)))
    parts = tab.locator("body *")
    assert parts.evaluate_all(BLURRED) == ["answer", "2"]
    assert parts.evaluate_all(EXPLAINED) == ["cell", "slb-caption"]
    expect(tab.locator("hr")).to_be_hidden()
    for button in tab.get_by_role("button", name="no idea").all():
        button.click()
    assert parts.evaluate_all(BLURRED) == parts.evaluate_all(EXPLAINED) == []


def test_a_choice_is_final_and_remembered_until_the_reader_tries_again(tab, cell, tmp_path):
    tab.goto(write(tmp_path, HTML(cell("It will", "rise", "fall", answer="fall") + "<p>why</p>")))
    status, parts = tab.get_by_role("status"), tab.locator("p")
    expect(tab.locator(".slb-hint")).to_be_hidden()
    tab.get_by_role("button", name="rise").press("Enter")
    tab.get_by_role("button", name="fall").click()  # too late
    for leave_and_return in (tab.reload, lambda: (tab.goto("about:blank"), tab.go_back())):
        leave_and_return()
        expect(status).to_have_text("Your choice was wrong: the answer is “fall”.")
        expect(tab.get_by_role("button", pressed=True)).to_have_text("rise")
        assert parts.evaluate_all(BLURRED) == []
    tab.get_by_role("button", name="Try again").click()
    expect(tab.get_by_role("button", name="rise")).to_be_focused()
    tab.reload()
    expect(status).to_have_text("")
    assert parts.evaluate_all(BLURRED) == ["why"]


def test_with_no_answer_a_choice_is_not_confirmed(tab, cell, tmp_path):
    tab.goto(write(tmp_path, HTML(cell("It may", "rise", "fall"))))
    choice = tab.get_by_role("button", name="rise")
    choice.click()
    expect(tab.get_by_role("status")).to_have_text("The answer is in the text below.")
    expect(choice).to_have_css("background-color", "rgba(0, 0, 0, 0)")


@pytest.mark.parametrize("shared", [True, False])
def test_outputs_in_frames_work_and_say_that_they_hide_nothing(tab, monkeypatch, tmp_path, shared):
    """Colab gives each cell a frame. Here that has no storage, and may hold only one output."""
    shown = []
    monkeypatch.setattr("slb.widgets.reveal.display", shown.append)
    ask("Elsewhere", "a", "b", answer="a")
    shown.append(explore(lambda n: Figure((3, 1)).subplots().figure, alt="Axes", n=[1, 2]))
    solution()
    outputs = [output.data for output in (*shown, explorable("bins"))]
    frames = "".join(
        f'<p><iframe sandbox="allow-scripts" width="700" srcdoc="{escape(html)}"></iframe>'
        for html in (["".join(outputs)] if shared else outputs)
    )
    tab.goto(write(tmp_path, HTML(frames)))
    question, slider, answer, picture = tab.main_frame.child_frames * (4 if shared else 1)
    slider.get_by_role("slider", name="n", exact=True).press("End")
    expect(slider.get_by_alt_text("n: 2")).to_be_visible()
    expect(slider.get_by_text("To make the slider work")).to_be_hidden()
    parts = slider.locator("body *")
    assert parts.evaluate_all(BLURRED) == parts.evaluate_all(EXPLAINED) == []
    expect(question.get_by_text("cannot be hidden here")).to_be_visible()
    question.get_by_role("button", name="a", exact=True).press("Enter")
    expect(question.get_by_text("Your choice was right")).to_be_visible()
    expect(question.get_by_text("with the book's settings")).to_be_visible()
    expect(answer.get_by_text("A solution follows")).to_be_visible()
    picture.get_by_role("button", name="Add a split").press("Enter")
    expect(picture.get_by_role("slider", name="Split")).to_have_count(3)
