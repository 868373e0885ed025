"""Importing this ends the program, with a message, on a Python that cannot run napari-gametes.

It is imported first and keeps to syntax that Python 2.7 accepts, so that even an old Python gets the message.
"""

import platform
import sys
import sysconfig

SUPPORTED = ["3.11", "3.12", "3.13", "3.14"]  # as in requires-python of pyproject.toml


def unsupported_python():
    """Return the name of the running Python if the libraries have no wheels for it, or else an empty string."""
    name = "Python " + platform.python_version()
    if "{}.{}".format(*sys.version_info) not in SUPPORTED:
        return name
    if platform.python_implementation() != "CPython":
        return platform.python_implementation()
    if sys.maxsize < 2**32:
        return "a 32-bit " + name
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        return "a free-threaded " + name
    if sysconfig.get_platform() == "win-arm64":
        return name + " for Windows on Arm"
    return ""


if unsupported_python():
    sys.exit(
        "napari-gametes needs Python {} to {} in its standard 64-bit build, ".format(SUPPORTED[0], SUPPORTED[-1])
        + "and this is {}.\n".format(unsupported_python())
        + "Install one of those from python.org, and run this command with it. See docs/install.md."
    )
