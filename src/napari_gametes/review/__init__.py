"""Checking and correcting results, without a GUI."""
