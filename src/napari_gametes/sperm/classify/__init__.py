"""Classify sperm heads, by their deviation from a template or with a learned classifier, and train such models."""
