"""Continuous rewards, and everything downstream of a binned or clustered model."""

import inspect
import math
import pickle

import numpy as np
import pytest
from oracles import Wrapped
from scipy import stats

import slb
from slb import policies

P = np.array([[0.9, 0.08, 0.02], [0.03, 0.9, 0.07], [0.1, 0.02, 0.88]])
MIXED = slb.ContinuousModel(
    [
        [stats.norm(-1, 0.7), stats.uniform(2, 3)],
        [stats.expon(scale=0.8), stats.t(5, loc=-1)],
        [stats.poisson(4), stats.gamma(2, scale=0.5)],
    ],
    state_names=["low", "middle", "high"],
    arm_names=["left", "right"],
)
MEANS = np.array([[-1, 3.5], [0.8, -1], [4, 1]])
BINNED = MIXED.discretise([-1, 0, 1, 2, 4])
STARS = slb.ObservationModel(
    slb.random_bandit(3, 2, 6, seed=0).observations.probabilities, [5, 1, 4, 2, 0, 3]
)
COARSE = {
    "binned": BINNED,
    "binned and clustered": BINNED.cluster([0, 0, 1, 1, 2, 2]),
    "clustered": STARS.cluster(slb.choose_clusters(STARS, 3)),
}


@pytest.fixture(params=COARSE)
def bandit(request):
    return slb.SwitchingBandit(P, COARSE[request.param])


def single(law):
    return slb.ContinuousModel([[law]])


def test_bins_have_closed_forms():
    model = slb.ContinuousModel([[stats.expon()], [stats.uniform(0, 4)], [stats.poisson(1)]])
    e = math.exp(-1)
    expected = [[1 - e, e - e**2, e**2], [0.25, 0.25, 0.5], [2 * e, e / 2, 1 - 2.5 * e]]
    assert model.discretise([1, 2]).probabilities[:, 0] == pytest.approx(np.array(expected))


def test_coarsening_keeps_the_means_the_range_and_the_names():
    for model in (MIXED, BINNED, COARSE["binned and clustered"], BINNED.perturb(0.1, seed=0)):
        assert model.means == pytest.approx(MEANS)
        assert model.reward_range == pytest.approx((stats.t(5, -1).ppf(0.001), 11))
        assert (model.state_names[2], model.arm_names[1]) == ("high", "right")
    assert COARSE["clustered"].means == pytest.approx(STARS.probabilities @ [5, 1, 4, 2, 0, 3])
    assert single(stats.beta(9, 9)).reward_range == (0, 1)


def test_both_far_tails_keep_their_precision():
    table = single(stats.norm()).discretise([-30, -20, 20, 30]).probabilities[0, 0]
    far, near = (math.erfc(z / math.sqrt(2)) / 2 for z in (30, 20))
    assert table == pytest.approx([far, near, 1, near, far], rel=1e-9, abs=0)


def test_a_reward_on_a_split_goes_to_the_lower_bin():
    splits = np.array([-1.0, 0, 1, 2, 4])
    assert BINNED.outcomes(splits).tolist() == [0, 1, 2, 3, 4]
    assert BINNED.outcomes(np.nextafter(splits, 9)).tolist() == [1, 2, 3, 4, 5]
    assert BINNED.outcomes([-1e300, 1e300]).tolist() == [0, 5]
    assert COARSE["binned and clustered"].outcomes(splits).tolist() == [0, 0, 1, 1, 2]


@pytest.mark.parametrize(
    "splits", [[], [0], [1], [-9, -8], [8, 9], [-1e3, -1e-3, 0, 1e-3, 1e3], [1, 1 + 1e-11]]
)
@pytest.mark.parametrize("law", [stats.norm(), stats.uniform(), stats.bernoulli(0.5)])
def test_each_reward_value_lies_in_its_own_bin(law, splits):
    binned = single(law).discretise(splits)
    assert binned.outcomes(binned.reward_values).tolist() == list(range(len(splits) + 1))


@pytest.mark.parametrize(
    "law",
    [
        stats.poisson(3),
        stats.poisson(3, 0.1),
        stats.binom(9, 0.4, loc=-2),
        stats.hypergeom(30, 12, 6),
        stats.logser(0.6),
        stats.yulesimon(5),
        stats.rv_discrete(values=([0.5, 1.25, 4.1], [0.2, 0.3, 0.5])),
        stats.rv_histogram(([1, 3, 2], [0, 1, 2, 5]), density=False),
        stats.lognorm(1),
    ],
)
def test_draws_fall_in_the_bins_as_often_as_the_model_says(law):
    binned = single(law).discretise([0.5, 1, 2.5, 4.1])
    uniforms = (np.arange(500) + 0.5) / 500
    rewards = binned.sample(np.zeros(len(uniforms), dtype=int), uniforms)[:, 0]
    shares = np.bincount(binned.outcomes(rewards), minlength=5) / len(uniforms)
    assert shares == pytest.approx(binned.probabilities[0, 0], abs=0.005)


