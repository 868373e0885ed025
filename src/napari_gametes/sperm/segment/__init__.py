"""Find the heads in a picture, and trace them."""
