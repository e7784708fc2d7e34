"""Context and people: against statsmodels and enumeration, in a file, and in a running policy."""

import itertools
import json
import re
from functools import partial

import changes
import kinds
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from changes import clicks, people, with_context
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit, logit

import slb
from slb.logs.verdict.order import LEVEL, order_p_value
from slb.model.context import Column, Context
from slb.model.log import checked_log
from slb.policies import BeliefOracle, FadingBelief, Planner, RoundRobin

pytestmark = pytest.mark.slow
BOTH = ["hour", "temperature"]


@pytest.fixture(scope="module")
def log():
    return with_context(np.random.default_rng(0), gap=2.5)


@pytest.fixture(scope="module")
def fit(log):
    return slb.fit_model(log, context=BOTH)


def test_gaussian_rewards_agree_with_markov_regression():
    rng = np.random.default_rng(0)
    x, states = rng.standard_normal(5_000), kinds.chain((1, 5_000), 0.03, rng)[0]
    y = rng.normal(2 * states + 0.8 * x, 1 + 0.5 * states)
    options = {"exog": x - x.mean(), "switching_exog": False, "switching_variance": True}
    theirs = sm.tsa.MarkovRegression(y, 2, **options).fit()
    ours = slb.fit_model(pd.DataFrame({"arm": 0, "reward": y, "x": x}), context=["x"])
    order, table = ours.bandit.observations.means[:, 0].argsort(), ours.summary()
    means, offsets = table.loc["mean"].iloc[order], ours.offsets.loc["x", "0"]
    assert ours.log_likelihood == pytest.approx(theirs.llf, abs=2)
    assert_allclose(ours.bandit.transitions[order, order[0]], theirs.params[:2], atol=0.001)
    assert_allclose(ours.standard_errors[order, order[0]], theirs.bse[:2], rtol=0.1)
    assert_allclose(means["estimate"], theirs.params[2:4], atol=0.01)
    assert_allclose((means["high"] - means["low"]) / 3.92, theirs.bse[2:4], rtol=0.1)
    assert np.polyfit(list(offsets.index), offsets, 1)[0] == pytest.approx(
        theirs.params[4], abs=0.02
    )
    smoothed = ours.states().iloc[:, 1 + order[0]]
    assert abs(smoothed - theirs.smoothed_marginal_probabilities[:, 0]).mean() < 0.003


def test_one_state_agrees_with_logistic_regression():
    rng = np.random.default_rng(0)
    x, device = rng.uniform(-1, 1, 20_000), rng.integers(3, size=20_000)
    chances = expit(1.5 * x + np.take([-1, 0, 1.5], device))
    log = clicks(rng, 0 * device, chances, x=x, device=np.take(["a", "b", "c"], device))
    theirs = sm.Logit(log["reward"], np.c_[x, np.eye(3)[device]]).fit(disp=0)
    ours = slb.fit_model(log, 1, context=["x", "device"])
    offsets, level = ours.offsets["0"], logit(ours.bandit.observations.means.item())
    slope, at_zero = np.polyfit(list(offsets["x"].index), offsets["x"], 1)
    found = [slope, *(level + at_zero + offsets["device"])]
    assert found == pytest.approx(theirs.params.tolist(), abs=0.02)
    assert ours.log_likelihood == pytest.approx(theirs.llf, abs=3)


STEP = st.tuples(st.integers(0, 3), st.sampled_from([0, 0.5, 1, np.nan]), st.sampled_from("ab?"))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(STEP, min_size=1, max_size=5))
def test_the_likelihood_is_a_sum_over_paths_of_tilted_probabilities(rows):
    plain, effects = slb.listener_bandit(), np.random.default_rng(0).normal(size=(2, 4))
    scores = np.array([0, 0.3, 1])
    context = Context([Column("day", ["a", "b"], [])], effects, np.zeros(2), scores)
    bandit = slb.SwitchingBandit(plain.transitions, plain.observations, plain.initial, context)
    total = 0
    for path in itertools.product(range(3), repeat=len(rows)):
        chance = plain.initial[path[0]] * plain.transitions[path[:-1], path[1:]].prod()
        for state, (arm, reward, day) in zip(path, rows, strict=True):
            offset = dict(zip("ab", effects[:, arm], strict=True)).get(day, 0)
            weights = plain.observations.probabilities[state, arm] * np.exp(offset * scores)
            chance *= 1 if np.isnan(reward) else weights[int(2 * reward)] / weights.sum()
        total += chance
    table = pd.DataFrame(rows, columns=["arm", "reward", "day"])
    assert slb.log_likelihood(bandit, table) == pytest.approx(np.log(total))


