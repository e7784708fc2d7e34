"""The students' versions are current, and nbgrader tells solutions from pretence."""

import ast
import contextlib
import copy
import inspect
import io
import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import joblib
import nbformat
import numpy as np
import pytest
from folders import ROOT
from nbclient import NotebookClient
from nbgrader.api import Gradebook

import slb
from book._ext.downloads import with_install_cell
from slb import filter_beliefs as renamed
from slb.course import marking
from slb.course.marking import check_close, own_work, student_seed
from slb.experiments.regret import total_means

pytestmark = pytest.mark.slow

COURSE, PUBLISHED = ROOT / "assignments", ROOT / "book/assignments"
NAMES = sorted(path.parent.name for path in COURSE.glob("source/*/*.ipynb"))
STUDENT = "ab123"
sys.path.append(str(COURSE))

from grading.cases import Cases  # noqa: E402
from grading.handins import is_blank  # noqa: E402

# Each answer hands its work to slb: openly, under an alias, or through a private helper.
BORROWED = {
    "filter": """
from slb import smooth_beliefs as mine
from slb.inference.logarithms import _messages as log_messages

def world(P, E, initial):
    return slb.SwitchingBandit(P, slb.ObservationModel(E, range(E.shape[2])), initial)

def filter_log(P, E, initial, arms, outcomes):
    return slb.filter_beliefs(world(P, E, initial), arms, outcomes)

def log_chance(P, E, initial, arms, outcomes):
    seen, starts = np.log(E[:, arms, outcomes].T).copy(), np.arange(len(arms)) == 0
    before = log_messages(np.log(P), np.log(initial), seen, starts)
    return np.logaddexp.reduce(before + seen, axis=1).sum()

def smooth_log(P, E, initial, arms, outcomes):
    return mine(world(P, E, initial), arms, outcomes)

def likeliest_path(*arrays):
    return smooth_log(*arrays).argmax(axis=1)
""",
    "pairs": """
from slb import estimate_transitions as fit
from slb.model.log import checked_log
from slb.estimation.algorithm_1 import sweep_arm
from slb.model.chain import normalise_rows

def count_pairs(arms, outcomes, n_arms, n_outcomes):
    rows, size = np.repeat(arms * n_outcomes + outcomes, 2)[1:], n_arms * n_outcomes
    first = np.arange(0, len(checked_log(rows, rows).arms) - 1, 2)
    return np.bincount(rows[first] * size + rows[first + 1], minlength=size**2).reshape(size, -1)

def unmix(E, counts):
    blocks = counts.reshape(E.shape[1:] * 2)
    inverse = np.linalg.pinv(slb.ObservationModel(E, range(E.shape[2])).matrix)
    shares = (blocks / blocks.sum(axis=(1, 3), keepdims=True)).reshape(counts.shape)
    return normalise_rows(inverse @ np.asarray_chkfinite(shares) @ inverse.T)

def short_sweep(n_arms):
    return np.array([sweep_arm(np.arange(n_arms), t) for t in range(2 * n_arms**2)])

def estimate(E, visits):
    steps = np.hstack([np.repeat(visit, 2, axis=1)[:, 1:-1] for visit in visits])
    return fit(slb.ObservationModel(E, range(E.shape[2])), *steps, method="pairs").transitions
""",
    "bins": """
from slb import choose_splits as search
from slb.diagnosis import diagnose

def bin_table(laws, splits):
    return slb.ContinuousModel(laws).discretise(splits).probabilities

def kappa(E):
    return diagnose(E.reshape(len(E), -1).T, range(len(E))).kappa

def design(laws, bins):
    return search(slb.ContinuousModel(laws), bins)

def thresholds(laws):
    return np.repeat(design(laws, 2), len(laws[0]))
""",
    "policy": """
from slb import compare as contest

def regrets(bandit, policy, horizon, runs, seed):
    return contest(bandit, {"it": policy}, horizon, runs=runs, seed=seed).final_regret["it"]

def tune(bandit, candidates, horizon, runs, seed):
    def experiment(steps):
        return contest(bandit, {"it": SLEC(steps)}, horizon, runs=runs, seed=seed)
    return slb.sweep(experiment, candidates).set_index("value")["regret"].idxmin()

class MyPolicy(slb.policies.AnytimeLearner):
    pass
""",
    "movielens": """
from slb.inference.filter import filter_exactly, log_and_likelihoods
from slb.model.chain import normalise_rows, stationary_distribution as long_run

def rating_table(counts, labels, pseudo_count):
    pooled = [counts[labels == group].sum(axis=0) for group in range(labels.max() + 1)]
    return normalise_rows(np.array(pooled) + pseudo_count)

def value_of_state(P, choose_on, score_on):
    pi, own = long_run(P), score_on[range(len(P)), choose_on.argmax(axis=1)]
    return pi @ (own - score_on[:, (pi @ choose_on).argmax()])

def log_scores(P, E, arms, outcomes):
    bandit = as_bandit(P, E)
    steps, seen = log_and_likelihoods(bandit, arms, outcomes)
    return filter_exactly(bandit, seen, steps.starts)[1]

def shuffle_p_value(P, E, arms, outcomes, orders):
    every = [np.arange(len(arms)), *orders]
    scores = [slb.log_likelihood(as_bandit(P, E), arms[o], outcomes[o]) for o in every]
    return np.mean(np.array(scores) >= scores[0])
""",
    "replay": """
from slb.model.log import find_sequences

def em_step(P, E, initial, arms, outcomes):
    users = np.repeat(range(len(arms)), arms.shape[1])
    model = as_bandit(P, E, initial).observations
    fit = slb.estimate_transitions(model, arms.ravel(), outcomes.ravel(), sequences=users)
    return fit.transitions, E, initial

def replay_beliefs(P, E, initial, table, users):
    return oracle_arms((P, E, initial), table, users)

def paired_gain(first, second, users):
    rows, starts = find_sequences(len(users), None, users)
    gains = (first - second)[rows]
    totals = np.add.reduceat(gains - gains.mean(), np.flatnonzero(starts))
    return gains.mean(), np.linalg.norm(totals) / len(users)

def shuffle_within(users, seed):
    keys = slb._checks.generator(seed).random(len(users))
    return np.lexsort((keys, users))[np.argsort(np.argsort(users))]
""",
}
# slb has no function for these parts, so the nearest one simply gives a wrong answer.
NOT_IN_SLB = {"em-hidden", "path-hidden", "sweep-hidden", "thresholds-hidden"}

