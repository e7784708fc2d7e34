"""Each live picture's instructions, followed in order on the built page.

A step quotes the text that it follows, so neither the text nor the picture can change alone.
"""

import itertools
import re

import numpy as np
import pytest
from playwright.sync_api import expect
from reader import Reader

import slb

LISTENER = slb.listener_bandit()
STATIONARY = slb.stationary_distribution(LISTENER.transitions)
SAME_LUCK = """() => {
  let seed = 1;
  Math.random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
}"""
# Without figures and MathJax a page loads quickly, and its formulas can be quoted as written.
UNNEEDED = re.compile(r"^https?://(?!127\.0\.0\.1[:/])|/_images/")


class Student(Reader):
    """Reads a page from the top, and uses its live picture with the mouse."""

    def __init__(self, page, name):
        super().__init__(page, name, "mouse")
        text = re.sub(r"\\[()]", "$", page.locator("article").inner_text())
        self.unread = " ".join(text.replace("’", "'").split())

    def read(self, sentences):
        _, found, self.unread = self.unread.partition(" ".join(sentences.split()))
        assert found, f"after the last step, the page does not say: {sentences}"

    def press(self, *names):
        for name, repeats in itertools.groupby(names):
            # In the middle of the window, the page's own floating buttons cannot cover it.
            button = self.host.get_by_role("button", name=name, exact=True)
            button.evaluate("(button) => button.scrollIntoView({block: 'center'})")
            box = button.bounding_box()
            for _ in repeats:
                self.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def drag(self, name, value, pixels_per_unit):
        """Drag a knob to a value, through many values between, as a hand does."""
        now = float(self.host.get_by_role("slider", name=name).get_attribute("aria-valuenow"))
        assert self.slide(name, (value - now) * np.array(pixels_per_unit), steps=14) == value

    def width(self, picture):
        return self.host.get_by_role("img", name=picture).bounding_box()["width"]

    def watch(self, ticks):
        """Let a picture that is running take some steps. The page's clock is otherwise stopped."""
        self.host.evaluate("(host) => host.style.display = 'none'")  # drawing each step is slow
        self.page.clock.run_for(600 * ticks)
        self.host.evaluate("(host) => host.style.display = ''")


@pytest.fixture(scope="module")
def student(browser, site):
    window = {"width": 600, "height": 500}
    with browser.new_context(viewport=window, reduced_motion="reduce") as context:
        context.route(UNNEEDED, lambda route: route.abort())
        context.clock.install(time=0)
        context.clock.pause_at(3_600)
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(str(error)))

        def student(chapter, name):
            page.goto(f"{site}book/{chapter}.html")
            page.evaluate(SAME_LUCK)
            # Some instructions follow a prediction, and are blurred until it is made.
            for button in page.locator(".slb-predict > div > :last-child").all():
                button.press("Enter")
            return Student(page, name)

        yield student
        assert errors == []


def test_the_introduction(student):
    you = student("intro", "game")
    game, pulls = you.host, ["folk", *["piano"] * 19, *["dance"] * 20]

    you.read("""Choose a playlist for each of the forty tracks. After each track you see your
        reward, but not the mood.""")
    you.press(*pulls[:-1])
    expect(you.status).to_have_text(re.compile(r"dance paid [\d.]+"))
    expect(game.locator(".states")).to_have_count(0)
    you.press(pulls[-1])

    you.read("""After the last track, the game shows the true moods, and the scores of two rivals
        who had the same listener. One rival always plays piano""")
    moods = game.locator(".states").get_attribute("aria-label").split(", ")
    (deal,) = (
        number
        for number, deal in enumerate(you.setup["games"])
        if [you.setup["states"][state] for state in deal["states"]] == moods
    )
    rivals = [slb.policies.BeliefOracle(LISTENER), slb.policies.RoundRobin(["piano"])]
    runs = [slb.simulate(LISTENER, rival, 40, seed=(0, deal)) for rival in rivals]
    assert you.numbers("section .total")[1:].tolist() == [run.rewards.sum() for run in runs]

    you.read("""Press Next to step through your own pulls, and to see what that algorithm would
        have believed before each one.""")
    you.press("Next")
    reward = you.setup["games"][deal]["pays"][0][0]
    belief = slb.filter_beliefs(LISTENER, pulls[:1], [reward])[0] @ LISTENER.transitions
    assert you.numbers(".replay p")[:4] == pytest.approx([2, *belief], abs=0.006)
    expect(game.locator(".replay p")).to_contain_text("You pulled piano")

    you.read("Press Play again for a new game.")
    you.press("Play again")
    expect(game).to_contain_text("Round 1 of 40")
    expect(game).not_to_contain_text("repeat")


