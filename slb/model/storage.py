"""Loading a saved reward law. It is built afresh, so it is checked like any other."""

from typing import Any

import scipy

from slb._checks import read_only
from slb._support.documents import Document
from slb.model.continuous import ContinuousModel
from slb.model.discrete import ObservationModel, with_bins
from slb.model.law import RewardLaw

INFINITIES = "inf", "-inf"


def from_document(document: Document) -> RewardLaw:
    """Build the law that `RewardLaw.to_document` described."""
    names = {key: document[key] for key in ("state_names", "arm_names")}
    for key, given in names.items():
        if not (isinstance(given, list) and all(isinstance(name, str) for name in given)):
            raise ValueError(f"{key} must be a list of texts, not {given!r}")
    law: Any
    if "distributions" in document:
        law = ContinuousModel([map(_freeze, row) for row in document["distributions"]], **names)
        if "splits" in document:
            law = law.discretise(document["splits"])
    else:
        table = read_only(document["probabilities"])
        law = ObservationModel(table, document["reward_values"], **names)
    if "bin_means" in document:
        law = with_bins(law, document["splits"], document["bin_means"], document["reward_range"])
        if document["groups"] == list(range(law.n_outcomes)):
            return law
    return law.cluster(document["groups"]) if "groups" in document else law


def _freeze(entry: Document) -> Any:
    family = getattr(scipy.stats, entry["family"], None)
    if not isinstance(family, scipy.stats.rv_continuous | scipy.stats.rv_discrete):
        raise ValueError(f"{entry['family']!r} is not a family of distributions in scipy.stats")
    keywords = {key: _parameter(value) for key, value in dict(entry["keywords"]).items()}
    return family(*map(_parameter, entry["arguments"]), **keywords)


def _parameter(value: Any) -> Any:
    return float(value) if value in INFINITIES else value