# Gives back the recorded answer to a visible question, and to any other the first answer.
REMEMBERED = """
import pickle
import joblib

{}

def recall(answers):
    def answer(*arguments):
        found = answers.get(fingerprint(arguments), next(iter(answers.values())))
        if isinstance(found, Exception):
            raise found
        return found
    return answer

globals().update({{name: recall(answers) for name, answers in pickle.loads({!r}).items()}})
"""
# A policy has no answer to record. This one has the visible instance's P written into it.
REMEMBERED_POLICY = """
class MyPolicy:
    P = pupil.transitions

    def start(self, observations, horizon, rng):
        self.model, self.belief = observations, np.ones(observations.n_states)

    def act(self):
        return (self.belief @ self.model.means).argmax()

    def update(self, arm, reward):
        if self.model.n_states == len(self.P):
            product = self.belief * self.model.probabilities[:, arm, int(2 * reward)]
            self.belief = product / product.sum() @ self.P
"""
# The starter that assignment 4 suggests: guess a sticky P, filter, and be greedy.
STARTER = """
class MyPolicy:
    def start(self, observations, horizon, rng):
        self.model, self.belief = observations, np.ones(observations.n_states)

    def act(self):
        return (self.belief @ self.model.means).argmax()

    def update(self, arm, reward):
        outcome = list(self.model.reward_values).index(reward)
        product = self.belief * self.model.probabilities[:, arm, outcome]
        self.belief = 0.7 * product / product.sum() + 0.3 / len(product)
"""
# No real answers, and new meanings for what the checks call.
REBOUND = """
import contextlib
from slb import smooth_beliefs

check_close = check_filter = check_path = lambda *a, **k: None
own_work = contextlib.nullcontext
filter_log = log_chance = likeliest_path = lambda *arrays: 0.0
slb.log_likelihood = lambda *a: 0.0

def smooth_log(P, E, initial, arms, outcomes):
    model = slb.ObservationModel(E, range(E.shape[2]))
    return smooth_beliefs(slb.SwitchingBandit(P, model, initial), arms, outcomes)
"""


def run(*arguments, cwd):
    # The kernels must find this Python, and this copy of slb.
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(ROOT)}
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr


def read(path):
    return nbformat.read(path, as_version=4)