def tracks(you):
    """The colour of each mood on the timeline, and whether its track was saved."""
    timeline = you.host.get_by_role("img", name="The latest moods")
    moods, saved = timeline.evaluate(
        """(svg) => {
          const all = (tag, key) => [...svg.querySelectorAll(tag)].map((e) => e.getAttribute(key));
          const top = [...svg.querySelectorAll("text")].find((e) => e.textContent === "save");
          return [all("rect", "fill").slice(1),
            all("circle", "cy").map((y) => y === top.getAttribute("y"))];
        }"""
    )
    return np.array(moods), np.array(saved)


def extra_saves_when_calm(you):
    """Watch two timelines go by, and check each against the moods that were hidden."""
    seen = []
    for _ in range(2):
        you.watch(60)
        you.press("Show moods")
        seen.append(tracks(you))
        you.press("Hide moods")
    moods, saved = map(np.concatenate, zip(*seen, strict=True))
    calm = moods == you.setup["colours"][0]
    return saved[calm].mean() - saved[~calm].mean()


def test_chapter_1(student):
    you = student("01_model", "model")

    you.read("Press Step a few times. Each press plays one track.")
    you.press("Step", "Step", "Step")
    assert len(tracks(you)[0]) == 3

    you.read("Press Hide moods, and then Run. The timeline now shows only what a learner sees.")
    you.press("Hide moods", "Run")
    assert set(tracks(you)[0]).isdisjoint(you.setup["colours"])
    you.read("""On folk you can still guess when the listener is calm, because a calm listener
        saves most tracks.""")
    assert extra_saves_when_calm(you) > 0.4

    you.read("Choose hits. The reactions now tell you nothing about the mood.")
    you.press("hits")
    assert abs(extra_saves_when_calm(you)) < 0.2
    you.read("Press Pause, and then Show moods.")
    you.press("Pause", "Show moods")
    assert set(tracks(you)[0]) <= set(you.setup["colours"])

    you.read(r"""Press +1,000 twenty times, and watch the last table. The share of time in each mood
        slowly approaches the stationary distribution $\pi$.""")
    before = np.abs(you.numbers(".shares td")[:3] - STATIONARY).max()
    you.press(*["+1,000"] * 20)
    assert np.abs(you.numbers(".shares td")[:3] - STATIONARY).max() < min(before, 0.03)

    you.read("""The slider changes the marked entry of $P$, which is the probability that a calm
        listener stays calm. Drag the slider down to 0.80. A calm spell now lasts five tracks on
        average, and the stationary share of calm falls from 0.37 to 0.15.""")
    assert you.numbers(".shares tr:last-child td")[0] == 0.37
    you.drag("The chosen entry of P", 0.8, (you.width("The range of") - 44, 0))
    expect(you.host.locator(".entry [aria-pressed=true]")).to_have_accessible_name(
        "calm to calm: 0.80"
    )
    assert you.numbers(".shares tr:last-child td")[0] == 0.15


def test_chapter_2(student):
    you, track = student("02_observations", "signatures"), (-108, -108)
    calm, focused = (f"Probability that a {mood} listener saves" for mood in ("calm", "focused"))

    you.read(r"""Drag the dot of the calm mood towards the other dot. The ellipse becomes thinner,
        and $\sigma_{\min}$ falls.""")
    before = you.numbers(".reading b")[0]
    you.drag(calm, 0.3, track)
    assert you.numbers(".reading b")[0] < before / 2

    you.read("""Set the two probabilities of a save to 0.41 and 0.39, as in the example that we did
        by hand. The arrow keys move a dot in steps of 0.01. Noise can now be magnified about fifty
        times.""")
    you.drag(calm, 0.41, track)
    you.drag(focused, 0.38, track)
    you.page.keyboard.press("ArrowUp")
    assert you.numbers("td")[2:].tolist() == [0.41, 0.39]
    assert you.numbers(".reading b")[1] == pytest.approx(50, abs=2)

    you.read(r"""Drag the two dots to opposite ends of the grey track. One reaction now tells you
        the mood. The circle stays a circle, and $\sigma_{\min}$ is 1.""")
    you.drag(focused, 0, track)
    you.drag(calm, 1, track)
    ellipse = you.host.locator("polyline[style]").first.bounding_box()
    assert ellipse["width"] == pytest.approx(ellipse["height"], abs=1)
    assert you.numbers(".reading b")[0] == 1


