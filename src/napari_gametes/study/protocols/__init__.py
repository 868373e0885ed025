"""Protocols: a laboratory's named settings, models and calibrations."""
