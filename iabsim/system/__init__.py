"""The contract that a system fulfils, and the scenario sections that systems share."""
