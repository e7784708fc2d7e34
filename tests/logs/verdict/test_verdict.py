"""The verdict: a visible cause where there is one, and states where nothing visible explains."""

import re
from functools import partial

import changes
import kinds
import numpy as np
import pandas as pd
import pytest
from changes import CAUSES, clicks
from folders import SHARED
from scipy.stats import norm
from scipy.stats import t as student
from worlds import COINS, constant_blends, fixed_states, log_of, rare_clicks

import slb

pytestmark = pytest.mark.slow
real_data = pytest.mark.skipif(not SHARED.is_dir(), reason="the data are not on this machine")
LISTENER = slb.listener_bandit()


def fitted(kind, seed=0, **options):
    log = kind(np.random.default_rng(seed))
    return slb.fit_model(log, **options) if "arm" in log else slb.fit_model(**log, **options)


def opening(fit):
    return repr(fit).partition("\n\n")[0].splitlines()


FINDINGS = {
    "a line, among people who differ": "gradual trend",
    "24 hours": "cycle of about 24 steps",
    "weekends": "cycle of about 280 steps",
    "evenings, at irregular times": "cycle of about 24 hours",
    "sessions that tire": "position in its sequence",
    "fatigue, random arms": "same arm was pulled recently",
    "fatigue, arms in runs": "same arm was pulled recently",
    "rows logged twice": "logged twice",
    "each person leaves for good": "never return",
    "each person's own trend": "trend in each sequence",
    "each person's own time zone": "about 24 steps, at each sequence's own phase",
}


@pytest.mark.parametrize("name", FINDINGS)
def test_a_visible_cause_is_named_in_three_sentences(name):
    fit = fitted(CAUSES[name][1], n_states=2)
    assert (fit.verdict, fit.cause) == ("changing", CAUSES[name][0])
    assert not fit.switching and not fit.best_arm_switches
    assert len(opening(fit)) == 3 and FINDINGS[name] in opening(fit)[1]
    assert "Transitions from" not in repr(fit)


@pytest.mark.study
@pytest.mark.parametrize("name", CAUSES)
def test_a_visible_cause_is_named_in_nine_logs_of_ten(name):
    fits = [fitted(CAUSES[name][1], seed) for seed in range(100, 120)]
    named = sum((fit.verdict, fit.cause) == ("changing", CAUSES[name][0]) for fit in fits)
    print(f"| {name} | {CAUSES[name][0]} | {named} |")
    assert named >= 18


def test_a_change_is_placed_where_it_happened():
    fit = fitted(partial(changes.over_time, lambda time, rng: np.sign(time - 1_500.5)))
    row = int(re.search(r"at about row ([\d,]+)", repr(fit))[1].replace(",", ""))
    assert (fit.verdict, fit.cause) == ("changing", "one change") and abs(row - 1_500) < 30


def test_a_change_at_the_same_trial_of_every_subject_is_one_change():
    rng = np.random.default_rng(0)
    arms, subject = changes.sessions(rng, 30, 120)
    chances = np.where(arms == (np.arange(120) >= 80), 0.8, 0.2)
    fit = slb.fit_model(clicks(rng, arms, chances, sequence=subject), 2)
    assert fit.cause == "one change" and "step 80 of each sequence" in repr(fit)


def test_a_cycle_and_states_are_both_found_and_the_states_are_right():
    fit = fitted(changes.states_and_a_cycle)
    assert (fit.verdict, fit.cause, len(fit.bandit.initial)) == ("switching", "cycle", 2)
    assert "cycle of about 100 steps" in repr(fit)
    assert 1 - fit.bandit.transitions.trace() / 2 == pytest.approx(0.02, abs=0.006)


@pytest.mark.parametrize("kind", [changes.sorted_batches, changes.late_misses])
def test_rows_out_of_order_are_named_as_a_possible_cause(kind):
    assert "written late, or in sorted batches" in repr(fitted(kind, n_states=2))


STATES = {
    name: kinds.SWITCHING[name]
    for name in ["coins", "money that is mostly zero", "counts", "states in a cycle"]
} | {
    "people with levels of their own": kinds.SWITCHING["people with levels of their own"],
    "the size of purchases": changes.purchases,
    "slow states": partial(kinds.two_states, kinds.coins, shape=(1, 4_000), leave=0.003),
    "200 sessions of 20 steps": partial(
        kinds.two_states, partial(kinds.coins, gap=0.5), shape=(200, 20), leave=0.05
    ),
}


