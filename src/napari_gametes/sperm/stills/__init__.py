"""Analyse still images of sperm: morphology, tails and viability."""
