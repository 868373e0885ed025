"""The Review tab and its parts."""
