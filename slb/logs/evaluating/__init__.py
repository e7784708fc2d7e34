"""What would a policy earn, deployed? Off-policy evaluation, from a log with propensities.

- `evaluate.py`: the doubly robust estimate for a policy that watches the log, and its correction.
- `tables.py`: the rewards that the log lacks, filled in for that correction.
- `assumptions.py`: the tests that a log must pass first.
- `intervals.py`: intervals that are wide where the log says little.
"""
