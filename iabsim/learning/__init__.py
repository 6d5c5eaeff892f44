"""Stacked deep Q-learners. The only package that imports torch; it knows no radio."""
