"""The built-in schemes of the symbiotic system."""