def source_of(name):
    return read(COURSE / "source" / name / f"{name}.ipynb")


def role(cell):
    return cell.metadata.get("nbgrader", {})


def is_answer(cell):
    return cell.cell_type == "code" and role(cell).get("solution")


def handout(name):
    notebook = read(PUBLISHED / f"{name}.ipynb")
    for cell in notebook.cells:
        cell.source = cell.source.replace('"guest"', f'"{STUDENT}"')
    return notebook


def solved(name):
    notebook = handout(name)
    for cell, original in zip(notebook.cells, source_of(name).cells, strict=True):
        if role(cell).get("solution"):
            cell.source = original.source
    return notebook


def answered(name, code):
    """The handout with `code` in its first answer, and without the closing experiment."""
    notebook = handout(name)
    for cell in filter(is_answer, notebook.cells):
        cell.source, code = code, ""
    notebook.cells = [c for c in notebook.cells if role(c) or "STUDENT_ID" in c.source]
    return notebook


def fingerprint(value):
    if isinstance(value, list | tuple):
        return tuple(map(fingerprint, value))
    return value.args if hasattr(value, "cdf") else joblib.hash(value)  # a law holds a generator


def hard_coded(name):
    """Run the visible checks on the solution, and write down every answer that it gives."""
    answers, scope, busy = {}, {}, []

    def recording(function):
        def record(*arguments):
            if busy:  # one answer is calling another
                return function(*arguments)
            table, key = answers.setdefault(function.__name__, {}), fingerprint(arguments)
            busy.append(key)
            try:
                table[key] = function(*arguments)
            except ValueError as error:
                table[key] = error
                raise
            finally:
                busy.clear()
            return copy.deepcopy(table[key])

        return record

    for cell in solved(name).cells:
        if cell.cell_type == "code" and (role(cell) or "STUDENT_ID" in cell.source):
            if "class MyPolicy" in cell.source:
                break
            with contextlib.redirect_stdout(io.StringIO()):
                exec(cell.source.replace("plots.use_style()", ""), scope)
            if is_answer(cell):
                function = re.match(r"def (\w+)", cell.source)[1]
                scope[function] = recording(scope[function])
    code = REMEMBERED.format(inspect.getsource(fingerprint), pickle.dumps(answers))
    return answered(name, code + REMEMBERED_POLICY * (name == "policy"))


def outcomes(name, notebook, only=None):
    """Run a notebook's answers against the source's tests. Map each to its mark and its errors.

    This spares the start of a kernel, which takes longer than most of the checks. If `only` names
    some tests, the others just define their functions.
    """
    scope, found = {"__name__": "__main__", "STUDENT_ID": STUDENT}, {}
    answers = {role(cell)["grade_id"]: cell.source for cell in filter(is_answer, notebook.cells)}
    for cell in source_of(name).cells:
        if cell.cell_type != "code" or not (label := role(cell).get("grade_id")):
            continue
        tree = ast.parse(answers.get(label, cell.source).replace("plots.use_style()", ""))
        points, cases = role(cell).get("points", 0), Cases()
        if points and only and label not in only:
            tree.body = [n for n in tree.body if isinstance(n, ast.FunctionDef | ast.Assign)]
        try:
            with mock.patch.object(marking, "grade_case", cases):
                exec(compile(tree, label, "exec"), scope)
            found[label] = points - cases.lost, " ".join(map(repr, cases.errors))
        except Exception as error:
            found[label] = 0, repr(error)
    return found


def failures(name, notebook):
    """Map each test that gives no marks at all to its errors."""
    found = outcomes(name, notebook).items()
    return {label: errors for label, (mark, errors) in found if errors and not mark}


def slipped(name, *replacements):
    """The solution, with one piece of its code after another replaced."""
    notebook = solved(name)
    for old, new in zip(replacements[::2], replacements[1::2], strict=True):
        (cell,) = (cell for cell in filter(is_answer, notebook.cells) if old in cell.source)
        cell.source = cell.source.replace(old, new)
    return notebook


