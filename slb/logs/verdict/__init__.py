"""Does anything switch? The test of order, the visible causes of change, and the verdict."""
