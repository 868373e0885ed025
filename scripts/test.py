"""Install what the tests need and run them: python scripts/test.py [PYTEST OPTION...]"""

import sys

import check_python  # noqa: F401 - it ends the program on an unsupported Python
import environment

environment.install_system_packages(environment.QT_PACKAGES + environment.VIRTUAL_DISPLAY_PACKAGES)
environment.install("dev")
environment.run_tests(environment.PYTHON, sys.argv[1:])
