"""Samples in groups: the sheet that says which, and the tests between them."""
