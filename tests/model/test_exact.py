"""A continuous model by its exact densities, and any model in a file."""

import itertools
import json
import os

import numpy as np
import pytest
from folders import ROOT
from hmmlearn.hmm import GaussianHMM
from numpy.testing import assert_allclose, assert_array_equal
from oracles import beliefs_before, dirichlet_bandit, drive, plain_em
from scipy import stats
from scipy.stats import Mixture, Normal, expon, norm, poisson

import slb
from slb import policies
from slb.policies import Assuming, BeliefOracle, RoundRobin

CHAIN = [[0.8, 0.15, 0.05], [0.1, 0.7, 0.2], [0.05, 0.05, 0.9]]
LAW = slb.ContinuousModel(
    [
        [norm(0, 1), expon(scale=2), poisson(1)],
        [norm(2, 0.5), stats.lognorm(1), poisson(3)],
        [norm(-1, 2), stats.gamma(3), poisson(2)],
    ],
    arm_names=["a", "b", "c"],
)
MIXED = slb.SwitchingBandit(CHAIN, LAW, [0.5, 0.2, 0.3])
GAUSSIAN = slb.SwitchingBandit(CHAIN, slb.ContinuousModel([row[:1] for row in LAW.distributions]))


def densities(law, arms, rewards):
    def one(distribution, reward):
        return (getattr(distribution, "pdf", None) or distribution.pmf)(reward)

    steps = zip(arms, rewards, strict=True)
    return np.array([[one(row[arm], r) for row in law.distributions] for arm, r in steps])


@pytest.mark.parametrize("chain", [CHAIN, [[0.5, 0.5, 0], [0, 0.5, 0.5], [0.5, 0, 0.5]]])
@pytest.mark.parametrize("seed", range(3))
def test_beliefs_agree_with_enumeration(chain, seed):
    bandit = slb.SwitchingBandit(chain, LAW, MIXED.initial)
    run = slb.simulate(bandit, policies.EpsilonGreedy(1), 6, seed=seed)
    seen, log = densities(LAW, run.arms, run.rewards), (bandit, run.arms, run.rewards)
    for steps in range(1, 7):
        paths = np.array(list(itertools.product(range(3), repeat=steps)))
        chances = bandit.initial[paths[:, 0]] * seen[range(steps), paths].prod(axis=1)
        chances *= bandit.transitions[paths[:, :-1], paths[:, 1:]].prod(axis=1)
        marginals = np.array([np.bincount(states, chances) for states in paths.T]) / chances.sum()
        assert_allclose(slb.filter_beliefs(*log)[steps - 1], marginals[-1], atol=1e-12)
    assert_allclose(slb.smooth_beliefs(*log), marginals, atol=1e-12)
    assert slb.log_likelihood(*log) == pytest.approx(np.log(chances.sum()))


def test_one_gaussian_arm_agrees_with_hmmlearn():
    run = slb.simulate(GAUSSIAN, RoundRobin(), 3_000, seed=0)
    other = GaussianHMM(3, params="t", init_params="", n_iter=500, tol=1e-9)
    other.startprob_, other.transmat_ = GAUSSIAN.initial, np.array(CHAIN)
    other.means_, other.covars_ = np.array([[0], [2], [-1]]), np.array([[1], [0.25], [4]])
    column, lengths = run.rewards[:, None], [1_000, 2_000]
    smoothed = slb.smooth_beliefs(GAUSSIAN, run.arms, run.rewards, lengths=lengths)
    assert_allclose(smoothed, other.predict_proba(column, lengths), atol=1e-9)
    filtered = slb.filter_beliefs(GAUSSIAN, run.arms, run.rewards)
    assert_allclose(filtered[99], other.predict_proba(column[:100])[-1], atol=1e-9)
    assert slb.log_likelihood(GAUSSIAN, run.arms, run.rewards) == pytest.approx(other.score(column))
    fit = slb.estimate_transitions(GAUSSIAN.observations, run.arms, run.rewards)
    assert_allclose(fit.transitions, other.fit(column).transmat_, atol=1e-3)


