"""The scenario keys of the IAB system, and what they must satisfy together."""
