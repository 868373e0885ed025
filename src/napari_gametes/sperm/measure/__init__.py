"""What is measured of each head."""