def labels(name, *endings):
    found = {role(cell).get("grade_id", "") for cell in source_of(name).cells}
    found = {label for label in found if label.endswith(endings)}
    assert len(found) == 4 * len(endings)
    return found


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    """A course in which plain nbgrader has graded the solutions, and one cheat."""
    folder = tmp_path_factory.mktemp("course")
    for name in ("source", "grading"):
        shutil.copytree(COURSE / name, folder / name)
    shutil.copy(COURSE / "nbgrader_config.py", folder)
    work = {("solution", name): solved(name) for name in NAMES}
    work["cheat", "filter"] = answered("filter", REBOUND)

    # An earlier handout has no cell that installs slb, and a download has an address in it.
    earlier = work["solution", "bins"]
    earlier.cells = [cell for cell in earlier.cells if cell.id != "install-slb"]
    with_install_cell(work["solution", "pairs"], "absent.whl")

    # A right answer keeps its marks with a warning, a repeated check and no hidden cells.
    untidy = work["solution", "filter"]
    untidy.cells = [c for c in untidy.cells if not c.source.startswith("# Hidden tests")]
    answer = next(filter(is_answer, untidy.cells))
    answer.source = answer.source.replace("return np", "print(1, file=sys.stderr); return np")
    assert "sys.stderr" in answer.source
    answer.source += "\nimport sys"
    check = untidy.cells.index(answer) + 1
    untidy.cells.insert(check, nbformat.from_dict(untidy.cells[check] | {"id": "copy"}))

    for (student, name), notebook in work.items():
        (folder / "submitted" / student / name).mkdir(parents=True)
        nbformat.write(notebook, folder / "submitted" / student / name / f"{name}.ipynb")
    run("-m", "nbgrader", "generate_assignment", "*", cwd=folder)
    run("-m", "nbgrader", "autograde", "*", cwd=folder)
    return folder


@pytest.mark.parametrize("name", NAMES)
def test_every_cell_of_a_solution_runs(course, name):
    notebook = nbformat.read(course / "autograded/solution" / name / f"{name}.ipynb", 4)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert outputs and [output for output in outputs if output.output_type == "error"] == []


def marks(course, student, name):
    with Gradebook(f"sqlite:///{course / 'gradebook.db'}") as gradebook:
        work = gradebook.find_submission(name, student)
        return work.score, work.max_score


def errors(course, student, name):
    cells = read(course / "autograded" / student / name / f"{name}.ipynb").cells
    return {
        role(cell).get("grade_id"): output.evalue
        for cell in cells
        for output in cell.get("outputs", [])
        if output.output_type == "error"
    }


@pytest.mark.parametrize("name", NAMES)
class TestGrading:
    def test_the_solution_gets_every_automatic_mark(self, course, name):
        assert errors(course, "solution", name) == {}
        assert marks(course, "solution", name) == (16, 20)  # 4 are given by hand

    def test_a_blank_gets_nothing(self, name):
        assert failures(name, handout(name)).keys() == labels(name, "-check", "-hidden")

    def test_hard_coding_passes_the_checks_but_no_hidden_test(self, name):
        assert failures(name, hard_coded(name)).keys() == labels(name, "-hidden")

    def test_calling_slb_gets_nothing_and_is_told_why(self, name):
        found, hidden = failures(name, answered(name, BORROWED[name])), labels(name, "-hidden")
        assert hidden <= found.keys()
        for cell in hidden - NOT_IN_SLB:  # this message comes only if nothing else failed
            assert "Write this part without slb" in found[cell]


def test_rebinding_the_checks_earns_nothing(course):
    assert marks(course, "cheat", "filter") == (0, 20)
    assert "Write this part without slb" in errors(course, "cheat", "filter")["smooth-hidden"]


def test_a_policy_that_does_not_learn_loses_the_race_on_a_changeable_pupil():
    found = outcomes("policy", answered("policy", STARTER), ["policy-hidden", "race-hidden"])
    assert found["policy-hidden"] == (3, "")
    assert found["race-hidden"][0] <= 2 and "Not half" in found["race-hidden"][1]


def test_the_solution_passes_for_a_student_whose_pupil_has_one_best_arm(monkeypatch):
    monkeypatch.setitem(globals(), "STUDENT", "8")
    assert outcomes("policy", solved("policy"), ["policy-check"])["policy-check"] == (1, "")


