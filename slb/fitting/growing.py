"""Refitting a log that grows: a few iterations from the last estimate, and from one new start."""

import numpy as np

from slb._checks import FloatArray
from slb._support.progress import one_blas_thread
from slb.estimation.acceleration import Iterate
from slb.estimation.em import TransitionEM, split_chain
from slb.fitting.baum_welch import BaumWelch
from slb.inference.filter import forward
from slb.inference.smoother import log_of_product

MAX_CHOSEN_STATES = 12


def refit_transitions(em: TransitionEM, starting_points: list[FloatArray]) -> Iterate:
    """With E known, run a short EM from each P, and return the result of highest likelihood."""

    def log_likelihood(fit: Iterate) -> float:
        filtered = forward(*split_chain(em.m_step(fit)), em.likelihoods, em.starts)
        return log_of_product(filtered.normalisers)

    fits = [em.optimise(start, tolerance=0.1, max_iterations=15) for start in starting_points]
    return max(fits, key=log_likelihood)


class GrowingFit:
    """With E unknown, the best whole model so far for each number of states.

    With no `n_states`, it moves by one state at a time towards the least AIC. That chooses more
    states than BIC, which suits a learner: a missing state costs it far more than a spare one.
    """

    def __init__(self, n_states: int | None) -> None:
        self.chooses_states, self.n_states = n_states is None, n_states or 2
        self.best: dict[int, Iterate] = {}
        self.refits = 0

    @one_blas_thread()
    def refit(self, baum_welch: BaumWelch, rng: np.random.Generator) -> Iterate:
        """Return the model with the chosen number of states, for the log of `baum_welch`."""
        self.refits += 1
        counts, restarted = [self.n_states], self.n_states
        if self.chooses_states:
            neighbours = range(self.n_states - 1, self.n_states + 2)
            counts = [count for count in neighbours if 1 <= count <= MAX_CHOSEN_STATES]
            # The new start goes in turn to this number of states and to one more.
            restarted = min(max(self.n_states + self.refits % 2, 2), MAX_CHOSEN_STATES)

        for count in counts:
            fits = []
            if count in self.best:
                start = baum_welch.run(self.best[count].parameters, 1)
                fits.append(baum_welch.optimise(start, max_iterations=10))
            if count == restarted or not fits:
                random = baum_welch.random_parameters(count, sticky=rng.random() < 0.5, rng=rng)
                fits.append(baum_welch.optimise(baum_welch.run(random, 3), max_iterations=15))
            self.best[count] = max(fits, key=lambda fit: fit.log_posterior)

        def aic(count: int) -> float:
            parameters = count * (baum_welch.family.n_parameters + count - 1)
            return 2 * parameters - 2 * self.best[count].log_likelihood

        self.n_states = min(counts, key=aic)
        return self.best[self.n_states]