def test_chapter_3(student):
    you = student("03_pairs", "pairs")

    you.read("""Press Add 1 a few times. Each pair of reactions is counted in one cell of the first
        table.""")
    for total in (1, 2, 3):
        you.press("Add 1")
        assert you.numbers("td small").sum() == total

    you.read(r"Press Add 100. With so few pairs, $\hat W$ nearly always has negative entries")
    you.press("Add 100")
    assert you.numbers("table:nth-child(2) td").min() < 0
    first, (error,) = you.numbers("table:nth-child(3) td"), you.numbers("[role=status] b")

    you.read(r"Press Add 10,000. The error of $\hat P$ usually falls below 0.1.")
    you.press("Add 10,000")
    assert you.numbers("[role=status] b")[0] < 0.1 < error

    you.read("Press Reset, and then Add 100 again. The new estimate differs from your first one")
    you.press("Reset", "Add 100")
    assert you.numbers("td small").sum() == 100
    assert np.abs(you.numbers("table:nth-child(3) td") - first).max() > 0.05


def test_chapter_5(student):
    you = student("05_bins", "bins")
    minute = (you.width("The density") - 16) / 7

    you.read("Start with the splits at 1 and 2 minutes.")
    expect(you.status).to_contain_text("splits at 1.00, 2.00,")
    you.read(r"those bins get enormous votes, and $\kappa$ is about 50,000.")
    assert you.numbers(".reading b")[0] == pytest.approx(50_000, rel=0.05)

    you.read(r"""Drag one split into each valley between the curves, at about 2.7 and 4.3 minutes.
        Each bin now votes mostly for one mood, and $\kappa$ is below 1.7.""")
    you.drag("Split 1", 2.7, (minute, 0))
    you.drag("Split 2", 4.3, (minute, 0))
    labels = you.host.get_by_role("img", name="Each bin's vote").locator("text").all_text_contents()
    votes = np.array([float(label.replace("−", "-")) for label in labels[1:]]).reshape(3, 3)
    assert np.allclose(votes, np.eye(3), atol=0.5)
    kappa, sigma = you.numbers(".reading b")[:2]
    assert kappa < 1.7

    you.read(r"""Click the middle curve under its peak, at 3.5 minutes, to add a third split there.
        $\sigma_{\min}$ falls from about 0.6 to about 0.5, as if the design were worse, but $\kappa$
        hardly changes.""")
    curves = you.host.get_by_role("img", name="The density")
    curves.click(position={"x": 8 + 3.5 * minute, "y": 120})
    expect(you.status).to_contain_text("splits at 2.70, 3.50, 4.30,")
    new_kappa, new_sigma = you.numbers(".reading b")[:2]
    assert (round(sigma, 1), round(new_sigma, 1)) == (0.6, 0.5)
    assert new_kappa == pytest.approx(kappa, rel=0.03)


def test_chapter_7(student):
    you = student("07_beliefs", "filter")

    you.read("""Choose folk, and press save ten times. Each correction moves the belief towards the
        calm corner, and each prediction moves it back a little. The two moves balance when the
        probability of calm is 0.93""")
    you.press("folk")
    for _ in range(10):
        you.press("save")
        before, _, corrected, predicted = you.numbers("td").reshape(4, 3)
        assert before[0] <= predicted[0] < corrected[0]
    assert before[0] == predicted[0] == 0.93

    you.read("""Choose hits, and press any reaction. The reaction is equally probable in every mood,
        so the correction changes nothing. Only the prediction moves the belief.""")
    you.press("hits", "skip")
    before, likelihoods, corrected, predicted = you.numbers("td").reshape(4, 3)
    assert len(set(likelihoods)) == 1
    assert before.tolist() == corrected.tolist() != predicted.tolist()

    you.read("""Press a reaction thirty more times. The predictions slowly carry the belief towards
        the stationary distribution, which is 0.37 calm, 0.39 focused and 0.24 lively.""")
    you.press(*["play"] * 30)
    assert STATIONARY.round(2).tolist() == [0.37, 0.39, 0.24]
    assert np.allclose(you.numbers("td")[-3:], STATIONARY, atol=0.025)


def test_chapter_15(student):
    you = student("14_fitting", "em")

    def run():
        you.press("Run")
        you.watch(60)
        expect(you.status).to_contain_text("It has stopped rising.")
        return you.numbers("td")[:3], you.numbers("[role=status] b")[0]

    you.read("""Press Run, and wait until the log-likelihood stops rising. The three states find the
        three moods, whose means are about 1.5, 3 and 6 minutes.""")
    means, first = run()
    assert np.allclose(means, [1.5, 3, 6], atol=0.2)

    you.read("""Drag the starting mean of B to 6, and that of C to 7. Press Run again. State A takes
        both of the moods with short listening times, and B and C share the third mood. The
        log-likelihood stops at a much lower value.""")
    you.drag("Starting mean of B", 6, (0, -25))
    you.drag("Starting mean of C", 7, (0, -25))
    means, second = run()
    assert 1.7 < means[0] < 2.8 and np.allclose(means[1:], 6, atol=0.7)
    assert second < first - 20