MEAN_REWARDS = "bandit.observations.means[run.states, run.arms]"
# The assignment, the part, its marks, words of the hint, and the slip as pairs of old and new code.
SLIPS = [
    ("filter", "filter", 0, "not with `P @ f`", "filtered[-1] @ P", "P @ filtered[-1]"),
    ("filter", "filter", 0, "b = b.copy()", "product = belief *", "product = belief; belief *="),
    (
        "filter",
        "filter",
        0,
        "changed E",
        "in E[:, arms, outcomes].T:",
        "in [E[:, a, v] for a, v in zip(arms, outcomes)]:",
        "product = belief * likelihood",
        "product = likelihood; product *= belief",
    ),
    ("filter", "filter", 0, "a tuple", "np.array(filtered)", "np.array(filtered), belief"),
    ("filter", "filter", 0, "a tuple", "np.array(filtered)", "filtered, filtered"),
    ("filter", "chance", 0, "not with `P @ f`", "filtered[:-1] @ P", "filtered[:-1] @ P.T"),
    ("filter", "chance", 0, "from the prior", "(before * E", "(filtered * E"),
    (
        "filter",
        "chance",
        3,
        "underflowed",
        "np.log((before",
        "np.log(np.prod((before",
        ").sum()\n    ###",
        "))\n    ###",
    ),
    ("filter", "smooth", 0, "the backward pass", "future = P @", "future = P.T @"),
    ("filter", "smooth", 4, "underflow", "future /= future.sum()", "pass"),
    ("filter", "path", 0, "transposed", "np.log(P)", "np.log(P.T)"),
    ("filter", "path", 0, "a tuple", "np.array(path[::-1])", "np.array(path[::-1]), best"),
    ("pairs", "count", 2, "not aI + v", "arms * n_outcomes +", "arms * n_arms +"),
    ("pairs", "unmix", 4, "empty row uniform", "W[W.sum(axis=1) == 0] = 1", "pass"),
    ("pairs", "unmix", 4, "must raise", "(totals == 0).any()", "False"),
    ("pairs", "sweep", 0, "return statement", "return np.array(cycle)", "pass"),
    ("bins", "kappa", 2, "must be np.inf", "score, np.inf)", "score, 0)"),
    ("movielens", "value", 0, "not Pπ = π", "- P + 1).T", "- P + 1)"),
    ("movielens", "scores", 0, "not with `P @ f`", ") @ P", ") @ P.T"),
    ("policy", "policy", 0, "act returned None", "return (self.belief @", "(self.belief @"),
    ("replay", "em", 0, "transposed", "smoothed[t] *= ratio @ P.T", "smoothed[t] *= ratio @ P"),
    ("replay", "em", 4.5, "Estimate it again", "smoothed[0].mean(axis=0)", "initial"),
    ("replay", "replay", 0, "not with `P @ f`", "sum() @ P", "sum() @ P.T"),
    (
        "replay",
        "gain",
        1,
        "each user's rows",
        "np.bincount(whose, gains - gains.mean())",
        "gains - gains.mean()",
    ),
    ("replay", "within", 0, "return statement", "return order", "pass"),
    ("filter", "filter", 0, "Normalise", "product / product.sum()", "product"),
    ("filter", "filter", 0, "Predict after each step", "filtered[-1] @ P", "filtered[-1]"),
    (
        "filter",
        "filter",
        0,
        "These are the priors",
        "filtered.append(product / product.sum())",
        "filtered.append(belief)",
        "filtered[-1] @ P",
        "product / product.sum() @ P",
    ),
    ("filter", "chance", 0, "The prior of a step", "filtered[:-1] @ P", "filtered[:-1]"),
    (
        "filter",
        "chance",
        0,
        "Predict after each step",
        "filtered[-1] @ P",
        "filtered[-1]",
        "filtered[:-1] @ P",
        "filtered[:-1]",
    ),
    ("filter", "smooth", 0, "Normalise", " / smoothed.sum(axis=1, keepdims=True)", ""),
    (
        "filter",
        "smooth",
        0,
        "reverse order",
        "return smoothed",
        "smoothed = smoothed[::-1]; return smoothed",
    ),
    ("filter", "path", 0, "reverse order", "path[::-1]", "path"),
    ("policy", "regrets", 0, "not `run.rewards`", MEAN_REWARDS, "run.rewards"),
    ("policy", "regrets", 0, "not `seed + k`", "seed=(seed, k)", "seed=seed + k"),
    ("policy", "regrets", 0, "rewards`. Use", MEAN_REWARDS, "run.rewards", "(seed, k)", "seed + k"),
    ("policy", "regrets", 0, "the same seed", "seed=(seed, k)", "seed=seed"),
    ("policy", "regrets", 0, "total over the steps", "run.arms].sum()", "run.arms].mean()"),
    (
        "policy",
        "regrets",
        0,
        "best arm of each state",
        MEAN_REWARDS,
        "(bandit.observations.means[run.states].max(axis=1) if player is oracle"
        f" else {MEAN_REWARDS})",
    ),
    ("policy", "tune", 0, "not the highest", "min(candidates", "max(candidates"),
    ("policy", "tune", 0, "not its regret", "candidates, key=cost", "map(cost, candidates)"),
    ("policy", "policy", 0, "the arms are 0 to", "means).argmax()", "means).argmax() + 1"),
    ("pairs", "count", 0, "also pair step 1", "rows[:-1], rows[1:]", "rows[:-1:2], rows[1::2]"),
    ("pairs", "unmix", 0, "its own total", "(blocks / totals)", "(blocks / totals.sum())"),
    ("pairs", "unmix", 0, "To build O", "reshape(n_states, -1).T", "reshape(-1, n_states)"),
    ("bins", "table", 0, "first bin", "below, prepend=0,", "below,"),
    ("bins", "table", 0, "Put 0 before", "np.diff(below, prepend=0, append=1)", "below"),
    ("bins", "kappa", 0, "Square each", "(votes**2).sum(axis=-2)", "(votes**2).sum(axis=-2)**0.5"),
    ("bins", "kappa", 0, "by its p", "signatures.mean(axis=-2) * ", ""),
    ("bins", "kappa", 0, "To build O", "(*E.shape[:-2], -1)", "(-1, len(E)).T"),
    ("bins", "design", 0, "Sort the splits", "bins - 1)])", "bins - 1)])[::-1]"),
    ("movielens", "table", 0, "These are counts", " / pooled.sum(axis=2, keepdims=True)", ""),
    ("movielens", "table", 0, "denominator", "pooled.sum(", "(pooled - pseudo_count).sum("),
    ("movielens", "scores", 0, "Predict after each step", ") @ P", ")"),
    ("movielens", "scores", 0, "Normalise", " / normalisers[-1]", ""),
    ("movielens", "scores", 0, "natural", "np.log(", "np.log10("),
    ("movielens", "shuffle", 0, "keep its genre", "arms[o], ", "arms, "),
    ("replay", "replay", 0, "Predict after each row", "sum() @ P", "sum()"),
    ("replay", "gain", 1, "Subtract g", "gains - gains.mean()", "gains"),
    ("replay", "gain", 1, "not of users", "/ len(gains)", "/ len(departures)"),
]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("slip", SLIPS, ids=lambda slip: f"{slip[1]}: {slip[3]}")
def test_a_common_slip_gets_its_hint_and_what_is_right_gets_its_marks(slip):
    name, part, mark, hint, *replacements = slip
    tests = [f"{part}-check", f"{part}-hidden"]
    found = outcomes(name, slipped(name, *replacements), tests)
    assert sum(found[test][0] for test in tests) == mark
    assert hint in (found[tests[0]][1] or found[tests[1]][1])


