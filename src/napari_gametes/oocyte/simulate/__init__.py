"""Seeded pictures and videos of oocytes with exact truth, for training, tests and the samples."""
