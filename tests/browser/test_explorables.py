"""The explorables and the game: their arithmetic against slb's, and their use by hand."""

import json
import re
from importlib.resources import files

import numpy as np
import pytest
from playwright.sync_api import expect
from reader import Reader, write
from scipy.stats import expon, norm

import slb
from slb.widgets import explorable, play
from slb.widgets.explorables import NAMES

LISTENER = slb.listener_bandit()
MATHS = files("slb.widgets").joinpath("maths.js").read_text("utf-8")
RIVALS = {"the algorithm": slb.policies.BeliefOracle(LISTENER)}
PHONE = {"width": 390, "height": 664}

# Everything that sticks out of the card or its cell, has text under 11 px, or is too small to tap.
FAULTS = """(host) => [...host.shadowRoot.querySelectorAll(".card *")].filter((part) => {
  const [box, card] = [part.getBoundingClientRect(), host.getBoundingClientRect()];
  const written = [...part.childNodes].some((node) => node.nodeType === Node.TEXT_NODE);
  const size = parseFloat(getComputedStyle(part).fontSize) * (part.getScreenCTM?.().a ?? 1);
  return (box.width > 0 && (box.left < card.left || box.right > card.right))
    || (written && size < 10.99) || /NaN|undefined/.test(part.cloneNode(written).outerHTML)
    || (part.matches("th, td") && part.scrollWidth > part.clientWidth)
    || (part.matches("button, input, .handle") && Math.min(box.width, box.height) < 40);
}).map((part) => part.outerHTML.slice(0, 200))"""

# The labels in a picture that meet another label, a knob or a dot.
COVERED = """(host) => {
  const parts = [...host.shadowRoot.querySelectorAll("text, circle, .handle i")]
    .map((part) => [part, part.getBoundingClientRect()]);
  const meet = (a, b) =>
    a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  return parts.filter(([part, box]) => part.matches("text")
    && parts.some(([other, its]) => other !== part && meet(box, its)))
    .map(([part]) => part.textContent);
}"""


@pytest.fixture(scope="module")
def page(browser, tmp_path_factory):
    """A phone with every explorable on one page, and the first of them twice."""
    parts = [*map(explorable, [*NAMES, NAMES[0]]), play(LISTENER, RIVALS, rounds=4, seed=0)]
    url, trouble = write(tmp_path_factory.mktemp("explorables"), *parts), []
    with browser.new_context(viewport=PHONE, has_touch=True) as context:
        page = context.new_page()
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(str(error)))
        page.on("request", lambda request: request.url == url or trouble.append(request.url))
        page.expose_function("complain", trouble.append)
        page.add_init_script(
            "addEventListener('keydown', ({key}) => key.startsWith('Arrow') && complain(key))"
        )
        page.goto(url)
        yield page
        assert trouble == []


@pytest.fixture(params=["mouse", "touch", "keyboard"])
def use(page, request):
    yield lambda name: Reader(page, name, request.param)
    assert_fits(page)


def assert_fits(page):
    hosts = page.locator("[data-setup]")
    assert hosts.evaluate_all(f"(hosts) => hosts.flatMap({FAULTS})") == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def compute(page, function, *arguments):
    plain = json.loads(json.dumps(arguments, default=np.ndarray.tolist))
    return page.evaluate(f"(given) => {{ {MATHS}; return {function}(...given); }}", plain)


def normal_model(means, spreads):
    return slb.ContinuousModel([[norm(*law)] for law in np.broadcast(means, spreads)])


def log_likelihood(means, transitions, rewards, spread):
    bandit = slb.SwitchingBandit(transitions, normal_model(means, spread))
    return slb.log_likelihood(bandit, [0] * len(rewards), rewards)


def by_pairs(probabilities, counts):
    """Run Algorithm 1 on a log of one arm that has these counts of pairs."""
    model = slb.ObservationModel(probabilities[:, None], range(len(counts)))
    rewards = np.repeat(list(np.ndindex(counts.shape)), counts.ravel(), axis=0).ravel()
    return slb.estimate_transitions(model, 0 * rewards, rewards, method="pairs").transitions


@pytest.mark.parametrize("name", ["simplex", "game", None, ["em"]])
def test_a_bad_name_is_told_the_good_ones(name):
    with pytest.raises(ValueError, match="'model', 'signatures', 'pairs', 'bins', 'filter', 'em'"):
        explorable(name)


