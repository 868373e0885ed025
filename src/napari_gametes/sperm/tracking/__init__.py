"""Track live sperm through a video, and measure their motility."""
