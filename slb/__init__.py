"""Switching latent bandits: models, estimators, policies and experiments.

A log's arms are labels. Elsewhere an integer arm is a position, counted from 0, unless the model's
arms are labelled with numbers. The `rewards` of a log are reward values, never outcome indices.
"""

from slb import movielens, policies, theory
from slb._support.documents import VERSION as __version__
from slb.course.checking import check_policy
from slb.design.arms import select_arms
from slb.design.bins import choose_splits
from slb.design.clusters import choose_clusters
from slb.estimation.matching import match_states
from slb.estimation.spectral import estimate_model
from slb.estimation.transitions import estimate_transitions
from slb.experiments.comparison import compare, sweep
from slb.experiments.limit import cramer_rao
from slb.experiments.replay import replay
from slb.experiments.results import Results
from slb.experiments.tuning import tune
from slb.inference.filter import filter_beliefs, log_likelihood
from slb.inference.prediction import predict_rewards
from slb.inference.smoother import smooth_beliefs
from slb.inference.viterbi import decode_states
from slb.logs.deployment import load_policy
from slb.logs.evaluating.evaluate import evaluate
from slb.logs.fit import fit_model
from slb.logs.reading.read import read_log
from slb.logs.recommendation import recommend
from slb.model import ObservationModel, SwitchingBandit
from slb.model.chain import stationary_distribution
from slb.model.continuous import ContinuousModel
from slb.model.gauntlet import gauntlet
from slb.model.instances import listener_bandit, random_bandit
from slb.simulation import simulate

__all__ = [
    "ContinuousModel",
    "ObservationModel",
    "Results",
    "SwitchingBandit",
    "__version__",
    "check_policy",
    "choose_clusters",
    "choose_splits",
    "compare",
    "cramer_rao",
    "decode_states",
    "estimate_model",
    "estimate_transitions",
    "evaluate",
    "filter_beliefs",
    "fit_model",
    "gauntlet",
    "listener_bandit",
    "load_policy",
    "log_likelihood",
    "match_states",
    "movielens",
    "policies",
    "predict_rewards",
    "random_bandit",
    "read_log",
    "recommend",
    "replay",
    "select_arms",
    "simulate",
    "smooth_beliefs",
    "stationary_distribution",
    "sweep",
    "theory",
    "tune",
]