def test_states_are_found_behind_a_context_and_everything_allows_for_it(log, fit):
    assert (fit.verdict, fit.cause, len(fit.bandit.initial)) == ("switching", None, 2)
    rates = fit.summary().loc["transition"].iloc[1:3]
    assert ((rates["low"] < 0.02) & (rates["high"] > 0.02)).all()
    assert max((fit.states()["state"] == log["truth"] ^ k).mean() for k in (0, 1)) > 0.9
    assert fit.check()["agrees"].mean() > 0.8
    assert slb.log_likelihood(fit.bandit, log) == pytest.approx(fit.log_likelihood)
    hours = fit.offsets.loc["hour"].mean(axis=1)
    assert hours.iloc[17:].mean() - hours.iloc[:17].mean() == pytest.approx(1.4, abs=0.3)


def test_the_report_and_the_plot_show_the_effects(fit):
    assert all(column in repr(fit).partition("by context")[2] for column in BOTH)
    panels = {ax.get_xlabel(): ax for ax in fit.plot().figure.axes}
    cold, warm = np.transpose([line.get_ydata()[[2, -3]] for line in panels["temperature"].lines])
    assert cold[0] > warm[0] + 0.2 and warm[1] > cold[1] + 0.2 and "hour" in panels
    plt.close("all")


@pytest.mark.parametrize("family", ["categorical", "gaussian", "binned"])
def test_a_context_that_explains_everything_leaves_no_evidence(family):
    log = with_context(np.random.default_rng(1), gaussian=family != "categorical")
    assert slb.fit_model(log, 1, family=family).p_value < 1e-6
    assert slb.fit_model(log, 1, context=BOTH, family=family).verdict == "no evidence"


def test_a_context_that_moves_the_spread_of_the_ranks_leaves_no_evidence():
    for seed in range(3):
        log = with_context(np.random.default_rng(seed), gaussian=True)
        assert order_p_value(checked_log(log), [log[name] for name in BOTH]) > LEVEL


def days_that_differ(rng):
    day = np.arange(6_000) // 20
    return clicks(rng, rng.integers(2, size=6_000), rng.random(300)[day], day=day)


EXPLAINED = {
    "the hour and the weather": (with_context, BOTH),
    "the same, Gaussian": (partial(with_context, gaussian=True), BOTH),
    "300 days with levels of their own": (days_that_differ, ["day"]),
}


@pytest.mark.study
@pytest.mark.parametrize("name", EXPLAINED)
def test_the_level_holds_with_a_context_that_explains_everything(name):
    kind, columns = EXPLAINED[name]
    logs = (kind(np.random.default_rng([1, seed])) for seed in range(200))
    found = [order_p_value(checked_log(log), [log[each] for each in columns]) for log in logs]
    counts = np.histogram(found, [0, LEVEL, 0.05, 0.25, 0.5, 0.75, 1])[0]
    print("|", " | ".join([name, *map(str, counts)]), "|")
    assert counts[0] <= 4


def test_people_may_react_to_a_column_in_opposite_ways():
    rng = np.random.default_rng(0)
    away, sequence = kinds.chain((30, 150), 0.04, rng), np.arange(30).repeat(150)
    rewards = rng.normal(rng.normal(0, 2, (30, 1)) * away).ravel()
    log = pd.DataFrame({"arm": 0, "reward": rewards, "sequence": sequence, "away": away.ravel()})
    assert order_p_value(checked_log(log)) < LEVEL < order_p_value(checked_log(log), [log["away"]])


@pytest.mark.parametrize("values", [[False, True], [0, "x"], pd.to_timedelta([1, 2], "s")])
def test_a_column_of_any_type_is_a_context_and_true_is_one(values):
    rng = np.random.default_rng(0)
    side = rng.integers(2, size=1_000)
    column = pd.Series(values).take(side).to_numpy()
    log = pd.DataFrame({"arm": 0, "reward": 1 * (rng.random(1_000) < 0.2 + 0.6 * side)})
    fit = slb.fit_model(log.assign(side=column), 1, context=["side"])
    assert np.ptp(fit.offsets["0"]) == pytest.approx(2 * logit(0.8), abs=0.4) and repr(fit)
    if values[1] is True:
        assert slb.log_likelihood(fit.bandit, log.assign(side=side)) == pytest.approx(
            fit.log_likelihood
        )


def test_what_could_have_been_missed_allows_for_the_context():
    log = pd.DataFrame({"arm": 0, "reward": np.random.default_rng(0).integers(2, size=3_000)})
    log["day"] = log.index // 20
    texts = (repr(slb.fit_model(log, 1, context=names)) for names in ([], ["day"]))
    plain, by_day = (float(re.search(r"switch between ([\d.]+)", text)[1]) for text in texts)
    assert by_day < plain - 0.05


