"""Install napari-gametes into .venv and open it: python scripts/start.py [PATH...]"""

import os
import sys

import check_python  # noqa: F401 - it ends the program on an unsupported Python
import environment

environment.install_system_packages(environment.QT_PACKAGES)
environment.install("all")
environment.run(environment.PYTHON, "-m", "napari_gametes", "view", *map(os.path.abspath, sys.argv[1:]))
