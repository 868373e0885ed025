"""Each head's channel intensities, and their interpretation by a viability stain or a gate."""
