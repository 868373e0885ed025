"""The Semen analysis widget."""
