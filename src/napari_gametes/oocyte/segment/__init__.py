"""Find the oocytes in an image, trace them, and search their rings for polar bodies."""
