"""What a node has: its configuration, what it can measure, and what it can commit to."""
