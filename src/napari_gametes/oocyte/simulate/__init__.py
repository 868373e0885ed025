"""Seeded images and videos of oocytes with exact ground truth, for training, tests and the samples."""
