"""Track live sperm through a video."""
