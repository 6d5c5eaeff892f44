"""Nodes, messages and the control channel in discrete-event time. It knows no radio."""
