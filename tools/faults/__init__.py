"""The parts of fault_simulation.py."""
