"""Find the oocytes in a picture, trace them, and search their rings for polar bodies."""
