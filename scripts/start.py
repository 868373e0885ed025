"""Install napari-gametes into .venv and open it: python scripts/start.py [PATH...]"""

import sys
from pathlib import Path

import environment

environment.install_system_packages(environment.QT_PACKAGES)
environment.install("all")
environment.run(environment.PYTHON, "-m", "napari_gametes", "view", *(Path(path).resolve() for path in sys.argv[1:]))
