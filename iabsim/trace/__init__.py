"""The record of the signaling: writing, reading, counting and showing it."""
