"""Follow oocytes through a video, or on a camera."""