@pytest.mark.slow
def test_the_fit_of_mixed_families_is_plain_em():
    run = slb.simulate(MIXED, RoundRobin(), 300, seed=0)
    seen = densities(LAW, run.arms, run.rewards)[:, None]
    fit = slb.estimate_transitions(LAW, run.arms, run.rewards)
    assert_allclose(fit.transitions, plain_em(np.array(CHAIN), seen, 500)[0], atol=1e-3)
    assert np.isfinite(fit.standard_errors).all()


@pytest.mark.parametrize("initial", [[0.5, 0.5], [1, 0]])
@pytest.mark.parametrize("chain", [[[0.9, 0.1], [0.1, 0.9]], np.eye(2)])
@pytest.mark.parametrize("far", [51, 1e4])
def test_a_reward_far_from_every_mean_gives_a_valid_belief(far, chain, initial):
    law = slb.ContinuousModel([[norm(0, 1), norm(1, 1)], [norm(1, 1), norm(0, 1)]])
    bandit = slb.SwitchingBandit(chain, law, initial)
    log = bandit, [0, 0, 0], [far, 0.2, 0.4]
    assert_allclose(slb.filter_beliefs(*log)[0], [0, 1] if initial[1] else [1, 0], atol=1e-12)
    assert_allclose(slb.smooth_beliefs(*log).sum(axis=1), 1)
    assert slb.log_likelihood(*log) < -(50**2) / 2
    live = BeliefOracle(slb.SwitchingBandit(chain, law))
    live.start(law, 10, np.random.default_rng(0))
    live.update(0, -far)
    assert live.act() == 1


def test_a_reward_outside_every_support_is_named_and_an_atom_beats_a_density():
    with pytest.raises(ValueError, match=r"step 1 has probability zero.*'b' cannot give -2"):
        slb.filter_beliefs(MIXED, [0, 1], [-2, -2])
    for counts in poisson(1), getattr(stats, "Binomial", stats.binom)(n=3, p=0.5):
        bandit = slb.SwitchingBandit(np.eye(2), slb.ContinuousModel([[counts], [norm(1, 0.1)]]))
        assert_array_equal(slb.filter_beliefs(bandit, [0, 0], [1, 1.1], lengths=[1, 1]), np.eye(2))


def test_the_belief_oracle_is_greedy_under_the_exact_filter():
    run = slb.simulate(MIXED, BeliefOracle(MIXED), 700, seed=0)
    beliefs = beliefs_before(
        MIXED.transitions, MIXED.initial, densities(LAW, run.arms, run.rewards)
    )
    assert_array_equal(run.arms, (beliefs @ LAW.means).argmax(axis=1))
    assert len(set(run.arms)) > 1
    results = slb.compare(MIXED, {"it": BeliefOracle(MIXED)}, 700, runs=1, benchmark="history")
    assert_array_equal(results.final_regret, 0)


@pytest.mark.parametrize(
    "policy",
    [
        BeliefOracle(MIXED),
        policies.ModelThompson(MIXED),
        policies.AnytimeLearner(),
        policies.ParticleThompson(5, 3),
        policies.SlidingWindowUCB(20),
        Assuming(LAW.discretise([0, 1, 2]), policies.SLEC(90)),
    ],
    ids=repr,
)
def test_a_live_policy_plays_a_continuous_world_as_the_simulation_does(policy):
    run = slb.simulate(MIXED, policy, 300, seed=0)
    assert_array_equal(drive(policy, LAW, run, seed=0), run.arms)


def test_bins_change_nothing_that_is_paid():
    binned = slb.SwitchingBandit(CHAIN, LAW.discretise([0, 1]), MIXED.initial)
    exact, coarse = (slb.simulate(world, RoundRobin(), 500, seed=0) for world in (MIXED, binned))
    assert_array_equal(exact.rewards, coarse.rewards)


