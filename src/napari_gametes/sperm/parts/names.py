"""The names of the parts and of their findings, and the parts' codes in a mask."""

ACROSOME = "acrosome"
NUCLEUS = "nucleus"
VACUOLE = "vacuole"
MIDPIECE = "midpiece"
TAIL = "tail"
FLAGELLUM = "flagellum"  # the path from the neck, along the midpiece and the tail
DROPLET = "droplet"

ACROSOME_CODE, NUCLEUS_CODE, VACUOLE_CODE, MIDPIECE_CODE, TAIL_CODE, DROPLET_CODE = range(1, 7)

NORMAL = "normal"
BENT = "bent"
COILED = "coiled"
ABSENT = "absent"
TAIL_CLASSES = (NORMAL, BENT, COILED, ABSENT)

NO_DROPLET = "none"
PROXIMAL = "proximal"
DISTAL = "distal"
DROPLET_CLASSES = (NO_DROPLET, PROXIMAL, DISTAL)

INTACT = "intact"
DAMAGED = "damaged"
ACROSOME_CLASSES = (INTACT, DAMAGED)

# How a traced flagellum ends.
AT_TIP = "tip"
IN_COIL = "coil"
AT_EDGE = "edge"
LOST = "lost"
