"""The results folder and a person's corrections in it."""
