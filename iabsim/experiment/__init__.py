"""Loading a scenario, running it, and the folders that keep the results."""
