"""The UEs' DDQNs, and the batched engine, for any game."""
