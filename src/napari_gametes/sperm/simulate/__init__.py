"""Seeded images and videos of sperm with exact ground truth, for the sample data, tests and training."""
