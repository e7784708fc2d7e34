import base64
import io
import json
import subprocess
import sys
from shutil import copy

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pytest
from bs4 import BeautifulSoup
from folders import ROOT
from matplotlib.figure import Figure
from PIL import Image
from scipy.stats import norm

import slb
from slb.widgets import Slider, ask, claims, explorable, explore, play


def swatch(red=0.0, blue=0.0):
    figure, ax = plt.subplots(figsize=(1, 1))
    ax.set(facecolor=(red, 0, blue), xticks=[], yticks=[])
    return figure


def static(widget):
    return BeautifulSoup(widget.data, "html.parser")


def pixels(image):
    data = base64.b64decode(image["src"].partition(",")[2])
    return np.array(Image.open(io.BytesIO(data)).convert("RGB")) / 255


def centre(image):
    picture = pixels(image)
    return picture[len(picture) // 2, picture.shape[1] // 2]


def test_the_frames_are_listed_with_the_last_slider_moving_fastest():
    reds, blues = [0, 0.5, 1], [0, 1]
    frames = static(explore(swatch, alt="A colour", red=reds, blue=blues)).select("img")
    for (i, j), frame in zip(np.ndindex(3, 2), frames, strict=True):
        assert centre(frame) == pytest.approx([reds[i], 0, blues[j]], abs=0.02)


def test_a_slider_opens_at_its_start():
    red = Slider(np.linspace(0, 0.4, 5), label="R₀", start=0.3)
    widget = explore(swatch, alt="A colour", red=red, blue=[1, 0])
    page = static(widget)
    (shown,) = page.select("img:not([hidden])")
    assert centre(shown) == pytest.approx([0.3, 0, 1], abs=0.02)
    assert shown["alt"] == "A colour (R₀: 0.3, blue: 1)"
    assert [control["value"] for control in page.select("input")] == ["3", "0"]
    assert len(page.select("img")) == 10


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        (np.array([100, 123_456]), ["100", "123,456"]),
        ([1 / 3, 1e-6, 2.0], ["0.333", "1e-06", "2"]),
        ([0.999, 0.9999], ["0.999", "0.9999"]),
        ([0.9, 0.9999], ["0.9", "0.9999"]),
        ([0.1 + 0.2 - 0.3, np.inf], ["0", "inf"]),
        (["calm", True], ["calm", "True"]),
    ],
)
def test_values_are_written_for_people(values, texts):
    assert Slider(values).texts == texts


