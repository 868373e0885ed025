"""Colour: each head's intensities, and what a viability stain or a gate makes of them."""