@pytest.mark.parametrize("name", STATES)
def test_hidden_states_are_switching_and_get_no_cause(name):
    fit = fitted(STATES[name], n_states=3 if "cycle" in name else 2)
    assert (fit.verdict, fit.cause, fit.best_arm_switches) == ("switching", None, True)
    assert len(opening(fit)) == 3 and "sorted batches" not in repr(fit)
    assert "cannot determine" not in repr(fit)


@pytest.mark.study
@pytest.mark.parametrize("name", STATES)
def test_hidden_states_are_switching_in_nine_logs_of_ten(name):
    fits = [fitted(STATES[name], seed) for seed in range(100, 120)]
    found = sum(fit.switching for fit in fits)
    print(f"| {name} | {found} | {sum(fit.cause is not None for fit in fits)} |")
    assert found >= 18


@pytest.mark.parametrize("n_states", [6, 12])
def test_too_many_states_do_not_hide_that_the_log_switches(n_states):
    fit = slb.fit_model(**log_of(LISTENER, 1, 3_000, 0), n_states=n_states)
    assert (fit.verdict, fit.cause, len(fit.bandit.initial)) == ("switching", None, n_states)
    assert "may not suit" in opening(fit)[1] and "second search chose 3 states" in opening(fit)[2]


@pytest.mark.parametrize("name", ["24 hours", "each person leaves for good"])
def test_too_many_states_do_not_hide_a_cause(name):
    fit = fitted(CAUSES[name][1], n_states=6)
    assert fit.verdict == "changing" and FINDINGS[name] in repr(fit)


def test_a_known_law_may_have_two_states_that_pay_alike():
    law = slb.random_bandit(3, 4, 2, seed=1).observations
    log = log_of(slb.SwitchingBandit(0.97 * np.eye(3) + 0.01, law), 1, 20_000, 0)
    assert slb.fit_model(**log, observations=law).switching


MEANS = np.array([[0.8, 0.2, 0.5], [0.2, 0.8, 0.4], [0.3, 0.25, 0.9], [0.1, 0.1, 0.1]])
STEPS = np.arange(3_000)


def gaussian_law(means):
    return slb.ContinuousModel([[norm(mean, 0.35) for mean in row] for row in means])


def gaussian_log(rng, states, means=MEANS, level=0):
    arms = rng.integers(3, size=3_000)
    return pd.DataFrame({"arm": arms, "reward": rng.normal(means[states, arms] + level, 0.35)})


def two_states(rng, **options):
    return gaussian_log(rng, kinds.chain((1, 3_000), 0.03, rng)[0].astype(int), **options)


