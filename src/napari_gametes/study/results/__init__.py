"""The results folder: its layout, its lock, and the record of the run that filled it."""
