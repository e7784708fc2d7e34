"""Estimating the transition matrix P, with the paper's Algorithm 1 first.

`transitions.py` has `estimate_transitions`, for when the reward law is known. It calls one of:

- `algorithm_1.py`: the paper's estimator, which counts pairs of pulls.
- `unmixing.py`: a method of moments that works on any policy's log.
- `em.py`: maximum likelihood by EM, which `acceleration.py` speeds up. `information.py` has its
  standard errors.

`spectral.py` estimates the reward law too, by the method of moments. `matching.py` puts an
estimate's states in the order of the truth's.
"""
