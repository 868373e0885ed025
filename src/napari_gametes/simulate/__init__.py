"""Seeded renderers of sperm fields, oocytes and enucleation videos, with exact truth."""
