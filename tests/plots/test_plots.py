import matplotlib.pyplot as plt
import numpy as np
import pytest
import scipy
from matplotlib.colors import to_hex
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal

import slb
from slb import plots
from slb.policies import EpsilonGreedy, RoundRobin

BANDIT = slb.listener_bandit()
MODEL = BANDIT.observations


@pytest.fixture(autouse=True)
def close_figures():
    with plt.rc_context():
        yield
    plt.close("all")


def drawn_text(ax):
    ax.figure.canvas.draw()  # bad mathematics raises only here
    return [text.get_text().replace(r"\$", "$") for text in ax.findobj(Text)]


def test_a_band_is_the_mean_and_its_student_interval():
    samples, ax = np.random.default_rng(0).random((5, 3)), plots.panels()[1]
    assert plots.band([0, 1, 2], samples, ax=ax) is ax
    assert_allclose(ax.lines[0].get_ydata(), samples.mean(axis=0))
    x, y = ax.collections[0].get_paths()[0].vertices.T
    interval = scipy.stats.ttest_1samp(samples[:, 1], 0).confidence_interval()
    assert_allclose(np.unique(y[x == 1]), interval)


@pytest.mark.parametrize("runs", [1, 3])
def test_a_regret_plot_shows_each_policy_and_names_the_benchmark(runs):
    names = ["ε-greedy 0.1", "ε-greedy 0.5", r"$\oops{$", "_hidden"]
    policies = {name: EpsilonGreedy(k / 4) for k, name in enumerate(names)}
    results = slb.compare(BANDIT, policies, 100, runs=runs, benchmark="state")
    ax = results.plot()
    assert_allclose([line.get_ydata()[-1] for line in ax.lines], results.final_regret.mean())
    assert len({(line.get_color(), line.get_linestyle()) for line in ax.lines}) == 4
    assert set(names) <= set(drawn_text(ax))
    assert "knowing the state" in ax.get_ylabel()


def test_a_heatmap_writes_each_number_in_its_cell():
    ax = plots.heatmap([[0.25, -0.001], [-0.5, 1]], ["a", r"$\b$"], limits=(-1, 1))
    cells = {text.get_position(): text.get_text() for text in ax.texts}
    assert cells == {(0, 0): "0.25", (1, 0): "0.00", (0, 1): "−0.50", (1, 1): "1.00"}
    assert r"$\b$" in drawn_text(ax)


