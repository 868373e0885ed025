"""The widgets for videos and for a live camera."""
