"""Baum–Welch: fitting the chain and the rewards together. The learners and `slb.logs` use it.

- `baum_welch.py`: EM for all the parameters.
- `families/`: the distributions that rewards may have, one class for each.
- `restarts.py`: choosing among random starting points.
- `offsets.py`: a regression for the effects of context and of people.
- `search.py`: states and offsets together, and the choice among fits.
- `growing.py`: refitting, for a learner whose log grows.
- `uncertainty.py`: intervals for the parameters.
"""