def test_a_discrete_world_pays_alike_by_lottery_and_by_table():
    bandit = slb.listener_bandit()
    gaussians = slb.ContinuousModel(
        [[norm(m, 1) for m in row] for row in bandit.observations.means]
    )
    plain = slb.simulate(bandit, RoundRobin(), 999, seed=0)
    assumed = slb.simulate(bandit, Assuming(gaussians, RoundRobin()), 999, seed=0)
    assert_array_equal(plain.rewards, assumed.rewards)


def play(policy):
    return slb.simulate(MIXED, policy, 10, seed=0)


@pytest.mark.parametrize(
    "call",
    [
        lambda: play(policies.SLEC(5)),
        lambda: play(policies.PSRL()),
        lambda: play(policies.SEEU()),
        lambda: play(policies.SMUCRL()),
        lambda: play(policies.ParticleThompson(4, 2, known_observations=False)),
        lambda: policies.Planner(MIXED),
        lambda: policies.MemorylessOracle(MIXED),
        lambda: slb.estimate_transitions(LAW, [0, 0], [1, 1], method="pairs"),
        lambda: slb.select_arms(LAW),
        lambda: slb.choose_clusters(LAW, 2),
        lambda: slb.theory.exploration_length(MIXED, 100),
        lambda: slb.theory.estimator_constants(MIXED),
    ],
)
def test_a_method_that_counts_outcomes_says_so(call):
    with pytest.raises(TypeError, match=r"finitely many outcomes.*discretise"):
        call()


def test_twin_continuous_states_are_refused():
    with pytest.raises(ValueError, match="cannot tell apart state 0 and state 1"):
        slb.estimate_transitions(slb.ContinuousModel([[norm()], [norm()]]), [0, 0], [0.1, 0.2])


def test_scipys_newer_distributions_are_accepted():
    blend = Mixture([Normal(mu=0, sigma=1), Normal(mu=4, sigma=2)], weights=[0.25, 0.75])
    law = slb.ContinuousModel([[Normal(mu=1, sigma=2)], [blend]])
    assert_allclose(law.means, [[1], [3]])
    below = [norm.cdf(2, 1, 2), 0.25 * norm.cdf(2) + 0.75 * norm.cdf(2, 4, 2)]
    assert_allclose(law.discretise([2]).probabilities[:, 0, 0], below)
    bandit = slb.SwitchingBandit(np.eye(2), law, [0, 1])
    density = 0.25 * norm.pdf(2) + 0.75 * norm.pdf(2, 4, 2)
    assert slb.log_likelihood(bandit, [0], [2]) == pytest.approx(np.log(density))
    assert slb.simulate(bandit, RoundRobin(), 2_000, seed=0).rewards.mean() == pytest.approx(
        3, 0.05
    )
    assert len(slb.choose_splits(law, 2)) == 1


@pytest.mark.parametrize(
    "law",
    [
        *(dirichlet_bandit(seed).observations for seed in range(5)),
        dirichlet_bandit(0, n_outcomes=5).observations.cluster([1, 0, 1, 2, 0]),
        LAW,
        LAW.discretise([0, 1, 2]),
        LAW.discretise([0, 1, 2]).cluster([0, 1, 0, 2]),
        slb.ContinuousModel([[Normal(mu=s, sigma=2), norm(np.float32(s))] for s in range(3)]),
    ],
    ids=repr,
)
def test_a_saved_model_is_the_same_model(law, tmp_path):
    chain = dirichlet_bandit(1)
    bandit = slb.SwitchingBandit(chain.transitions, law, chain.initial)
    bandit.save(tmp_path / "model.json")
    loaded = slb.SwitchingBandit.load(tmp_path / "model.json")
    assert_array_equal(loaded.transitions, bandit.transitions)
    assert_array_equal(loaded.initial, bandit.initial)
    for name in "means", "arm_names", "state_names":
        assert_array_equal(getattr(loaded.observations, name), getattr(law, name))
    first, second = (slb.simulate(b, BeliefOracle(b), 200, seed=0) for b in (bandit, loaded))
    assert_array_equal(first.arms, second.arms)
    assert_allclose(first.rewards, second.rewards, atol=1e-6)


