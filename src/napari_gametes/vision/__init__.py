"""Geometry, pixel operations and drawing, on plain arrays."""
