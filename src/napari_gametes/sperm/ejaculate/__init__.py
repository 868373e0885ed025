"""One ejaculate from its three slides: a thin layer over the workflows for motility and for stills."""
