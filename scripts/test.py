"""Install what the tests need and run them: python scripts/test.py [PYTEST OPTION...]"""

import os
import shutil
import sys

import environment

environment.install_system_packages([*environment.QT_PACKAGES, "xvfb", "xauth"])
environment.install("dev")
# Many tests start Python anew. Without cached bytecode, each start would compile every library again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ["PYTEST_QT_API"] = os.environ.setdefault("QT_API", "pyqt6")
display = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1600x1000x24"] if shutil.which("xvfb-run") else []
environment.run(*display, environment.PYTHON, "-m", "pytest", *sys.argv[1:])
