"""The parts of a sperm: the head's acrosome, nucleus and vacuoles, and the midpiece, tail and droplet."""
