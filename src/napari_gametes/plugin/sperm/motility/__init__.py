"""The Sperm motility widget."""
