"""The types that all packages share: images, cells, columns, corrections, settings and the `Analysis` interface."""
