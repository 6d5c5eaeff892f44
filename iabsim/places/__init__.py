"""A user's own sites, tracks and buildings: from their files to metres around the MBS."""
