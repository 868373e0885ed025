"""Oocytes and polar bodies, after Chen, Sun and Zhao (2016)."""