def test_the_extreme_uniform_numbers_give_possible_rewards():
    rewards = BINNED.uncoded().sample(np.repeat([0, 1, 2], 2), np.tile([0, 1 - 2**-53], 3))
    assert np.isfinite(rewards).all()
    assert rewards[4, 0] == 0  # SciPy's Poisson quantile at 0 is −1


@pytest.mark.parametrize(
    ("splits", "message"),
    [
        ([2, 1], "must increase, but 2 comes before 1"),
        ([0, 1, 1], "1 comes before 1"),
        ([0.3, 0.1 + 0.2], "0.3 comes before 0.3"),
        ([0, np.nan], r"splits\[1\] is nan"),
        ([0, np.inf], r"splits\[1\] is inf"),
        ([[0, 1]], "shape"),
        ([], "too few bins"),
    ],
)
def test_bad_splits_are_refused(splits, message):
    with pytest.raises(ValueError, match=message):
        MIXED.discretise(splits)


@pytest.mark.parametrize(
    ("distributions", "kind", "message"),
    [
        ([[stats.norm(), stats.cauchy()]], ValueError, r"\[0\]\[1\] has no finite mean"),
        ([[stats.pareto(1)]], ValueError, "no finite mean"),
        ([[stats.norm(0, -1)]], ValueError, "invalid parameters"),
        ([[stats.norm([0, 1, 2])]], ValueError, "arrays as parameters"),
        ([[stats.norm()], [stats.norm()] * 2], ValueError, "row 1.*2 arms"),
        ([stats.norm(), stats.norm()], ValueError, "list of rows"),
        ([], ValueError, "number of states"),
        ([[]], ValueError, "number of arms"),
        ([[0.5]], TypeError, "frozen.*not float"),
        ([[stats.gamma]], TypeError, "frozen"),
    ],
)
def test_bad_distributions_are_refused(distributions, kind, message):
    with pytest.raises(kind, match=message):
        slb.ContinuousModel(distributions)


def test_a_model_is_read_only():
    with pytest.raises(AttributeError, match="read-only"):
        MIXED.means = MEANS
    with pytest.raises(ValueError, match="read-only"):
        pickle.loads(pickle.dumps(MIXED)).means[0, 0] = 1


@pytest.mark.parametrize("name", ["binned", "binned and clustered"])
def test_a_run_reports_the_original_rewards(name):
    run = slb.simulate(slb.SwitchingBandit(P, COARSE[name]), policies.RoundRobin(), 60_000, seed=0)
    for state, arm in np.ndindex(3, 2):
        rewards = run.rewards[(run.states == state) & (run.arms == arm)]
        law, points = MIXED.distributions[state][arm], np.linspace(-5, 10, 151)
        gap = abs((rewards[:, None] <= points).mean(axis=0) - law.cdf(points)).max()
        assert gap < 2 / np.sqrt(len(rewards))  # Kolmogorov's bound, at a level of 0.001


def test_clustering_does_not_change_what_is_paid():
    plain, clustered = (
        slb.simulate(slb.SwitchingBandit(P, model), policies.RoundRobin(), 500, seed=0)
        for model in (STARS, COARSE["clustered"])
    )
    assert np.array_equal(plain.rewards, clustered.rewards)


def test_rewards_do_not_depend_on_how_a_run_is_cut_into_batches():
    bandit = slb.SwitchingBandit(P, BINNED)
    one = slb.simulate(bandit, policies.RoundRobin(), 40_000, seed=0)
    other = slb.simulate(bandit, policies.AnytimeLearner(), 40_000, seed=0)
    same = one.arms == other.arms
    assert same.sum() > 10_000
    assert np.array_equal(one.rewards[same], other.rewards[same])


def test_the_filter_reads_raw_rewards():
    rewards, bins = [0.3, -7.0, 2.0], [(0, 1), (-np.inf, -1), (1, 2)]
    arms, belief, expected = [0, 1, 0], np.ones(3), []
    for arm, ends in zip(arms, bins, strict=True):
        belief = belief * [np.ptp(row[arm].cdf(ends)) for row in MIXED.distributions]
        expected.append(belief / belief.sum())
        belief = expected[-1] @ P
    found = slb.filter_beliefs(slb.SwitchingBandit(P, BINNED), arms, rewards)
    assert found == pytest.approx(np.array(expected))


