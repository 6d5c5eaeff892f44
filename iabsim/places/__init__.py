"""A user's own sites and tracks: from CSV and GeoJSON files to metres around the MBS."""
