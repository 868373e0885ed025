"""Teach the finder a microscope, from a field or two in which every head is marked."""