def test_a_useless_context_changes_almost_nothing():
    rng = np.random.default_rng(0)
    log = kinds.two_states(kinds.coins, rng).set_axis(["arm", "reward", "sequence"], axis=1)
    log = log.assign(noise=rng.random(len(log)), colour=rng.choice(list("rgb"), len(log)))
    plain, other = (slb.fit_model(log, 2, context=names) for names in ([], ["Noise", "colour"]))
    assert_allclose(other.bandit.transitions, plain.bandit.transitions, atol=0.002)
    assert abs(other.offsets).max(axis=None) < 0.4 and plain.offsets.empty


@pytest.mark.parametrize(
    ("change", "names", "words"),
    [
        (lambda log: log, ["minute"], "needs the context 'minute', but it got"),
        (lambda log: log, ["reward"], "known before the pull"),
        (lambda log: log.assign(hour=log["hour"].mask(log.index == 7)), BOTH, "blank in row 7"),
        (lambda log: log.assign(when=log.index.astype(str) + "h"), ["when"], "such as the hour"),
        (lambda log: log.assign(temperature=1 / log["hour"]), BOTH, "not a finite number"),
    ],
)
def test_a_context_that_cannot_be_used_is_refused_with_the_cause(log, change, names, words):
    with pytest.raises(ValueError, match=words):
        slb.fit_model(change(log), context=names)


def test_the_model_is_saved_whole_and_a_damaged_file_is_refused(log, fit, tmp_path):
    fit.bandit.save(path := tmp_path / "model.json")
    again = slb.SwitchingBandit.load(path)
    assert_allclose(slb.smooth_beliefs(again, log), fit.states().iloc[:, 1:])
    document = json.loads(path.read_bytes())
    assert document["format_version"] == 3
    document["context"]["columns"][0]["levels"].pop()
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match=r"damaged.*do not fit together"):
        slb.SwitchingBandit.load(path)


def test_nothing_that_lacks_the_context_ignores_it(log, fit):
    model, columns = fit.bandit, (log["arm"], log["reward"])
    typical = slb.SwitchingBandit(model.transitions, model.observations, model.initial)
    for call in [
        lambda: slb.filter_beliefs(model, *columns),
        lambda: slb.decode_states(model, log.drop(columns="hour")),
        lambda: slb.predict_rewards(model, log),
        lambda: slb.simulate(model, RoundRobin(), 10, seed=0),
        lambda: slb.simulate(slb.match_states(model, typical), RoundRobin(), 10, seed=0),
        lambda: slb.simulate(typical, BeliefOracle(model), 10, seed=0),
        lambda: slb.compare(model, {"it": RoundRobin()}, 10),
        lambda: slb.replay(np.eye(2), {"it": FadingBelief(model, 0.9)}),
        lambda: slb.evaluate({"it": BeliefOracle(model)}, *columns, 0.5),
        lambda: BeliefOracle(model).start(model.observations, 9, np.random.default_rng(0)),
        lambda: Planner(model),
    ]:
        with pytest.raises(ValueError, match="context"):
            call()


# People.

PEOPLE = {
    "100 people of 150 steps": (people, 0.05),
    "70 people of 100 steps": (partial(people, shape=(70, 100), leave=0.07), 0.07),
    "arms that move together": (partial(people, together=True), 0.05),
    "two kinds of people": (changes.two_kinds_of_people, 0.05),
    "Gaussian": (partial(people, shape=(40, 100), gaussian=True, together=True), 0.05),
}


def test_people_who_differ_get_offsets_and_no_extra_states():
    log = people(np.random.default_rng(0), (50, 120))
    log["sequence"] = "user " + log["sequence"].astype(str)
    fit, levels = slb.fit_model(log), logit(log.groupby("sequence")["reward"].mean())
    assert fit.switching and len(fit.bandit.initial) == 2 and "sequences differ" in repr(fit)
    assert fit.offsets.loc["sequence"].mean(axis=1).corr(levels) > 0.95
    assert 1 - fit.bandit.transitions.trace() / 2 == pytest.approx(0.05, abs=0.012)
    assert slb.fit_model(log, 2, people=False).offsets.empty


