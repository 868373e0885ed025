"""Groups of samples: the sample sheet that assigns them, and the statistical tests between them."""
