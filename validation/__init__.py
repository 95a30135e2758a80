"""Re-creates published measurements of the IPU as ipupy programs, and scores the predictions."""
