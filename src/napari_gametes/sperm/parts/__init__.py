"""The parts of a sperm beyond its outline: acrosome, nucleus and vacuoles; midpiece, tail and droplet."""
