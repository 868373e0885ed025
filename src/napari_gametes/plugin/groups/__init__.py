"""The Groups tab: a table that puts samples in groups, and their comparison."""
