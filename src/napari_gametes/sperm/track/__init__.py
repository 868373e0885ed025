"""Follow live sperm through a video."""