@pytest.mark.parametrize("given", [{"n_states": 3}, {"observations": gaussian_law(MEANS)}])
def test_spare_states_do_not_make_a_change_for_good_come_back(given):
    def onsets(rng):
        states = 1 * (rng.integers(20, 130, 20).repeat(150) < STEPS % 150)
        return gaussian_log(rng, states).assign(sequence=STEPS // 150)

    assert [fitted(onsets, seed, **given).cause for seed in range(2)] == ["one change"] * 2


def test_too_few_states_do_not_invent_a_trend():
    def slow(rng):
        return gaussian_log(
            rng, ((rng.random(3_000) < 0.005) * rng.integers(1, 3, 3_000)).cumsum() % 3
        )

    fits = [fitted(slow, seed, n_states=2) for seed in range(3)]
    assert [(fit.verdict, fit.cause) for fit in fits] == [("switching", None)] * 3


@pytest.mark.parametrize("seed", range(3))
def test_a_state_that_is_never_visited_has_no_say_in_the_best_arm(seed):
    means = np.array([[0.9, 0.6, 0.5], [0.5, 0.2, 0.1], [0.1, 0.2, 0.9]])
    fit = fitted(partial(two_states, means=means), seed, observations=gaussian_law(means))
    assert fit.switching and not fit.best_arm_switches
    assert "There are 3 states" not in repr(fit) and "Standard deviations" not in repr(fit)


def test_with_a_known_law_the_best_arm_switches_where_it_does():
    assert fitted(two_states, observations=gaussian_law(MEANS[:3])).best_arm_switches


def test_a_law_that_does_not_suit_the_log_is_doubted():
    fit = fitted(two_states, observations=gaussian_law(MEANS[2:]))
    assert fit.switching and "may not suit this log" in repr(fit)


@pytest.mark.study
def test_a_large_change_does_not_hide_states_and_stairs_are_not_states():
    with_change = partial(two_states, means=MEANS / 2, level=0.8 * (STEPS > 1_500))
    found = [fitted(with_change, seed).switching for seed in range(100, 120)]
    stairs = partial(gaussian_log, states=STEPS // 750)
    invented = [fitted(stairs, seed).switching for seed in range(100, 120)]
    print(f"| {sum(found)} | {sum(invented)} |")
    assert sum(found) >= 18 and sum(invented) <= 1


@pytest.mark.study
def test_bins_miss_about_a_quarter_of_changes_of_variance_and_name_the_remedy():
    fits = [fitted(kinds.SWITCHING["only the variance switches"], seed) for seed in range(60)]
    missed = [fit for fit in fits if not fit.switching]
    print(f"| {len(missed)} of {len(fits)} |")
    assert 10 <= len(missed) <= 20
    assert sum('try family="gaussian"' in repr(fit) for fit in missed) >= 0.8 * len(missed)


def test_short_sessions_of_a_reactive_policy_are_found():
    def sessions(rng):
        states, time = kinds.chain((200, 20), 0.05, rng), iter(range(20))

        def pay(each, arm):
            return rng.random(200) < np.where(states[:, next(time)] == arm, 0.75, 0.25)

        return kinds.play("keep until a miss", pay, (200, 20, 2), rng)

    assert sum(fitted(sessions, seed, n_states=2).switching for seed in range(5)) >= 4


@pytest.mark.parametrize("family", ["gaussian", "binned"])
def test_states_that_differ_only_in_spread_show_it_and_keep_their_best_arm(family):
    law = slb.ContinuousModel([[norm(0, spread), norm(1, spread)] for spread in (1, 4)])
    log = log_of(slb.SwitchingBandit([[0.98, 0.02], [0.02, 0.98]], law), 1, 5_000, 0)
    fit = slb.fit_model(**log, n_states=2, family=family)
    assert fit.switching and not fit.best_arm_switches
    assert "no evidence that the best arm switches" in repr(fit)
    shown = np.loadtxt(repr(fit).partition("Standard deviations\n")[2].splitlines()[1:])[:, 1:]
    assert np.sort(shown) == pytest.approx(np.array([[1, 4]] * 2), rel=0.3)


def test_equal_arms_that_move_together_have_no_best_arm_that_switches():
    def together(rng):
        chances = np.where(kinds.chain((1, 3_000), 0.02, rng), 0.8, 0.2)
        return clicks(rng, rng.integers(4, size=(1, 3_000)), chances)

    fits = [fitted(together, seed, n_states=2) for seed in range(8)]
    assert all(fit.switching and not fit.best_arm_switches for fit in fits)


def test_one_coin_shows_four_states_in_a_long_log():
    chances = np.array([0.05, 0.35, 0.65, 0.95])
    law = slb.ObservationModel(np.c_[1 - chances, chances][:, None], [0, 1])
    bandit = slb.SwitchingBandit(0.98 * np.eye(4) + 0.005, law)
    run = slb.simulate(bandit, slb.policies.RoundRobin(), 15_000, seed=0)
    fit = slb.fit_model(None, run.rewards, 4)
    means = fit.summary().loc["mean"].sort_values("estimate")
    assert means["estimate"].tolist() == pytest.approx(chances, abs=0.03)
    assert means["determined"].all() and "cannot" not in repr(fit)


def test_people_who_leave_after_two_misses_are_no_evidence():
    rng = np.random.default_rng(0)
    arms, sequence = changes.sessions(rng, 400, 40)
    log = clicks(rng, arms, 0.7, sequence=sequence)
    twice = log["reward"].rolling(2).sum().eq(0) & log["sequence"].diff().eq(0)
    has_left = twice.groupby(sequence).cumsum() - twice > 0
    assert slb.fit_model(log[~has_left], 1).verdict == "no evidence"


@pytest.mark.parametrize("labels", [[0, 1], [0, 2, 0, 2, 1]])
def test_an_arm_that_carries_over_to_the_next_step_is_found(labels):
    rng = np.random.default_rng(0)
    arms = np.take(labels, (rng.random(3_000) < 0.25).cumsum() % len(labels))
    rewards = rng.normal(1.5 * np.roll(arms > 0, 1))
    assert slb.fit_model(arms, rewards, 2).cause == "recent pulls"


def test_fixed_favourites_are_not_a_best_arm_that_switches():
    rng = np.random.default_rng(0)
    arms, sequence = changes.sessions(rng, 80, 50)
    is_favourite = arms == rng.integers(2, size=(80, 1))
    chances = 0.1 + 0.4 * is_favourite + 0.4 * kinds.chain((80, 50), 0.03, rng)
    fit = slb.fit_model(clicks(rng, arms, chances, sequence=sequence))
    assert fit.verdict != "no evidence" and not fit.best_arm_switches


def test_blocks_whose_arms_differ_are_not_called_equal():
    rng = np.random.default_rng(0)
    arms, block = changes.sessions(rng, 40, 50)
    chances = np.where(arms == np.arange(40)[:, None] % 2, 0.8, 0.2)
    fit = slb.fit_model(clicks(rng, arms, chances, sequence=block))
    assert fit.verdict == "no evidence" and "cannot tell the arms apart" not in repr(fit)


@real_data
def test_real_people_give_two_states_that_one_can_quote():
    names = {"arm": "choice", "reward": "outcome", "sequence": "subject", "time": "trial"}
    fit = slb.fit_model(slb.read_log(SHARED / "reversal/logs.csv", **names, missing="keep"))
    assert (fit.verdict, fit.cause, fit.best_arm_switches) == ("switching", None, True)
    assert np.sort(fit.bandit.observations.means[:, 0]) == pytest.approx([0.18, 0.79], abs=0.01)
    assert fit.summary().loc[["transition", "mean"], "determined"].all()


# With the reward law known.


@pytest.mark.parametrize("law", [LISTENER.observations, None])
def test_a_known_law_is_kept_and_its_chain_is_the_likeliest(law):
    law = law or slb.ContinuousModel([[student(3, 2 * state)] for state in range(3)])
    bandit = slb.SwitchingBandit(LISTENER.transitions, law)
    run = slb.simulate(bandit, slb.policies.EpsilonGreedy(1), 5_000, seed=0)
    fit = slb.fit_model(run.arms, run.rewards, observations=law)
    alone = slb.estimate_transitions(law, run.arms, run.rewards)
    assert (fit.verdict, fit.cause) == ("switching", None) and fit.bandit.observations is law
    assert fit.bandit.transitions == pytest.approx(alone.transitions, abs=0.002)
    assert fit.standard_errors == pytest.approx(alone.standard_errors, rel=0.15)
    assert fit.check()["agrees"].mean() > 0.7 and "Transitions from" in repr(fit)
    assert (fit.states()["state"] == run.states).mean() > 0.7


@pytest.mark.filterwarnings("ignore:the log shows no step")
@pytest.mark.parametrize("world", [fixed_states, constant_blends, rare_clicks])
def test_with_a_known_law_it_says_no_where_nothing_switches(world):
    law, log = world(0)
    assert slb.fit_model(**log, observations=law).verdict == "no evidence"


def test_with_a_known_law_it_says_yes_on_short_sequences_and_names_a_clock():
    bandit = slb.SwitchingBandit([[0.9, 0.1], [0.2, 0.8]], COINS, [0.9, 0.1])
    assert slb.fit_model(**log_of(bandit, 2_000, 10, 0), observations=COINS).switching
    paid = np.random.default_rng(0).random(4_000) < np.where(np.arange(4_000) % 24 < 12, 0.9, 0.2)
    fit = slb.fit_model(None, paid, observations=COINS)
    assert (fit.verdict, fit.cause) == ("changing", "cycle")


def test_a_known_law_takes_no_other_description_of_the_rewards():
    log = pd.DataFrame({"arm": 0, "reward": [0, 1] * 20, "hour": [1, 1, 2, 2] * 10})
    for options in {"n_states": 3}, {"family": "binned"}, {"context": ["hour"]}:
        with pytest.raises(ValueError, match="omit n_states, family and context"):
            slb.fit_model(log, observations=COINS, **options)