@pytest.mark.parametrize("seed", range(3))
def test_the_arithmetic_is_slbs(page, seed):
    rng = np.random.default_rng(seed)
    bandit = slb.random_bandit(3, 2, 4, seed=seed)
    model, P = bandit.observations, bandit.transitions
    run = slb.simulate(bandit, slb.policies.RoundRobin(), 50, seed=seed)
    likelihoods = model.probabilities[:, run.arms, model.outcomes(run.rewards)].T
    filtered = compute(page, "forward", bandit.initial, P, likelihoods)["filtered"]
    assert np.allclose(filtered, slb.filter_beliefs(bandit, run.arms, run.rewards))
    assert np.allclose(compute(page, "stationary", P), slb.stationary_distribution(P))
    sigma = compute(page, "diagnose", model.matrix)["sigma"]
    assert sigma == pytest.approx(model.diagnose().sigma_min)

    means, spreads = rng.uniform(1, 6, 3), rng.uniform(0.5, 1, 3)
    splits = np.sort(rng.uniform(1, 6, 2 + seed))
    ours = compute(page, "diagnose", compute(page, "binned", splits, means, spreads))
    binned = normal_model(means, spreads).discretise(splits)
    assert ours["kappa"] == pytest.approx(binned.diagnose().kappa)
    assert np.allclose(ours["inverse"], np.linalg.pinv(binned.matrix))

    probabilities = LISTENER.observations.probabilities[:, 1]
    counts = rng.multinomial(
        2_000, (probabilities.T @ LISTENER.transitions @ probabilities).ravel() / 3
    )
    counts = counts.reshape(3, 3)
    unmixed = compute(page, "unmix", probabilities.T, counts / 2_000)
    assert np.allclose(unmixed["estimate"], by_pairs(probabilities, counts))


def test_degenerate_cases_are_recognised(page):
    assert compute(page, "stationary", np.eye(3)) is None
    assert compute(page, "stationary", [[1, 0, 0], [1, 0, 0], [0, 1, 0]]) == [1, 0, 0]
    assert compute(page, "diagnose", [[0.3, 0.3], [0.7, 0.7]])["rank"] == 1


@pytest.mark.parametrize("seed", range(2))
def test_baum_welch_never_falls(page, seed):
    rng, log = np.random.default_rng(seed), Reader(page, "em", "mouse").setup
    rewards, spread = log["rewards"], log["spread"]
    model, history = {"means": rng.uniform(0, 8, 3), "P": rng.dirichlet([1] * 3, 3)}, []
    for _ in range(6):
        result = compute(page, "baumWelch", model, rewards, spread)
        expected = log_likelihood(model["means"], model["P"], rewards, spread)
        assert result["logLikelihood"] == pytest.approx(expected)
        bandit = slb.SwitchingBandit(model["P"], normal_model(model["means"], spread))
        smoothed = slb.smooth_beliefs(bandit, [0] * len(rewards), rewards)
        assert np.allclose(result["smoothed"], smoothed)
        model, history = result["next"], [*history, result["logLikelihood"]]
    assert np.diff(history).min() > -1e-9


def test_they_fit_every_column(page):
    assert page.locator("[data-setup] [role=status]").count() == len(NAMES) + 2
    for width in (782, 320, 390):
        page.set_viewport_size(PHONE | {"width": width})
        page.wait_for_timeout(150)
        assert_fits(page)


def test_model(use, page):
    reader = use("model")
    reader.press("calm to lively: 0.01")
    moved = reader.slide("The chosen entry of P", (30, 0), "PageUp")
    assert moved == 0.11  # three pixels to a step, and no jump when the knob is taken
    reader.press("+0.01", "+0.01", "−0.01")
    P = reader.numbers(".panels td").reshape(3, 3)
    assert P[0].tolist() == [0.84, 0.04, 0.12]
    assert np.allclose(P.sum(axis=1), 1)
    reader.press("dance", "Step", "+1,000")
    expect(reader.host).to_contain_text("over 1,001 tracks")
    expect(reader.status).to_contain_text("heard dance")
    assert np.allclose(reader.numbers(".shares td")[3:], slb.stationary_distribution(P), atol=0.006)
    reader.press("Hide moods", "Run")
    expect(reader.host).not_to_contain_text("over 1,001 tracks")
    reader.press("Pause")
    expect(reader.status).not_to_contain_text(re.compile("calm|focused|lively"))
    expect(reader.host.locator(".shares tr:nth-of-type(2) td")).to_have_text(["?"] * 3)
    reader.press("Show moods")
    assert reader.numbers(".shares td").sum() == pytest.approx(2, abs=0.03)
    expect(page.locator("slb-model").last).to_contain_text("over 0 tracks")


