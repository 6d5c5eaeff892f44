"""Integrated access and backhaul: Guo et al., arXiv 2308.08707."""