def test_a_person_with_several_sequences_is_a_context_even_as_a_number():
    log = people(np.random.default_rng(0), (50, 120))
    log = log.assign(person=log["sequence"], sequence=log.index // 40)
    fit = slb.fit_model(log, 2, context=["person"])
    assert fit.offsets.index.unique("column").tolist() == ["person"]
    assert fit.offsets.mean(axis=1).std() == pytest.approx(1.2, abs=0.3)


def test_people_who_are_alike_get_no_offsets():
    fit = slb.fit_model(people(np.random.default_rng(0), (60, 100), leave=0.01, spread=0))
    assert fit.offsets.empty and len(fit.bandit.initial) == 2


@pytest.mark.study
@pytest.mark.parametrize("name", PEOPLE)
def test_with_people_who_differ_the_default_fit_has_the_right_states_and_switch_rate(name):
    """A fit with the wrong number of states counts as two intervals that miss."""
    kind, rate = PEOPLE[name]
    fits = (slb.fit_model(kind(np.random.default_rng(seed))) for seed in range(100, 200))
    right = [fit.summary() for fit in fits if fit.switching and len(fit.bandit.initial) == 2]
    rows = pd.concat(summary.loc["transition"].iloc[1:3] for summary in right)
    ratio = rows["estimate"].mean() / rate
    covered = ((rows["low"] < rate) & (rate < rows["high"])).sum() / 200
    print(f"| {name} | {len(right)} | {ratio:.2f} | {covered:.1%} |")
    assert len(right) >= 90 and abs(ratio - 1) < 0.15 and covered >= 0.88


# Advice.


def world(seed, gap, steps=8_000):
    """Return the context, and what both arms would pay. The best arm depends on the hour."""
    rng = np.random.default_rng(seed)
    hour, states = rng.integers(24, size=steps), kinds.chain((1, steps), 0.02, rng)[0]
    level = np.where(hour >= 12, 1, -1) + gap * (states - 0.5)
    return hour, 1.0 * (rng.random((steps, 2)) < expit(np.outer(level, [-1, 1])))


def random_log(hour, table):
    arms = np.random.default_rng(9).integers(2, size=len(hour))
    paid, labels = table[np.arange(len(hour)), arms], np.take(["tea", "wine"], arms)
    return pd.DataFrame({"arm": labels, "reward": paid, "hour": hour, "propensity": 0.5})


@pytest.mark.parametrize(("gap", "name"), [(0, "best arm for the context"), (3, "belief")])
def test_the_advised_policy_is_given_the_context_and_earns_its_estimate(gap, name, tmp_path):
    advice = slb.recommend(random_log(*world(0, gap)), context=["hour"])
    assert advice.name == name and "'hour'" in advice.text
    policy, paid = advice.policy, []
    with pytest.raises(ValueError, match="needs the context 'hour'"):
        policy.choose()
    for t, (hour, row) in enumerate(zip(*world(1, gap, 1_500), strict=True)):
        arm = policy.choose(context={"hour": hour})
        if t == 700:  # while a reward is awaited
            policy.save(tmp_path / "policy.json")
            policy = slb.load_policy(tmp_path / "policy.json")
        paid.append(row[int(arm == "wine")])
        policy.learn(arm, paid[-1])
    assert np.mean(paid) == pytest.approx(advice.table["reward"][name], abs=0.04)


def test_the_running_policy_follows_the_filter_with_its_context(log, fit):
    from slb.logs.deployment import RunningPolicy
    from slb.logs.evaluating.in_context import choices_in_context

    rule = FadingBelief(fit.bandit, 0.9, weight=3)
    policy, part = RunningPolicy(rule, fit.bandit, [0, 1], [0, 1]), log[:200]
    table = 1.0 * (np.random.default_rng(0).random((200, 2)) < 0.5)
    arms = []
    for t, row in part.iterrows():
        arms.append(policy.choose(context=row))
        policy.learn(arms[-1], table[t, arms[-1]])
    assert arms == next(choices_in_context([rule], checked_log(part), table)).tolist()
    played = part.assign(arm=arms, reward=table[np.arange(200), arms])
    belief = slb.filter_beliefs(fit.bandit, played)[-1] @ fit.bandit.transitions
    assert policy._run.belief() == pytest.approx(belief)


def test_the_running_policy_learns_a_new_persons_tastes():
    rng = np.random.default_rng(0)
    arms, person = rng.integers(3, size=(80, 100)), np.arange(80).repeat(100)
    tastes = np.take_along_axis(expit(rng.normal(0, 1.5, (80, 3))), arms, axis=1)
    policy = slb.recommend(clicks(rng, arms, tastes, sequence=person, propensity=1 / 3)).policy
    last = []
    for person in range(12):
        for _ in range(80):
            arm = policy.choose(sequence=person)
            policy.learn(arm, rng.random() < (0.85 if arm == person % 3 else 0.2), sequence=person)
        last.append(arm == person % 3)
    assert sum(last) >= 10
