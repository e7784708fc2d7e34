"""MovieLens ratings: in time order for `slb.replay`, or pooled into a switching bandit.

The data is the work of GroupLens at the University of Minnesota (Harper and Konstan, 2015). The
bundled release comes with GroupLens's terms, in ``TERMS.txt`` beside this file; these rule out
commercial or revenue-bearing use without permission.
"""

from slb.movielens.releases import GENRES, load_ratings
from slb.movielens.superusers import bandit_from_counts, cluster_users, superuser_bandit
from slb.movielens.tables import histories, rating_counts

__all__ = [
    "GENRES",
    "bandit_from_counts",
    "cluster_users",
    "histories",
    "load_ratings",
    "rating_counts",
    "superuser_bandit",
]
