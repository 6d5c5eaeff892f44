"""The truth about the network: where nodes stand, the radio channel, and the data it carries."""
