"""Other papers' algorithms. `slb.policies` exports them."""