def test_axes_stay_still_when_tick_labels_grow():
    def draw(top):
        figure = Figure(figsize=(4, 2), layout="constrained")
        figure.subplots().set(facecolor="red", ylim=(0, top), ylabel="regret")
        return figure

    first, second = map(pixels, static(explore(draw, alt="Axes", top=[4, 400_000])).select("img"))
    spans = [
        np.flatnonzero((frame[len(frame) // 2] > 0.5) @ [1, 2, 4] == 1) for frame in (first, second)
    ]
    assert first.shape == second.shape
    assert spans[0].size > 100
    assert np.array_equal(*spans)


def test_text_stays_text():
    text = "\"'><b>&amp;</b>"
    widget = explore(lambda my_name: swatch(), alt=text, my_name=Slider([text, "b"], label=text))
    page = static(widget)
    assert page.b is None
    assert [span.text for span in page.select("label span")] == [text, text]
    assert page.img["alt"] == f"{text} ({text}: {text})"


def test_only_the_readers_own_figures_stay_open():
    own = plt.figure()
    before = plt.get_fignums()
    explore(swatch, alt="A colour", red=[0, 1])
    with pytest.raises(ValueError, match="at red=2"):
        explore(swatch, alt="A colour", red=[0, 1, 2])
    assert plt.get_fignums() == before
    plt.close(own)


@pytest.mark.parametrize(
    ("sliders", "error", "message"),
    [
        ({}, ValueError, "one or two sliders, not 0"),
        ({"a": [0, 1], "b": [0, 1], "c": [0, 1]}, ValueError, "not 3"),
        ({"red": 0.5}, TypeError, "list of values, not 0.5"),
        ({"red": "dark"}, TypeError, "list of values"),
        ({"red": [1]}, ValueError, "from 2 to 100"),
        ({"red": range(10**12)}, ValueError, "from 2 to 100"),
        ({"red": [1, 1.0]}, ValueError, "must differ"),
        ({"red": range(11), "blue": range(10)}, ValueError, "110 positions"),
    ],
)
def test_bad_sliders_are_refused(sliders, error, message):
    with pytest.raises(error, match=message):
        explore(swatch, alt="A colour", **sliders)


def test_other_mistakes_are_named():
    figure = Figure()
    with pytest.raises(TypeError, match="Figure, not Axes"):
        explore(lambda red: swatch(red).axes[0], alt="A colour", red=[0, 1])
    with pytest.raises(ValueError, match="new figure"):
        explore(lambda red: figure, alt="A colour", red=[0, 1])
    with pytest.raises(ValueError, match="alt is empty"):
        explore(swatch, alt=" ", red=[0, 1])
    with pytest.raises(ValueError, match="start=3"):
        Slider([1, 2], start=3)


def test_a_reader_gets_a_note_for_a_broken_claim_only(monkeypatch, capsys):
    monkeypatch.delenv("SLB_STRICT_CLAIMS")
    with claims():
        assert 1 + 1 == 2
    assert capsys.readouterr() == ("", "")
    with claims():
        assert 1 + 1 == 3
    assert "no longer apply" in capsys.readouterr().out
    with pytest.raises(NameError), claims():
        raise NameError("a cell above has not been run")


def test_an_optional_claim_is_silent_for_a_reader_and_still_checked(monkeypatch, capsys):
    with pytest.raises(NameError), claims(optional=True):
        raise NameError("the solution was skipped")
    monkeypatch.delenv("SLB_STRICT_CLAIMS")
    with claims(optional=True):
        raise NameError("the solution was skipped")
    assert capsys.readouterr() == ("", "")


def test_a_prediction_keeps_its_text_as_text(monkeypatch):
    shown, text = [], "\"'><u>&amp;</u>"
    monkeypatch.setattr("slb.widgets.reveal.display", shown.append)
    ask(text, text, "b", answer=text)
    page = BeautifulSoup(shown[0].data, "html.parser")
    assert page.u is None and [b.text for b in page.select("button")] == [text, "b", "no idea"]
    assert all(text in button["data-verdict"] for button in page.select("button"))


def test_bad_predictions_are_refused():
    with pytest.raises(ValueError, match="two or more choices"):
        ask("Which?", ["a", "b"])
    for answer in ("c", "no idea", 0):
        with pytest.raises(ValueError, match=f"one of 'a', 'b', not {answer!r}"):
            ask("Which?", "a", "b", answer=answer)


def test_a_world_that_an_explorable_cannot_show_gets_the_listener_and_a_note(capsys):
    listener = slb.listener_bandit()
    assert explorable("pairs", listener).data == explorable("pairs").data
    assert capsys.readouterr().out == ""
    hits_second = slb.ObservationModel(listener.observations.probabilities[:, [0, 3]], [0, 1, 2])
    bells = slb.ContinuousModel([[norm(mean)] for mean in range(3)])
    for bandit, need in [
        (slb.random_bandit(4, 4, 3, seed=0), "3 states"),
        (slb.random_bandit(3, 7, 3, seed=0), "2 to 6 arms"),
        (slb.SwitchingBandit(listener.transitions, bells), "3 outcomes"),
        (slb.SwitchingBandit(listener.transitions, hits_second), "a second arm"),
    ]:
        assert explorable("pairs", bandit).data == explorable("pairs").data
        assert need in capsys.readouterr().out
    with pytest.raises(ValueError, match="takes no bandit"):
        explorable("bins", listener)
    with pytest.raises(TypeError, match="SwitchingBandit"):
        explorable("model", listener.transitions)


@pytest.mark.slow
def test_nbval_fails_a_broken_claim_and_a_broken_callback(tmp_path, monkeypatch):
    monkeypatch.delenv("SLB_STRICT_CLAIMS")
    copy(ROOT / "conftest.py", tmp_path)
    cells = [
        "from matplotlib.figure import Figure\nfrom slb.widgets import claims, explore",
        "with claims():\n    assert 1 + 1 == 2",
        "with claims():\n    assert 1 + 1 == 3",
        "explore(lambda n: Figure(dpi=100 / n).subplots().figure, alt='Axes', n=[2, 1])",
        "explore(lambda n: Figure(dpi=100 / n).subplots().figure, alt='Axes', n=[2, 1, 0])",
    ]
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)])
    nbformat.write(notebook, tmp_path / "chapter.ipynb")
    command = [sys.executable, "-m", "pytest", "--nbval-lax", "-q", "--color=no"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8").stdout
    assert report.startswith("..F.F"), report
    assert "AssertionError" in report
    assert "ZeroDivisionError" in report


def dealt(game):
    return json.loads(BeautifulSoup(game.data, "html.parser").find("slb-game")["data-setup"])


def test_a_reader_who_copies_a_rival_earns_what_the_rival_earned():
    bandit = slb.listener_bandit()
    rivals = {"oracle": slb.policies.BeliefOracle(bandit), "dice": slb.policies.EpsilonGreedy(1)}
    games = dealt(play(bandit, rivals, rounds=30, seed=7))["games"]
    assert len({tuple(game["pays"][0]) for game in games}) == 10
    for number, game in enumerate(games):
        for policy, arms in zip(rivals.values(), game["rivals"], strict=True):
            run = slb.simulate(bandit, policy, 30, seed=(7, number))
            assert (game["states"], arms) == (run.states.tolist(), run.arms.tolist())
            assert [game["pays"][arm][t] for t, arm in enumerate(arms)] == run.rewards.tolist()


def test_a_rivals_name_stays_text():
    name = "\"'></slb-game><b>&amp;"
    game = play(slb.listener_bandit(), {name: slb.policies.RoundRobin()}, rounds=1, seed=0)
    assert dealt(game)["rivals"] == [name]


def test_bad_games_are_refused():
    with pytest.raises(ValueError, match="rounds"):
        play(slb.listener_bandit(), {}, rounds=201, seed=0)
    with pytest.raises(ValueError, match="not 7 and 4"):
        play(slb.random_bandit(7, 4, 3, seed=0), {}, seed=0)
    with pytest.raises(TypeError, match="names to policies"):
        play(slb.listener_bandit(), [slb.policies.RoundRobin()], seed=0)