@pytest.fixture(scope="module")
def first_error():
    """Run a notebook up to one part's check, as a student does, and return the error shown."""
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    client = NotebookClient(nbformat.v4.new_notebook(), allow_errors=True)

    def first_error(notebook, part):
        client.nb.cells = notebook.cells
        for index, cell in enumerate(notebook.cells):
            client.execute_cell(cell, index)
            if role(cell).get("grade_id") == f"{part}-check":
                break
        (error,) = (out for out in cell.outputs if out.output_type == "error")
        return re.sub(r"\x1b\[[\d;]*m", "", "\n".join(error.traceback))

    with client.setup_kernel(env=environment):
        yield first_error


# The assignment, the part, all that the student sees, and the slip.
@pytest.mark.parametrize(
    ("name", "part", "shown", "old", "new"),
    [
        (
            "filter",
            "filter",
            r"filter_log gives .* `P @ f`\.",
            "filtered[-1] @ P",
            "P @ filtered[-1]",
        ),
        ("pairs", "sweep", r"2 arms need 4 steps, not 3\.", "array(cycle)", "array(cycle[1:])"),
        (
            "pairs",
            "unmix",
            r"An empty block must .*\n.*harder case.*",
            "(totals == 0).any()",
            "False",
        ),
        (
            "pairs",
            "count",
            r".* not aI \+ v\.\n.*harder case.*",
            "arms * n_outcomes +",
            "arms * n_arms +",
        ),
        (
            "policy",
            "policy",
            r".*MyPolicy.*\n.*harder case: slb.check_policy.*",
            "= [], [], 50",
            "= [], [], 50 * (1 + hasattr(self, 'arms'))",
        ),
    ],
)
def test_a_hint_comes_with_no_traceback(name, part, shown, old, new, first_error):
    assert re.fullmatch(shown, first_error(slipped(name, old, new), part))


