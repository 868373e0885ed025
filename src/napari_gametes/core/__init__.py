"""What every part shares: pictures, cells, columns, corrections, settings, and the Analysis protocol."""
