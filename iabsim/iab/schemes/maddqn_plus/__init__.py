"""A Q-network in each UE picks its cell, and the MBS grants blocks by marginal rate."""