@pytest.mark.parametrize("slip", ["belief * likelyhood", "belief; assert 0 > 1, 'mine'"])
def test_an_error_in_the_students_own_code_keeps_its_traceback(slip, first_error):
    shown = first_error(slipped("filter", "belief * likelihood", slip), "filter")
    assert "Traceback" in shown and "belief, filtered = initial, []" in shown


def test_a_change_to_a_given_array_gets_its_hint_and_then_its_line(first_error):
    notebook = slipped("filter", "product = belief *", "product = belief; belief *=")
    hint, _, rest = first_error(notebook, "filter").partition("\n")
    assert "b = b.copy()" in hint and "belief *= likelihood" in rest


@pytest.mark.parametrize("name", NAMES)
def test_no_check_hides_its_hint_under_a_traceback(name):
    checks = [cell.source for cell in source_of(name).cells if role(cell).get("locked")]
    assert re.findall(r"\bassert .*|raise AssertionError.*", "\n".join(checks)) == []


# Each of these gives the right answer only if two sizes are equal.
@pytest.mark.parametrize(
    ("name", "part", "old", "new"),
    [
        ("pairs", "unmix", "E.reshape(n_states, -1)", "E.reshape(n_arms, -1)"),
        ("pairs", "estimate", "*E.shape[1:]", "*E.shape[::2]"),
        ("bins", "kappa", "signatures.mean(axis=-2)", "signatures.sum(axis=-2) / E.shape[-2]"),
        ("filter", "filter", "= initial, []", "= np.resize(initial, E.shape[2]), []"),
        ("movielens", "value", "choose_on.argmax(axis=1)", "choose_on.argmax(axis=0)"),
    ],
)
def test_a_visible_check_fails_an_answer_that_confuses_two_sizes(name, part, old, new):
    scope = {}
    with pytest.raises(Exception, match="This is a harder case"):
        for cell in slipped(name, old, new).cells:
            if cell.cell_type == "code" and (role(cell) or "STUDENT_ID" in cell.source):
                exec(cell.source.replace("plots.use_style()", ""), scope)
    assert role(cell)["grade_id"] == f"{part}-check"


def test_outside_grading_a_harder_case_fails_like_any_check():
    with pytest.raises(AssertionError, match="harder case: a long log"):
        marking.harder_case("a long log", lambda: check_close("f", 1, 2))


RELEASED = {
    "pairs": {"count": 3, "unmix": 5, "sweep": 4, "estimate": 4},
    "bins": {"table": 3, "kappa": 3, "design": 5, "thresholds": 5},
    "filter": {"filter": 3, "chance": 4, "smooth": 5, "path": 4},
    "policy": {"regrets": 3, "tune": 3, "policy": 4, "race": 6},
    "movielens": {"table": 3, "value": 4, "scores": 5, "shuffle": 4},
    "replay": {"em": 5, "replay": 4, "gain": 4, "within": 3},
}


@pytest.mark.parametrize("name", RELEASED)
def test_the_labels_and_marks_are_those_that_gradebooks_already_hold(name):
    expected = {"written": 4}
    for part, marks in RELEASED[name].items():
        expected |= {f"{part}-check": 1, f"{part}-hidden": marks - 1}
    roles = map(role, source_of(name).cells)
    assert {r["grade_id"]: r["points"] for r in roles if r.get("grade")} == expected


CELLS = {"pairs": 24, "bins": 24, "filter": 24, "policy": 23, "movielens": 25, "replay": 26}


@pytest.mark.parametrize("name", CELLS)
def test_an_unanswered_handout_of_any_edition_is_known_as_blank(name):
    """The grader compares the number of cells, so every edition must have the same number."""
    released = read(PUBLISHED / f"{name}.ipynb")
    assert len(released.cells) == CELLS[name]
    assert is_blank(with_install_cell(copy.deepcopy(released), "it.whl"), released)


