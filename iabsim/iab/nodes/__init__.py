"""What each kind of node can measure and commit, and the programs of Section IV-C."""
