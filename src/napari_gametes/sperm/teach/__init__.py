"""Adapt the head finder to a microscope, using one or two fields in which every head is marked."""
