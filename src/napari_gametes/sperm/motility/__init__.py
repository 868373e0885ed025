"""How tracked sperm swim: the figures of each, and of a sample."""
