"""Symbiotic radio: Zhang, Liang and Poor, arXiv 1905.04041."""
