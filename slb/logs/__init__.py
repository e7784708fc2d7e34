"""Real logs, from a file to a decision. The paper and the learners need nothing from here.

- `reading/`: `read_log`, from a file to a table.
- `fit.py`: `fit_model`. Its result is in `fitted.py`, which `report.py` puts in words and
  `predictive_check.py` checks.
- `verdict/`: does anything switch?
- `evaluating/`: `evaluate`, which says what another policy would earn.
- `recommendation.py`: `recommend`, which chooses a policy. `deployment.py` runs and saves it.
"""
