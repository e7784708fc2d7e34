"""Chapters in a real JupyterLab, with a kernel behind them."""

import json
import os
import re
import secrets
import subprocess
import sys
import time
from unittest import mock

import nbformat
import pytest
from matplotlib.figure import Figure
from nbformat import v4
from playwright.sync_api import expect

from slb.widgets import ask, explorable, explore, solution

PANEL = "jupyterapp.shell.currentWidget"
LINKS = {  # one of each kind that the chapters have
    "08_exploration.ipynb#Explore,-then-commit": "Explore, then commit",
    "12_anytime.ipynb#Why-the-random-pulls?": "Why the random pulls?",
    "09_baselines.ipynb#The-paper's-race": "The paper's race",
    "bibliography.md#Zhou-2021": "Zhou 2021",
    "api.md": "API reference",
}
LONG_JOB = """import time
from slb._support.progress import Progress
with Progress(30, "steps") as report:
    for _ in range(30):
        report(1)
        time.sleep(0.1)
"""
CLEAR = "rgba(0, 0, 0, 0)"
FOLDED = {"jupyter": {"source_hidden": True}}
CELLS = [
    v4.new_markdown_cell("# A section"),
    v4.new_code_cell(
        """from matplotlib.figure import Figure
import slb
from slb.widgets import ask, claims, explorable, explore, play, solution
ask("It will", "rise", "fall", answer="fall")
explore(lambda n: Figure((1, 1)).subplots().figure, alt="Axes", n=[1, 2, 3])""",
        metadata=FOLDED,
    ),
    v4.new_markdown_cell("> caption\n\none\n\n- two"),
    v4.new_code_cell("assert True", metadata=FOLDED),
    v4.new_markdown_cell("three\n\n## A heading\n\nafter the heading"),
    v4.new_code_cell('ask("It may", "a", "b")', metadata=FOLDED),
    v4.new_markdown_cell('four\n\n<hr class="end-of-answer">\n\nno answer'),
    v4.new_code_cell('explorable("em")', metadata=FOLDED),
    v4.new_markdown_cell("after the cell"),
    v4.new_code_cell("play(slb.listener_bandit(), {}, rounds=3, seed=0)", metadata=FOLDED),
    v4.new_code_cell("solution()\nprint(6 * 7)\n1 / 0", metadata=FOLDED),
]


