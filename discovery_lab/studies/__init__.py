"""Four short studies. Each writes a figure and a text whose numbers and verdicts are computed."""