@pytest.mark.parametrize(("method", "tolerance"), [("pairs", 0.05), ("likelihood", 0.02)])
def test_both_estimators_read_raw_rewards(bandit, method, tolerance):
    run = slb.simulate(bandit, policies.RoundRobin(), 100_000, seed=0)
    fit = slb.estimate_transitions(bandit.observations, run.arms, run.rewards, method=method)
    assert fit.transitions == pytest.approx(P, abs=tolerance)


SETTINGS = {
    "SLEC": (400,),
    "PlanningSLEC": (400,),
    "EpsilonGreedy": (0.1,),
    "SlidingWindowUCB": (50,),
    "Exp3S": (0.1,),
    "DiscountedGreedy": (0.9,),
    "DiscountedThompson": (0.9,),
    "FadingBelief": (0.9,),
    "FixedRanking": ([1],),
    "ParticleThompson": (5, 2),
}
NAMES = sorted(set(policies.__all__) - {"Assuming", "SquareCB"})  # these have three states


def build(name, bandit):
    kind = getattr(policies, name)
    model = [bandit] if "bandit" in inspect.signature(kind).parameters else []
    return kind(*model, *SETTINGS.get(name, ()))


@pytest.mark.parametrize("name", NAMES)
def test_every_policy_plays_alike_compiled_and_by_its_three_methods(bandit, name):
    policy = build(name, bandit)
    compiled, stepped = (slb.simulate(bandit, p, 700, seed=0) for p in (policy, Wrapped(policy)))
    assert np.array_equal(compiled.arms, stepped.arms)
    assert np.array_equal(compiled.rewards, stepped.rewards)
    assert len(set(compiled.rewards)) > bandit.observations.n_outcomes


@pytest.mark.parametrize("name", NAMES)
def test_assuming_a_coarser_model_is_like_living_in_it(name):
    fine, coarse = (slb.SwitchingBandit(P, m) for m in (BINNED, MIXED.discretise([-0.5, 1.5])))
    expected = slb.simulate(coarse, build(name, coarse), 700, seed=0).arms
    assuming = policies.Assuming(coarse.observations, build(name, fine))
    for policy in (assuming, Wrapped(assuming)):
        assert np.array_equal(slb.simulate(fine, policy, 700, seed=0).arms, expected)


@pytest.mark.parametrize("name", ["BeliefOracle", "SLEC", "AnytimeLearner", "ParticleThompson"])
@pytest.mark.slow
def test_policies_earn_by_the_original_means(name):
    # The arm with the better mean owes it to a tail that the bins cannot see.
    rows = [[stats.norm(centre), stats.lognorm(2, loc=-2)] for centre in (1, 2, 3)]
    bandit = slb.SwitchingBandit(P, slb.ContinuousModel(rows).discretise([0, 1.5, 2.5]))
    assert slb.simulate(bandit, build(name, bandit), 2_000, seed=0).arms[400:].mean() > 0.95


def test_regret_is_measured_by_the_original_means(bandit):
    means = STARS.means if bandit.observations is COARSE["clustered"] else MEANS
    policy = policies.EpsilonGreedy(0.3)
    run = slb.simulate(bandit, policy, 500, seed=(0, 0))
    oracle = slb.simulate(bandit, policies.BeliefOracle(bandit), 500, seed=(0, 0))
    filtered = slb.filter_beliefs(bandit, run.arms, run.rewards)
    values = np.vstack([bandit.initial, filtered[:-1] @ P]) @ means
    earned = means[run.states, run.arms]
    for benchmark, regret in [
        ("state", means[run.states].max(axis=1) - earned),
        ("history", values.max(axis=1) - values[np.arange(500), run.arms]),
        (None, means[run.states, oracle.arms] - earned),
    ]:
        results = slb.compare(bandit, {"it": policy}, 500, runs=1, benchmark=benchmark, n_jobs=1)
        assert results.final_regret["it"].iloc[0] == pytest.approx(regret.sum())


def test_a_perturbed_coarse_model_can_be_assumed_but_not_simulated(bandit):
    wrong = bandit.observations.perturb(0.05, seed=0)
    oracle = policies.BeliefOracle(bandit)
    right = slb.simulate(bandit, oracle, 1_000, seed=0)
    misled = slb.simulate(bandit, policies.Assuming(wrong, oracle), 1_000, seed=0)
    assert (right.arms == misled.arms).mean() > 0.8
    with pytest.raises(ValueError, match="cannot be simulated"):
        slb.simulate(slb.SwitchingBandit(P, wrong), oracle, 10, seed=0)


def test_a_pickled_bandit_plays_the_same_run(bandit):
    one, other = (
        slb.simulate(world, policies.BeliefOracle(world), 300, seed=0)
        for world in (bandit, pickle.loads(pickle.dumps(bandit)))
    )
    assert np.array_equal(one.rewards, other.rewards)
