"""Find the heads in an image, and trace their outlines."""
