"""Figures and the HTML page, drawn from a run or sweep folder alone."""
