"""Does anything switch? The test of order, and the models that rival a switching one."""
