"""Cameras, replayed videos and recordings, for both gametes."""