def test_a_row_of_p_does_not_depend_on_the_way_that_the_slider_came(page):
    reader = Reader(page, "model", "keyboard")
    for key in ["End", "PageDown", *["ArrowLeft"] * 10]:
        reader.slide("The chosen entry of P", (0, 0), key)
    assert reader.numbers(".panels td")[:3].tolist() == [0.8, 0.17, 0.03]


def test_the_pictures_show_a_changed_bandit(page, tmp_path):
    bandit = slb.random_bandit(3, 6, 3, seed=0)
    names, E = ["model", "signatures", "pairs", "filter"], bandit.observations.probabilities
    with page.context.new_page() as tab:
        tab.goto(write(tmp_path, *(explorable(name, bandit) for name in names)))
        model, signatures, pairs, belief = (Reader(tab, name, "mouse") for name in names)
        assert np.allclose(model.numbers(".panels td"), bandit.transitions.ravel(), atol=0.006)
        assert np.allclose(signatures.numbers("td")[2:], E[:2, 0, 2], atol=0.006)
        assert np.allclose(pairs.numbers("table:last-child td"), bandit.transitions.flat, atol=6e-4)
        belief.press("save")
        assert np.allclose(belief.numbers("td")[3:6], E[:, 0, 2], atol=0.006)
        assert_fits(tab)


def test_no_label_is_covered_wherever_the_dots_are(page):
    signatures, belief = Reader(page, "signatures", "mouse"), Reader(page, "filter", "mouse")
    covered = signatures.host.evaluate(
        f"""(host) => {{
          const knobs = host.shadowRoot.querySelectorAll(".handle"), found = [];
          const press = (k, key) => knobs[k].dispatchEvent(new KeyboardEvent("keydown", {{key}}));
          press(0, "Home");
          for (let calm = 0; calm <= 10; calm++, press(0, "PageUp")) {{
            press(1, "Home");
            for (let focused = 0; focused <= 10; focused++, press(1, "PageUp")) {{
              found.push(...({COVERED})(host));
            }}
          }}
          return found;
        }}"""
    )
    page.emulate_media(reduced_motion="reduce")
    for name in ["save", "save", "save", "skip", "skip", "dance", "save", "save", "save"]:
        belief.press(name)
        covered += belief.host.evaluate(COVERED)
    page.emulate_media(reduced_motion="no-preference")
    assert covered == []


def test_signatures(use):
    reader = use("signatures")
    chance = reader.slide("Probability that a calm listener saves", (30, 30), "ArrowLeft")
    assert chance < 0.7
    sigma = np.linalg.svd([[1 - chance, 0.9], [chance, 0.1]])[1][-1]
    assert reader.numbers(".reading b") == pytest.approx([sigma, 1 / sigma], rel=0.005)
    for mood in ("calm", "focused"):
        assert reader.slide(f"Probability that a {mood} listener saves", (60, 60), "Home") == 0
    expect(reader.status).to_contain_text("rank 1")


@pytest.mark.filterwarnings("ignore:the log shows no step")
def test_pairs(use):
    reader = use("pairs")
    reader.press("Add 1", "Add 100", "Add 10,000")
    counts = reader.numbers("td small").astype(int).reshape(3, 3)
    assert counts.sum() == 10_101
    estimate = by_pairs(LISTENER.observations.probabilities[:, 1], counts)
    assert np.allclose(reader.numbers("table:nth-child(3) td"), estimate.ravel(), atol=0.0006)
    error = np.linalg.norm(estimate - LISTENER.transitions)
    assert reader.numbers("[role=status] b") == pytest.approx([error], abs=0.0006)
    assert error < 0.3
    reader.press("Reset")
    expect(reader.status).to_have_text("No pairs yet.")


def test_bins(use):
    reader = use("bins")
    splits = [1, reader.slide("Split 2", (90, 0), "PageUp")]
    assert splits[1] > 2
    model = normal_model(reader.setup["centres"], reader.setup["spreads"])
    truth = model.discretise(splits).diagnose()
    expected = pytest.approx([truth.kappa, truth.sigma_min, truth.kappa], rel=0.005, abs=0.0006)
    assert reader.numbers(".reading b") == expected
    reader.press("Remove a split")
    expect(reader.status).to_contain_text("The rank is too low")
    reader.press("Add a split", "Add a split")
    expect(reader.host.get_by_role("slider")).to_have_count(3)
    assert reader.slide("Split 1", (330, 0), "End") == 6.9  # past both of the others
    expect(reader.status).to_contain_text(re.compile(r"splits at [\d.]+, [\d.]+, 6\.90, κ is"))


