import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import bernoulli, dirichlet_bandit, forward_backward, likelihoods, plain_em, visible

import slb
from slb.estimation import em
from slb.estimation.information import observed_information
from slb.model import checked_steps
from slb.policies import BeliefOracle, EpsilonGreedy, RoundRobin

LISTENER = slb.listener_bandit()
RING = slb.SwitchingBandit([[0.8, 0.2, 0], [0, 0.8, 0.2], [0.2, 0, 0.8]], LISTENER.observations)
METHODS = ["pairs", "likelihood"]


def fit_to(bandit, policy, steps, seed, **options):
    run = slb.simulate(bandit, policy, steps, seed=seed)
    return slb.estimate_transitions(bandit.observations, run.arms, run.rewards, **options)


def error(fit, bandit):
    return np.linalg.norm(fit.transitions - bandit.transitions)


def by_sequence(bandit, run, sequences):
    seen = likelihoods(bandit.observations, run.arms, run.rewards)
    return seen.reshape(sequences, -1, seen.shape[1]).swapaxes(0, 1)


@pytest.mark.parametrize(("arms", "steps"), [([0, 1, 2], 1_800), ([2, 0], 1_001)])
@pytest.mark.parametrize("seed", range(3))
def test_algorithm_1_agrees_with_the_explicit_kronecker_product(seed, arms, steps):
    bandit = dirichlet_bandit(seed, 3, 3, 4)
    model, run = bandit.observations, slb.simulate(bandit, RoundRobin(arms), steps, seed=seed)
    counts, outcomes = np.zeros((len(arms), 4, len(arms), 4)), model.outcomes(run.rewards)
    for t in range(0, steps - 1, 2):
        first, second = arms.index(run.arms[t]), arms.index(run.arms[t + 1])
        counts[first, outcomes[t], second, outcomes[t + 1]] += 1
    shares = counts / counts.sum(axis=(1, 3), keepdims=True)
    matrix = np.vstack([model.probabilities[:, arm].T for arm in arms])
    law = np.linalg.lstsq(np.kron(matrix, matrix), shares.ravel())[0].reshape(3, 3).clip(0)
    fit = slb.estimate_transitions(model, run.arms, run.rewards, method="pairs")
    assert_allclose(fit.transitions, law / law.sum(axis=1, keepdims=True), atol=1e-10)
    assert fit.converged and fit.standard_errors is None


@pytest.mark.parametrize("method", METHODS)
def test_no_transition_is_counted_across_a_join(method):
    log = visible(2), [0] * 6, [0, 0, 0, 1, 1, 1]
    fit = slb.estimate_transitions(*log, lengths=[3, 3], method=method)
    assert_allclose(fit.transitions, np.eye(2), atol=1e-6)
    assert slb.estimate_transitions(*log, method=method).transitions[0, 1] > 0.3


@pytest.mark.parametrize("method", METHODS)
def test_a_state_that_is_never_visited_gets_a_uniform_row_and_a_warning(method):
    with pytest.warns(UserWarning, match="no step out of 'state 2'"):
        fit = slb.estimate_transitions(visible(3), [0] * 6, [0, 1, 1, 0, 0, 1], method=method)
    assert_allclose(fit.transitions[2], 1 / 3)
    assert_allclose(fit.transitions.sum(axis=1), 1)
    assert method == "pairs" or np.isnan(fit.standard_errors[2]).all()


@pytest.mark.parametrize("method", METHODS)
def test_twin_states_can_be_simulated_but_not_estimated(method):
    twins = slb.SwitchingBandit(RING.transitions, bernoulli([[0.9, 0.1], [0.5, 0.8], [0.9, 0.1]]))
    assert set(slb.simulate(twins, RoundRobin(), 100, seed=0).states) == {0, 1, 2}
    with pytest.raises(ValueError, match=r"rank 2.*3 states.*state 0 and state 2"):
        fit_to(twins, RoundRobin(), 100, 0, method=method)


def test_a_missing_pair_is_named():
    with pytest.raises(ValueError, match=r'pair \(1, 0\).*method="likelihood"'):
        slb.estimate_transitions(LISTENER.observations, [0, 0, 0, 1, 1, 1], [1] * 6, method="pairs")


def test_an_unknown_method_is_refused():
    with pytest.raises(ValueError, match="not 'EM'"):
        fit_to(LISTENER, RoundRobin(), 100, 0, method="EM")


def test_the_iteration_limit_is_reported():
    with pytest.warns(UserWarning, match="did not converge within max_iterations=2"):
        fit = fit_to(LISTENER, RoundRobin(), 5_000, 0, max_iterations=2)
    assert fit.converged is False
    assert_allclose(fit.transitions.sum(axis=1), 1)