def tick_labels(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


@pytest.mark.parametrize(("width", "columns"), [(1, []), (2, ["a", "b"]), (3, [])])
def test_only_a_square_heatmap_names_its_columns_like_its_rows(width, columns):
    ax = plots.heatmap(np.zeros((2, width)), ["a", "b"])
    assert (tick_labels(ax.yaxis), tick_labels(ax.xaxis)) == (["a", "b"], columns)
    assert ax.get_xlim() == (-0.5, width - 0.5)


@pytest.mark.parametrize("panels", [1, 2, 3])
@pytest.mark.parametrize("horizon", [3, 400, 10_000, 50_000, 100_000, 1_000_000])
@pytest.mark.slow
def test_the_steps_under_a_regret_plot_do_not_touch(panels, horizon):
    results = slb.compare(BANDIT, {"sweep": RoundRobin()}, horizon, runs=1)
    plots.use_style()
    figure, axes = plots.panels(panels, squeeze=False)
    for ax in axes[0]:
        results.plot(ax)
    figure.canvas.draw()
    shown = [label for label in ax.get_xticklabels() if label.get_position()[0] <= horizon]
    edges = np.ravel([label.get_window_extent().intervalx for label in shown])
    assert len(shown) >= (4 if panels == 1 else 2) and np.diff(edges).min() > 5


@pytest.mark.parametrize("arm", [2, "dance", np.int8(2)])
def test_reward_bars_have_the_heights_of_the_probabilities(arm):
    ax = plots.reward_bars(MODEL, arm)
    assert_allclose([bars.datavalues for bars in ax.containers], MODEL.probabilities[:, 2])
    assert ax.get_title() == "dance"


def test_a_timeline_shows_states_beliefs_arms_and_rewards():
    run = slb.simulate(BANDIT, RoundRobin(), 40, seed=0)
    beliefs = slb.filter_beliefs(BANDIT, run.arms, run.rewards)
    strips = {"beliefs": {"belief": beliefs}, "arms": {"arm": run.arms}, "rewards": run.rewards}
    plots.use_style()
    ax = plots.timeline(MODEL, states=run.states, **strips)
    assert_array_equal([mesh.get_array()[0] for mesh in ax.collections], [run.states, run.arms])
    calm, rewards = (patch.get_data() for patch in ax.patches[-2:])
    assert_allclose((calm.values - calm.baseline) / 2, beliefs[:, 0])
    assert_allclose(rewards.values - rewards.baseline, run.rewards)
    assert {*MODEL.state_names, *MODEL.arm_names, "true state"} <= set(drawn_text(ax))


def test_a_timeline_takes_bare_arrays_and_names():
    ax = plots.timeline(MODEL, states=["lively", 0], beliefs=np.eye(3)[:2], arms=["hits", "piano"])
    assert_array_equal([mesh.get_array()[0] for mesh in ax.collections], [[2, 0], [3, 1]])
    assert tick_labels(ax.yaxis) == ["true state", "belief", "arm"]
    assert {*MODEL.state_names, *MODEL.arm_names} <= set(drawn_text(ax))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plots.timeline(MODEL), "at least one of states, beliefs, arms and rewards"),
        (lambda: plots.timeline(MODEL, arms={}), "at least one of"),
        (lambda: plots.timeline(MODEL, arms={"mine": [0, "jazz"]}), "arm at step 1 is 'jazz'"),
        (lambda: plots.timeline(MODEL, states=[0, 3]), "state at step 1 is 3.*states are calm"),
        (lambda: plots.timeline(MODEL, beliefs=np.eye(2)), r"\(steps, 3\), not \(2, 2\)"),
        (lambda: plots.timeline(MODEL, beliefs=[1, 0, 0]), r"\(steps, states\), not \(3,\)"),
        (lambda: plots.timeline(BANDIT, states=[0]), "ObservationModel, not SwitchingBandit"),
        (lambda: plots.reward_bars(MODEL, "jazz"), "'jazz'.*are folk, piano"),
        (lambda: plots.reward_bars(MODEL, 4), "is 4, but the arms are folk"),
        (lambda: plots.heatmap([1, 2]), r"\(rows, columns\), not \(2,\)"),
        (lambda: plots.heatmap(np.eye(2), ["a", "b"], ["c"]), r"names are for \(2, 1\)"),
    ],
)
def test_a_bad_call_is_named_and_leaves_no_empty_figure(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
    assert plt.get_fignums() == []


def test_a_simplex_puts_each_arm_by_the_state_that_it_suits():
    ax = plots.simplex(MODEL, np.eye(3))
    places = {text.get_text(): np.array(text.get_position()) for text in ax.texts}
    corners = ax.lines[0].get_xydata()
    for s, (state, arm) in enumerate(zip(MODEL.state_names, MODEL.arm_names[:3], strict=True)):
        for label in (state, arm):
            assert np.linalg.norm(corners - places[label], axis=1).argmin() == s
    with pytest.raises(ValueError, match="3 states, not 4"):
        plots.simplex(slb.random_bandit(4, 2, 3, seed=0).observations)


def test_the_listeners_moods_keep_their_colours_in_any_order():
    table = [[[0.2, 0.8]], [[0.6, 0.4]]]
    model = slb.ObservationModel(table, [0, 1], state_names=["lively", "calm"])
    drawn = [to_hex(bars[0].get_facecolor()) for bars in plots.reward_bars(model, 0).containers]
    assert drawn == [plots.STATE_COLOURS[2].lower(), plots.STATE_COLOURS[0].lower()]


def test_a_timeline_refuses_strips_of_two_runs():
    with pytest.raises(ValueError, match="true state has 3, reward has 2"):
        plots.timeline(slb.listener_bandit().observations, states=[0, 1, 2], rewards=[0, 1])


def test_a_new_name_takes_no_colour_of_a_known_policy_beside_it():
    names = ["mine", "yours", "SL-EC", "theirs", "particle filter"]
    field = dict.fromkeys(names, slb.policies.RoundRobin())
    lines = plots.regret(slb.compare(slb.listener_bandit(), field, 10, runs=2)).lines
    assert len({line.get_color() for line in lines}) == 5
    assert lines[2].get_color() == plots.policy_style("SL-EC")["color"]
