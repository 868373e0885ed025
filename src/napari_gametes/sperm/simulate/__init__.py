"""Seeded pictures of sperm with exact truth, for training, tests and the samples."""
