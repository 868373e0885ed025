"""The Sperm heads widget."""
