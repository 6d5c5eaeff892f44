"""The UEs' DDQNs: what they observe, the games they play, and how they learn."""