@pytest.mark.parametrize(
    ("bandit", "policy", "sequences", "length"),
    [
        (LISTENER, RoundRobin(), 1, 400),
        (LISTENER, EpsilonGreedy(0.5), 20, 60),
        (LISTENER, RoundRobin(), 2_000, 2),
        (RING, EpsilonGreedy(0.5), 1, 60),
        (RING, RoundRobin(), 30, 50),
        (slb.SwitchingBandit(np.eye(3)[[1, 2, 0]], LISTENER.observations), RoundRobin(), 5, 40),
        (slb.random_bandit(5, 5, 5, seed=0), EpsilonGreedy(0.3), 40, 25),
    ],
    ids=["one", "adaptive", "pairs only", "short", "zeros", "periodic", "five states"],
)
def test_the_likelihood_fit_ends_where_plain_em_does(bandit, policy, sequences, length):
    run, size = slb.simulate(bandit, policy, sequences * length, seed=0), len(bandit.initial)
    seen = by_sequence(bandit, run, sequences)
    lengths = [length] * sequences
    fit = slb.estimate_transitions(bandit.observations, run.arms, run.rewards, lengths=lengths)
    expected, height = plain_em(0.4 * np.eye(size) + 0.6 / size, seen, 2_000, fit.initial)
    assert fit.converged
    assert forward_backward(fit.transitions, seen, fit.initial)[0] == pytest.approx(
        height, abs=1e-3
    )
    assert np.ptp(fit.initial) == 0 or sequences >= 10
    assert_allclose(fit.transitions, expected, atol=1e-3)


def test_slbs_plain_em_takes_the_steps_of_an_independent_one():
    run, start = slb.simulate(RING, RoundRobin(), 300, seed=0), em.starting_transitions(3)
    steps = checked_steps(RING.observations, run.arms, run.rewards, [100] * 3)
    ours = em.TransitionEM(
        RING.observations.likelihoods(steps.arms, steps.outcomes), steps.starts
    ).run(start, 7)
    assert_allclose(ours.parameters, plain_em(start, by_sequence(RING, run, 3), 8)[0])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_converged_is_truthful_where_states_look_alike(reference, seed):
    bandit = reference("movielens_measured")
    run = slb.simulate(bandit, EpsilonGreedy(0.5), 4_000, seed=seed)
    seen = by_sequence(bandit, run, 80)
    fit = slb.estimate_transitions(bandit.observations, run.arms, run.rewards, lengths=[50] * 80)
    height = forward_backward(fit.transitions, seen, fit.initial)[0]
    assert fit.converged
    assert height > forward_backward(bandit.transitions, seen)[0]
    assert plain_em(0.999 * fit.transitions + 0.001 / 5, seen, 200, fit.initial)[1] < height + 0.01


@pytest.mark.filterwarnings("ignore:the log shows no step")
def test_the_search_never_spins(monkeypatch):
    passes, smooth = [], em.forward_backward
    monkeypatch.setattr(em, "forward_backward", lambda *given: passes.append(1) or smooth(*given))
    for seed in range(60):
        bandit = dirichlet_bandit(seed, 2 + seed % 4, 3, 3, zeros=seed % 3 == 0)
        passes.clear()
        assert fit_to(bandit, RoundRobin(), [6, 20, 100, 500, 2_000][seed % 5], seed).converged
        assert 0 < len(passes) < 400


