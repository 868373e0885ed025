"""Many files in, one results folder out."""
