"""Read and write images, videos and tables."""