@pytest.mark.parametrize("name", ["model", "signatures", "bins", "em"])
def test_a_knob_names_its_keys_and_reset_undoes_its_moves(page, name):
    reader = Reader(page, name, "keyboard")
    card = reader.host.locator(".card")
    opening = card.inner_text()
    reader.host.get_by_role("slider").first.press("PageDown")
    assert "Page Up" in card.evaluate("(card) => getComputedStyle(card, '::after').content")
    assert card.inner_text() != opening
    reader.press("Reset")
    assert card.inner_text() == opening


def test_one_key_adds_the_split_that_chapter_5_asks_for(page):
    reader = Reader(page, "bins", "keyboard")
    for knob, pages, arrows in ("Split 1", 3, 4), ("Split 2", 4, 6):
        for key in ["PageUp"] * pages + ["ArrowUp"] * arrows:
            reader.host.get_by_role("slider", name=knob).press(key)
    reader.press("Add a split")
    expect(reader.status).to_contain_text("splits at 2.70, 3.50, 4.30,")


def test_a_tap_adds_a_split_and_a_huge_kappa_is_written_briefly(page):
    reader = Reader(page, "bins", "touch")
    curves = reader.host.locator("svg").first
    curves.tap(position={"x": curves.bounding_box()["width"] / 2, "y": 130})
    expect(reader.status).to_contain_text("splits at 1.00, 2.00, 3.50,")
    reader.press("Remove a split")
    assert reader.slide("Split 2", (-70, 0)) < 0.6
    expect(reader.status).to_contain_text("κ is over 10⁶.")
    expect(reader.host).not_to_contain_text(re.compile(r",\d{3},\d{3}"))


def test_filter(use):
    reader = use("filter")
    reader.press("save", "dance", "skip", "play", "Undo")
    first, second = slb.filter_beliefs(LISTENER, ["folk", "dance"], [1, 0])
    P = LISTENER.transitions
    rows = [first @ P, [0.8, 0.7, 0.1], second, second @ P]
    assert np.allclose(reader.numbers("td"), np.ravel(rows), atol=0.006)
    expect(reader.status).to_contain_text("the greedy arm is folk")
    reader.press("Reset")
    assert np.allclose(reader.numbers("td"), 0.33)


def test_the_filter_moves_only_if_motion_is_welcome(page):
    reader = Reader(page, "filter", "keyboard")
    for preference, moving in [("reduce", 0), ("no-preference", 1)]:
        page.emulate_media(reduced_motion=preference)
        reader.press("save")
        assert reader.host.evaluate("(host) => host.shadowRoot.getAnimations().length") == moving


def test_em(use):
    reader = use("em")
    means = [3, 4, reader.slide("Starting mean of C", (0, -25), "PageUp")]
    assert means[2] == 6
    start = log_likelihood(
        means, 0.1 + 0.7 * np.eye(3), reader.setup["rewards"], reader.setup["spread"]
    )
    assert reader.numbers("[role=status] b") == pytest.approx([start], abs=0.06)
    reader.press("Step")
    assert reader.numbers("[role=status] b")[0] > start
    reader.press("Run")
    expect(reader.status).not_to_contain_text("Round 1:")
    reader.press("Back to start")
    expect(reader.status).to_contain_text("Round 0")


def test_em_ends_where_its_start_decides(page):
    reader, ends = Reader(page, "em", "keyboard"), []
    for _ in range(2):  # from 3, 4, 5 and then from 3, 6, 7
        reader.host.get_by_role("button", name="Step").evaluate(
            """(step) => {
              const {style} = step.getRootNode().host;
              style.display = "none";  // so that no round but the last is laid out
              while (step.ariaDisabled !== "true") step.click();
              style.display = "";
            }"""
        )
        expect(reader.status).to_contain_text("stopped rising")
        ends.append(reader.numbers("[role=status] b")[0])
        for name in "BBCC":
            reader.slide(f"Starting mean of {name}", (0, 0), "PageUp")
    assert ends[0] > ends[1] + 20
    for end in ends:
        expect(reader.host).to_contain_text(f"−{-end:.1f}")


