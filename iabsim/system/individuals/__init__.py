"""Agents that users write: one object for each node, trained, saved and checked by iabsim."""