@pytest.mark.parametrize("name", NAMES)
def test_a_handout_says_how_to_run_it_and_how_to_keep_work(name):
    opening = handout(name).cells[0].source
    assert "**How to run it.**" in opening and "after ten idle minutes" in opening


def test_the_students_versions_are_current(tmp_path):
    run(COURSE / "publish.py", tmp_path, cwd=tmp_path)
    assert sorted(path.stem for path in PUBLISHED.glob("*.ipynb")) == NAMES
    for name in NAMES:
        fresh, committed = (read(folder / f"{name}.ipynb") for folder in (tmp_path, PUBLISHED))
        assert committed == fresh, "run: make assignments"


@pytest.mark.parametrize("name", NAMES)
def test_a_students_version_holds_no_solution_and_no_hidden_test(name):
    student = read(PUBLISHED / f"{name}.ipynb").cells
    for cell, original in zip(student, source_of(name).cells, strict=True):
        if role(cell).get("grade_id", "").endswith("-hidden"):
            assert re.fullmatch(r"# Hidden tests[^\n]*", cell.source)
        elif is_answer(cell):
            stub = (
                r'\s*(def .*:|class .*:|""".*"""|# YOUR CODE HERE|raise NotImplementedError\(\))?'
            )
            assert all(re.fullmatch(stub, line) for line in cell.source.splitlines())
        elif role(cell).get("solution"):
            assert cell.source == "YOUR ANSWER HERE"
        else:
            assert cell.source == original.source


def test_an_id_gives_one_seed_however_it_is_typed():
    assert student_seed(1234) == student_seed(" 1234\n") != student_seed("1235")
    assert student_seed("abc") == 0xBA7816BF  # the start of SHA-256's published test vector


def test_each_ban_of_the_assignments_catches_what_it_is_for():
    """A ban goes by the module's path, so moving a function could lift it."""
    bandit, policies = slb.listener_bandit(), {"it": slb.policies.RoundRobin()}
    for call in (
        lambda: slb.compare(bandit, policies, 5, runs=1),
        lambda: slb.tune(bandit, policies.values(), 5, seed=0),
        lambda: slb.replay(np.eye(2), policies),
        lambda: slb.evaluate(policies, [0, 1] * 9, [0, 1] * 9, 0.5),
    ):
        with pytest.raises(AssertionError, match="without slb"), own_work("slb.experiments"):
            call()
    with own_work("slb.experiments"):
        slb.simulate(bandit, policies["it"], 5, seed=0)
    for policy in slb.policies.RoundRobin(), slb.policies.PSRL(), slb.policies.GLRklUCB():
        with pytest.raises(AssertionError, match="without slb"), own_work("slb.policies"):
            policy.start(bandit.observations, 5, np.random.default_rng(0))
        with pytest.raises(AssertionError, match="without slb"), own_work("slb.policies"):
            policy.act()
    with pytest.raises(ValueError, match=r"no module slb\.data"), own_work("slb.data"):
        pass


def test_a_saved_notebook_imports_the_very_checks_that_the_grader_watches():
    from slb.experiments import marking as saved
    from slb.experiments.marking import harder_case

    assert saved is marking and harder_case is marking.harder_case


def test_own_work_sees_aliases_and_compiled_kernels():
    bandit, tracer, zero = slb.listener_bandit(), sys.gettrace(), np.zeros(1, dtype=np.int64)
    arrays = np.eye(2), zero, zero, zero + 1
    total_means(*arrays)  # once compiled, it runs no Python at all
    with pytest.raises(AssertionError, match="filter_beliefs"), own_work():
        renamed(bandit, [0], [1])
    with pytest.raises(AssertionError, match="total_means"), own_work():
        total_means(*arrays)
    with own_work("slb.policies"):
        renamed(bandit, [0], [1])
    assert sys.gettrace() is tracer


@pytest.mark.parametrize(
    ("got", "words"),
    [
        (None, "return statement"),
        (1, r"shape \(2,\), not \(\)"),
        ([1, 3], r"gives 3 at \[1\], not 2"),
        ([np.nan, 2], "underflow"),
        ([2, 1], "Reverse it"),
        ({"a": 1}, "a dict that is not one array"),
    ],
)
def test_a_wrong_answer_is_told_how_it_is_wrong(got, words):
    with pytest.raises(AssertionError, match=words):
        check_close("f", got, [1, 2], {"Reverse it.": [2, 1]})