@pytest.mark.parametrize(("sequences", "rows"), [(1, 3), (4, 3), (4, 4), (24, 4)])
def test_the_observed_information_agrees_with_finite_differences(sequences, rows):
    """A fourth row is the distribution of the first state."""
    bandit = dirichlet_bandit(3)
    model, run = bandit.observations, slb.simulate(bandit, EpsilonGreedy(0.5), 24, seed=0)
    seen, moves = by_sequence(bandit, run, sequences), 1e-4 * np.eye(3 * rows).reshape(-1, rows, 3)

    def height(chain):
        return forward_backward(chain[:3], seen, *chain[3:])[0]

    def slope(point, move):
        return height(point + move) - height(point - move)

    at = np.vstack([bandit.transitions, bandit.initial])[:rows]
    hessian = [[(slope(at + a, b) - slope(at - a, b)) / 4e-8 for a in moves] for b in moves]
    steps = checked_steps(model, run.arms, run.rewards, [24 // sequences] * sequences)
    found, _ = observed_information(at, model.likelihoods(steps.arms, steps.outcomes), steps.starts)
    assert_allclose(found, -np.array(hessian), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("transitions", [LISTENER.transitions, RING.transitions])
def test_visible_states_give_counts_and_binomial_errors(transitions):
    run = slb.simulate(slb.SwitchingBandit(transitions, visible(3)), RoundRobin(), 5_000, seed=0)
    counts = np.zeros((3, 3))
    np.add.at(counts, (run.states[:-1], run.states[1:]), 1)
    visits = counts.sum(axis=1, keepdims=True)
    shares = counts / visits
    fit = pickle.loads(pickle.dumps(slb.estimate_transitions(visible(3), run.arms, run.rewards)))
    assert_allclose(fit.transitions, shares, atol=1e-4)
    expected = np.where(counts > 0, np.sqrt(shares * (1 - shares) / visits), 1 / visits)
    assert_allclose(fit.standard_errors, expected, rtol=0.01)


@pytest.mark.parametrize("transitions", [LISTENER.transitions, RING.transitions])
def test_the_limit_for_visible_states_has_a_closed_form(transitions):
    visits = 1_000 * np.linalg.matrix_power(transitions, 1_024)[0]
    expected = np.sqrt((transitions * (1 - transitions) / visits[:, None]).sum())
    limit = slb.cramer_rao(slb.SwitchingBandit(transitions, visible(3)), 1_000, seed=0)
    assert limit == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(
    ("bandit", "arms", "message"),
    [
        (LISTENER, ["hits"], "rank 1"),
        (slb.SwitchingBandit(np.eye(2), visible(2)), None, "not unique"),
        (slb.SwitchingBandit([[0.5, 0.5], [0, 1]], visible(2)), None, "a state is rare"),
        (slb.random_bandit(38, 20, 5, seed=0), None, "past the limits"),
    ],
)
def test_a_limit_that_cannot_be_measured_is_refused(bandit, arms, message):
    with pytest.raises(ValueError, match=message):
        slb.cramer_rao(bandit, 1_000, arms=arms, seed=0)


@pytest.mark.parametrize(
    ("source", "tabulated_limit", "tabulated_pairs"),
    [
        ("figure_2a", 0.020, 0.032),
        ("figure_5_small", 0.025, 0.076),
        ("figure_5_large", 0.053, 0.115),
        ("movielens_figure_2b", 0.034, 0.37),
        ((3, 4, 5), None, None),
        ((4, 8, 5), None, None),
    ],
    ids=str,
)
@pytest.mark.slow
def test_the_fit_reaches_the_limit_and_its_intervals_cover(
    reference, source, tabulated_limit, tabulated_pairs
):
    bandit = reference(source) if tabulated_limit else slb.random_bandit(*source, seed=0)
    truth, limit = bandit.transitions, slb.cramer_rao(bandit, 20_000, seed=0)
    runs = 100 if len(truth) == 3 else 40
    fits = [fit_to(bandit, RoundRobin(), 20_000, seed) for seed in range(runs)]
    misses = np.array([fit.transitions - truth for fit in fits])
    ratio = np.sqrt((misses**2).sum() / runs) / limit
    covered = abs(misses) < 1.96 * np.array([fit.standard_errors for fit in fits])
    coverage = covered[:, truth > 0.01].mean()
    assert all(fit.converged for fit in fits)
    assert 0.85 < ratio < 1.15
    assert 0.92 <= coverage <= 0.98
    if tabulated_limit:
        pairs = [fit_to(bandit, RoundRobin(), 20_000, seed, method="pairs") for seed in range(runs)]
        pairs_error = np.sqrt(np.mean([error(fit, bandit) ** 2 for fit in pairs]))
        assert limit == pytest.approx(tabulated_limit, rel=0.05)
        assert pairs_error == pytest.approx(tabulated_pairs, rel=0.15)


def test_zeros_in_a_row_do_not_inflate_its_other_errors():
    bandit = slb.SwitchingBandit(RING.transitions, slb.random_bandit(3, 4, 5, seed=0).observations)
    fits = [fit_to(bandit, RoundRobin(), 3_000, seed) for seed in range(60)]
    scores = np.array([(f.transitions - bandit.transitions) / f.standard_errors for f in fits])
    assert scores[:, bandit.transitions > 0].std() == pytest.approx(1, abs=0.2)


@pytest.mark.slow
def test_on_a_greedy_log_the_likelihood_converges_and_pair_counts_do_not():
    bandit = slb.random_bandit(3, 4, 5, seed=0)

    def mean_error(steps, method):
        fits = [fit_to(bandit, BeliefOracle(bandit), steps, k, method=method) for k in range(3)]
        return np.mean([error(fit, bandit) for fit in fits])

    short, long = mean_error(3_000, "likelihood"), mean_error(300_000, "likelihood")
    assert long < min(short / 4, 0.02)
    assert mean_error(300_000, "pairs") > 10 * long


@pytest.mark.slow
def test_a_million_steps_of_five_states_fit_in_linear_memory():
    bandit, peaks = slb.random_bandit(5, 5, 5, seed=0), []
    for steps in (10**5, 10**6):
        run = slb.simulate(bandit, RoundRobin(), steps, seed=0)
        tracemalloc.start()
        fit = slb.estimate_transitions(bandit.observations, run.arms, run.rewards)
        scores = (fit.transitions - bandit.transitions) / fit.standard_errors
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert fit.converged and abs(scores).max() < 4
    assert peaks[1] < min(11 * peaks[0], 200 * 10**6)