def check_replay(reader, bandit, deal, pulls, step):
    rewards = [deal["pays"][arm][t] for t, arm in enumerate(pulls)]
    belief = slb.filter_beliefs(bandit, pulls, rewards)[step - 2] @ bandit.transitions
    shown = ", ".join(f"{b:.2f} {s}" for b, s in zip(belief, reader.setup["states"], strict=True))
    expect(reader.host.locator(".replay p")).to_contain_text(f"{step} the belief was {shown}.")
    advice = reader.setup["arms"][np.argmax(belief @ bandit.observations.means)]
    expect(reader.host.locator(".replay p")).to_contain_text(f"would have pulled {advice}")


def current_deal(reader):
    stored = reader.page.evaluate(f"localStorage['slb-game-{reader.setup['id']}']")
    return reader.setup["games"][stored.split(",").index("1")]


def test_the_game_plays(use, page):
    page.evaluate("localStorage.clear()")
    reader, pulls = use("game"), [0, 1, 2, 1]
    game, arms = reader.host, reader.setup["arms"]
    buttons = game.locator(".arms").bounding_box()
    assert buttons["y"] + buttons["height"] - game.bounding_box()["y"] < 100
    for t, arm in enumerate(pulls):
        expect(game.locator(".states")).to_have_count(0)
        reader.press(arms[arm])
        deal = current_deal(reader)
        expect(reader.status).to_contain_text(f"{arms[arm]} paid {deal['pays'][arm][t]:.4g}")
        expect(game.locator(".strip:not(.states)").first.locator(".coin")).to_have_count(t + 1)
    played = [pulls, *deal["rivals"]]
    scores = [sum(deal["pays"][arm][t] for t, arm in enumerate(row)) for row in played]
    expect(game.locator("section .total")).to_have_text([f"{score:.4g}" for score in scores])
    expect(reader.status).to_contain_text(f"You beat {int(scores[0] > scores[1])} of 1 rival")
    states = ", ".join(reader.setup["states"][state] for state in deal["states"])
    expect(game.locator(".states")).to_have_attribute("aria-label", states)
    assert reader.slide("Round of the replay", (100, 0), "End") == 4
    reader.press("Back", "Back", "Next")
    check_replay(reader, LISTENER, deal, pulls, step=3)
    assert_fits(page)
    reader.press("Play again")
    expect(game).to_contain_text("Round 1 of 4")


@pytest.mark.parametrize("splits", [None, [0.5, 2]])
def test_the_replay_filters_continuous_rewards(page, tmp_path, splits):
    law = slb.ContinuousModel([[norm(0, 1), expon()], [norm(2, 1), expon(scale=0.5)]])
    model = law if splits is None else law.discretise(splits)
    bandit = slb.SwitchingBandit([[0.9, 0.1], [0.3, 0.7]], model, initial=[0.2, 0.8])
    with page.context.new_page() as tab:
        tab.goto(write(tmp_path, play(bandit, {}, rounds=3, seed=len(splits or []))))
        reader, pulls = Reader(tab, "game", "keyboard"), [0, 1, 0]
        reader.press(*(reader.setup["arms"][arm] for arm in pulls), "Next", "Next")
        check_replay(reader, bandit, current_deal(reader), pulls, step=3)


def test_the_game_shows_rare_rewards_with_enough_digits(page, tmp_path):
    rates = np.array([[0.004, 0.001], [0.001, 0.0035]])
    clicks = slb.ObservationModel(np.stack([1 - rates, rates], axis=2), [0, 1])
    with page.context.new_page() as tab:
        world = slb.SwitchingBandit(np.full((2, 2), 0.5), clicks)
        tab.goto(write(tmp_path, play(world, {}, seed=0)))
        expect(tab.locator("slb-game .means td.best")).to_have_text(["0.0040", "0.0035"])


def test_a_reload_never_repeats_a_game_unannounced(page, tmp_path):
    with page.context.new_page() as tab:
        tab.goto(write(tmp_path, play(LISTENER, {}, rounds=12, seed=1)))
        game, seen = tab.locator("slb-game"), set()
        for number in range(10):
            expect(game).not_to_contain_text("repeat")
            game.get_by_role("button").first.evaluate(
                "(button) => { for (let t = 0; t < 12; t++) button.click(); }"
            )
            seen.add(game.locator("section .strip").first.get_attribute("aria-label"))
            if number % 3 == 0:
                tab.reload()
            else:
                game.get_by_role("button", name="Play again").press("Enter")
        assert len(seen) == 10
        expect(game.get_by_role("status")).to_contain_text("they now repeat")

        tab.add_init_script("Storage.prototype.setItem = () => { throw new Error('refused'); }")
        tab.evaluate("localStorage.clear()")
        tab.reload()
        expect(game.get_by_role("status")).to_contain_text("a game may repeat")
