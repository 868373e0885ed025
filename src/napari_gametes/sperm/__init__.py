"""Sperm heads, after Sánchez, Petkov and Alegre (2005)."""