def test_format_1_of_a_model_loads():
    bandit = slb.SwitchingBandit.load(ROOT / "tests/data/model_format_1.json")
    assert_array_equal(bandit.transitions, [[0.75, 0.25], [0.5, 0.5]])
    assert_allclose(bandit.observations.probabilities[:, 0, 0], [0.5, 1 - np.exp(-0.5)])
    assert bandit.observations.arm_names == ("folk",)


def test_format_2_of_a_model_loads_and_saves_unchanged(tmp_path):
    saved = json.loads((path := ROOT / "tests/data/model_format_2.json").read_bytes())
    bandit, law = slb.SwitchingBandit.load(path), saved["observations"]
    means = (np.array(law["probabilities"]) * law["bin_means"]).sum(axis=2)
    assert_allclose(bandit.observations.means, means)
    assert_array_equal(bandit.observations.outcomes([0, 2, 100]), [0, 1, 3])
    bandit.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_bytes())["observations"] == law


def test_saving_replaces_only_a_file_of_the_same_kind(tmp_path):
    bandit, path = slb.listener_bandit(), tmp_path / "log.csv"
    results = slb.compare(bandit, {"it": slb.policies.RoundRobin()}, 5, runs=1)
    path.write_text("arm,reward\n0,1\n")
    bandit.save(model := tmp_path / "model.json")
    for work, other in (bandit, path), (results, path), (results, model), (bandit, tmp_path):
        with pytest.raises(FileExistsError, match=r"is not a \w+ file: choose another name"):
            work.save(other)
    assert path.read_text() == "arm,reward\n0,1\n"
    model.write_bytes(model.read_bytes()[:100])  # a damaged model may be replaced
    bandit.save(model)
    assert_array_equal(slb.SwitchingBandit.load(model).transitions, bandit.transitions)


def test_a_model_that_cannot_be_saved_leaves_the_file_alone(tmp_path):
    path = tmp_path / "model.json"
    path.write_text("mine")
    blend = Mixture([Normal(), Normal(mu=1)])
    for law in slb.ContinuousModel([[blend]] * 3), LAW.discretise([1]).perturb(0.1, seed=0):
        with pytest.raises(ValueError, match="saved"):
            slb.SwitchingBandit(CHAIN, law).save(path)
    assert path.read_text() == "mine"


def results():
    return slb.compare(slb.listener_bandit(), {"it": RoundRobin()}, 5, runs=2)


@pytest.mark.skipif(os.name != "posix", reason="uses POSIX modes")
@pytest.mark.parametrize("make", [slb.listener_bandit, results])
def test_saving_keeps_the_mode_of_a_file(make, tmp_path):
    path = tmp_path / "private.json"
    path.touch(0o600)
    make().save(path)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("make", [slb.listener_bandit, lambda: GAUSSIAN, results])
def test_a_file_with_any_value_replaced_loads_or_is_refused_clearly(make, tmp_path):
    path, saved = tmp_path / "file.json", make()
    saved.save(path)
    document = json.loads(path.read_text())

    def places(node):
        for key in node if isinstance(node, dict) else range(min(len(node), 1)):
            yield node, key
            if isinstance(node[key], dict | list):
                yield from places(node[key])

    refused = 0
    for node, key in list(places(document)):
        kept, node[key] = node[key], "HERE"
        for text in (
            "1" + "0" * 400,
            "[" * 10**5 + "]" * 10**5,
            "null",
            '"rv_discrete"',
            "{}",
            "NaN",
        ):
            path.write_text(json.dumps(document).replace('"HERE"', text))
            try:
                type(saved).load(path)
            except ValueError as error:
                assert str(path) in str(error)
                refused += 1
        node[key] = kept
    assert refused > 50


def test_a_family_with_its_default_parameters_is_saved(tmp_path):
    bandit = slb.SwitchingBandit([[1]], slb.ContinuousModel([[stats.expon]]))
    bandit.save(tmp_path / "model.json")
    law = slb.SwitchingBandit.load(tmp_path / "model.json").observations.distributions[0][0]
    assert law.cdf(2) == pytest.approx(1 - np.exp(-2))
