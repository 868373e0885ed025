"""The Oocyte, tracking and live widgets."""
