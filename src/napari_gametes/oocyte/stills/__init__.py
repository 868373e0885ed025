"""Analyse still images and focal stacks of oocytes."""