def outputs_of_widgets():
    slider = explore(lambda n: Figure((1, 1)).subplots().figure, alt="Axes", n=[1, 2, 3])
    with mock.patch("slb.widgets.reveal.display") as display:
        ask("It will", "rise", "fall", answer="fall")
        solution()
    shown = [call.args[0].data for call in display.call_args_list]
    return [*shown, slider.data, explorable("em").data]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Serve a copy of the book, so that autosave cannot touch ours, with no one's settings."""
    home, token = tmp_path_factory.mktemp("lab"), secrets.token_hex()
    subprocess.run([sys.executable, "-m", "slb", "book", home / "copy"], check=True)
    links = "\n\n".join(f"[to {title}]({link})" for link, title in LINKS.items())
    notebook = nbformat.read(home / "copy/book/intro.ipynb", 4)
    notebook.cells = [v4.new_markdown_cell(links)]
    nbformat.write(notebook, home / "copy/book/a.ipynb")
    notebook.cells = CELLS
    nbformat.write(notebook, home / "copy/book/widgets.ipynb")
    # Saved with outputs, but by nobody whom this server knows, so it is not trusted.
    notebook.cells = [
        v4.new_code_cell(outputs=[v4.new_output("display_data", {"text/html": html})])
        for html in outputs_of_widgets()
    ]
    nbformat.write(notebook, home / "copy/book/untrusted.ipynb")
    folders = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"]
    environment = os.environ | {name: str(home / name) for name in folders}
    environment.pop("TQDM_DISABLE", None)  # a reader sees progress bars
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"]
    command += ["--ip=127.0.0.1", "--port=0", f"--IdentityProvider.token={token}"]
    command += ["--LabApp.news_url=", "--LabApp.extension_manager=readonly"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    command += ["--LabApp.expose_app_in_browser=True"]
    with subprocess.Popen(command, cwd=home / "copy", env=environment) as server:
        try:
            # The server writes its address to the first file, and the second when that is done.
            record = home / "JUPYTER_RUNTIME_DIR" / f"jpserver-{server.pid}.json"
            deadline = time.monotonic() + 120
            while not record.with_name(f"{record.stem}-open.html").exists():
                assert server.poll() is None and time.monotonic() < deadline, "Lab did not start"
                time.sleep(0.2)
            yield f"{json.loads(record.read_bytes())['url']}lab/tree/book/{{}}?reset&token={token}"
        finally:
            server.terminate()


def wait_for_kernel(page):
    idle = f"window.jupyterapp && {PANEL}?.sessionContext?.kernelDisplayStatus === 'idle'"
    page.wait_for_function(idle, timeout=120_000)


def cells_of(page):
    return page.evaluate(f"{PANEL}.model.toJSON().cells")


def run_all(page):
    wait_for_kernel(page)
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
    outputs = [output for cell in cells_of(page) for output in cell.get("outputs", [])]
    assert [output for output in outputs if output["output_type"] == "error"] == []


def show(page, text):
    """Scroll to the first cell that holds some text, in its source or its output."""
    index = next(i for i, cell in enumerate(cells_of(page)) if text in json.dumps(cell))
    page.evaluate(f"i => {PANEL}.content.scrollToItem(i, 'center')", index)
    return index, page.locator(f".jp-Cell[data-windowed-list-index='{index}']")


def run(page, index, source=None):
    """Start one cell, with other code in it if that is given, and do not wait."""
    page.evaluate(
        f"""([index, source]) => {{
            {PANEL}.content.activeCellIndex = index;
            if (source) {PANEL}.content.activeCell.model.sharedModel.setSource(source);
            window.running = jupyterapp.commands.execute('notebook:run-cell');
        }}""",
        [index, source],
    )


def move_slider(page, key):
    _, cell = show(page, "slb-explore")
    picture = cell.locator("img:visible")
    before = picture.get_attribute("src")
    cell.get_by_role("slider").press(key)
    expect(picture).not_to_have_attribute("src", before, timeout=1_500)
    assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)")


def test_a_chapter_as_a_reader_uses_it(visit, lab):
    with visit(lab.format("01_model.ipynb")) as (page, _):
        run_all(page)

        index, cell = show(page, "slb-predict")
        after = page.locator(f".jp-Cell[data-windowed-list-index='{index + 1}']")
        answer = after.locator(".jp-RenderedMarkdown > p").first
        expect(answer).to_have_css("filter", re.compile("blur"))
        cell.get_by_role("button", name="no idea").click()
        expect(answer).to_have_css("filter", "none")

        _, cell = show(page, "for p, q in")  # the solution of exercise 1
        expect(cell.locator(".jp-OutputArea-output").last).to_be_hidden()
        cell.locator(".jp-InputPlaceholder .jp-Placeholder-content").click()
        expect(cell.locator(".jp-OutputArea-output").last).to_be_visible()

        run(page, 1, LONG_JOB)  # the slider must not wait for it, and its bar must not be red
        move_slider(page, "Home")
        page.evaluate("running")
        (bar,) = cells_of(page)[1]["outputs"]
        assert bar["name"] == "stdout" and "steps" not in "".join(bar["text"]).split("\r")[-1]

        page.evaluate(f"{PANEL}.context.save()")
        page.evaluate(f"{PANEL}.sessionContext.restartKernel()")
        page.goto(lab.format("01_model.ipynb"))
        wait_for_kernel(page)
        move_slider(page, "End")

        index, _ = show(page, "optional=True")  # about a solution that this kernel has not run
        run(page, 1, "from slb.widgets import claims\n%env SLB_STRICT_CLAIMS=0")
        run(page, index)
        page.evaluate("running")
        assert cells_of(page)[index]["outputs"] == []


def test_blur_keys_errors_and_the_hints_of_an_untrusted_notebook(visit, lab):
    with visit(lab.format("widgets.ipynb")) as (page, _):
        wait_for_kernel(page)
        page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        expect(page.locator(".slb-hint:visible")).to_have_count(0)

        def blurred():
            return page.locator(".jp-RenderedMarkdown > *").evaluate_all(
                """(parts) => parts.filter((part) => getComputedStyle(part).filter.includes("blur"))
                  .map((part) => part.textContent.trim())"""
            )

        expect(page.locator(".slb-predict")).to_have_count(2)
        assert blurred() == ["one", "two", "three", "four"]
        index, cell = show(page, "slb-explore")
        reason = "(caption) => getComputedStyle(caption, '::after').content"
        assert "blurred" in page.locator(".jp-Cell blockquote").evaluate(reason)
        cell.get_by_role("button", name="rise").click()
        assert blurred() == ["four"]
        cell.get_by_role("button", name="Try again").press("Enter")
        cell.get_by_role("button", name="fall").press("Enter")
        run(page, index)  # a new output must remember the choice
        page.evaluate("running")
        expect(cell.get_by_role("status")).to_contain_text("Your choice was right")

        run(page, index + 2, "%env SLB_STRICT_CLAIMS=0\nwith claims(): assert False")
        expect(cell.get_by_text("You have changed the settings")).to_be_visible()
        expect(cell.get_by_text("Your choice was")).to_be_hidden()
        expect(cell.get_by_role("button", pressed=True)).to_have_css("background-color", CLEAR)

        def saves_from(control):
            page.evaluate(f"{PANEL}.model.dirty = true")
            control.press("Control+s")
            page.wait_for_function(f"!{PANEL}.model.dirty")

        saves_from(cell.get_by_role("button", name="Try again"))

        def arrows_move(slider):
            slider.click()
            saves_from(slider)
            page.keyboard.press("Home")
            values = []
            for key in ("Right", "Up", "Left", "Down"):
                page.keyboard.press(f"Arrow{key}")
                values.append(float(slider.evaluate("(s) => s.value ?? s.ariaValueNow")))
            assert values[3] < values[0] == values[2] < values[1]
            expect(slider).to_be_focused()

        arrows_move(cell.get_by_role("slider"))
        arrows_move(show(page, "<slb-em")[1].get_by_role("slider").first)
        _, game = show(page, "<slb-game")
        for _ in range(3):
            game.get_by_role("button", name="folk").press("Enter")
        arrows_move(game.get_by_role("slider"))

        _, cell = show(page, "slb-solution")
        expect(cell.get_by_text("division by zero")).to_be_visible()
        expect(cell.get_by_text("42", exact=True)).to_be_hidden()

        # The first notebook stays open, and its styles must not hide the second's hints.
        path = {"path": "book/untrusted.ipynb"}
        page.evaluate("path => { jupyterapp.commands.execute('docmanager:open', path); }", path)
        outputs = page.locator(".jp-OutputArea-output:visible")
        hints = [re.compile("run (this|the) cell")] * 4
        expect(outputs).to_contain_text(hints, use_inner_text=True, timeout=60_000)
        expect(page.locator(".slb-explore img:visible")).to_have_count(1)


def test_the_introduction_says_to_run_it_and_then_the_game_plays(visit, lab):
    with visit(lab.format("intro.ipynb")) as (page, _):
        expect(page.locator(".jp-Cell blockquote", has_text="Run All Cells")).to_be_in_viewport(
            timeout=60_000
        )
        run_all(page)
        game = page.locator("slb-game")
        expect(game).to_be_in_viewport(ratio=0.9)
        game.get_by_role("button", name="piano").click()
        page.keyboard.press("Enter")
        expect(game).to_contain_text("Round 3 of")


def test_links_lead_to_their_headings(visit, lab):
    with visit(lab.format("a.ipynb")) as (page, _):
        for title in LINKS.values():
            page.get_by_role("link", name=f"to {title}").click(timeout=60_000)
            heading = page.locator(":is(h1, h2):visible", has_text=title)
            expect(heading).to_be_in_viewport(timeout=40_000)
            assert not re.search(r"eval-rst|automodule|\{cite", page.locator("body").inner_text())
            page.get_by_role("tab", name="a.ipynb").first.click()
