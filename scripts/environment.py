"""Set up .venv and, on Linux, the system libraries that Qt needs. Uses only the standard library."""

import compileall
import os
import shutil
import subprocess
import sys
import venv
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CONSTRAINTS = ROOT / "constraints.txt"
VENV = ROOT / ".venv"
PYTHON_IN_VENV = "Scripts/python.exe" if os.name == "nt" else "bin/python"
PYTHON = VENV / PYTHON_IN_VENV
VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
SITE_PACKAGES = VENV / ("Lib" if os.name == "nt" else f"lib/python{VERSION}") / "site-packages"
LOCATION = VENV / "location.txt"  # records where .venv was created, since its scripts contain that path
QT_PACKAGES = [
    "libgl1",
    "libegl1",
    "libgl1-mesa-dri",
    "libglib2.0-0",
    "libdbus-1-3",
    "libfontconfig1",
    "fonts-dejavu-core",
    "libxkbcommon-x11-0",
    "libxcb-cursor0",
    "libxcb-icccm4",
    "libxcb-image0",
    "libxcb-keysyms1",
    "libxcb-randr0",
    "libxcb-render-util0",
    "libxcb-shape0",
    "libxcb-xinerama0",
]
VIRTUAL_DISPLAY_PACKAGES = ["xvfb", "xauth"]
UV = [sys.executable, "-m", "uv", "--no-python-downloads"]  # for the scripts that run in .venv


def run(*command: str | Path) -> None:
    if status := subprocess.run(command, cwd=ROOT, check=False).returncode:
        sys.exit(status)


def run_tests(python: Path, options: list[str]) -> None:
    """Run pytest, on a virtual display where there is one."""
    # Many tests start a new Python process. Without cached bytecode, each start would compile every library again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTEST_QT_API"] = os.environ.setdefault("QT_API", "pyqt6")
    display = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1600x1000x24"]
    run(*(display if shutil.which("xvfb-run") else []), python, "-m", "pytest", *options)


def install_system_packages(packages: list[str]) -> None:
    """Install missing packages on Debian and Ubuntu. Other desktops have Qt's libraries already."""
    if not shutil.which("apt-get"):
        return
    listing = ["dpkg-query", "--show", "--showformat=${db:Status-Abbrev}${Package} ${Provides}\n"]
    lines = subprocess.run(listing, capture_output=True, text=True, check=True).stdout.splitlines()
    installed = {name.strip(",") for line in lines if line.startswith("ii") for name in line.split()}
    if missing := [name for name in packages if name not in installed]:
        as_root = [] if os.geteuid() == 0 else ["sudo"]
        run(*as_root, "apt-get", "update", "-qq")
        run(*as_root, "apt-get", "install", "-qq", "--yes", "--no-install-recommends", *missing)


def install(extra: str) -> None:
    """Install the tested versions of an extra into .venv. It is quick when nothing has changed since the last time."""
    if not os.path.lexists(VENV):
        create_venv()
    elif problem := venv_problem():
        print(f"Rebuilding .venv, because {problem}.", flush=True)
        remove_venv()
        create_venv()

    # The stamp lists what the last installation asked for and left, so an added package does not trigger another.
    stamp = VENV / f"installed-{extra}.txt"
    if sys.dont_write_bytecode:  # or each start would compile the package again
        compileall.compile_dir(ROOT / "src", quiet=1)
    if stamp.exists() and set(stamp.read_text("utf-8").splitlines()) <= set(installed_state()):
        return
    print("Installing into .venv; the first time takes a few minutes.", flush=True)
    # Python compiles what is used on the first run, unless it may not write bytecode.
    compiling = "--compile" if sys.dont_write_bytecode else "--no-compile"
    # Without a wheel, pip would try to build FFmpeg or Qt from source, and fail much later.
    options = ["--quiet", compiling, "--only-binary", ":all:", "--constraint", CONSTRAINTS.name]
    if subprocess.run([PYTHON, "-m", "pip", "install", *options, "--editable", f".[{extra}]"], cwd=ROOT).returncode:
        sys.exit(
            "The installation failed. Check the internet connection and the free disk space, and run this again.\n"
            "If pip could not find a library, see the supported platforms in docs/install.md."
        )
    stamp.write_text("\n".join(installed_state()), "utf-8")


def installed_state() -> list[str]:
    """List a hash of the requirements, each package with its version, and the .pth file that links this clone."""
    requirements = (ROOT / "pyproject.toml").read_bytes() + CONSTRAINTS.read_bytes()
    names = [path.name for path in SITE_PACKAGES.iterdir() if path.suffix in (".dist-info", ".pth")]
    return [sha256(requirements).hexdigest(), *names]


def venv_problem() -> str:
    """Return why the existing .venv cannot be used with the running Python, or an empty string."""
    probe = "import pip, sys; print('%d.%d' % sys.version_info[:2])"
    try:
        version = subprocess.run([PYTHON, "-I", "-c", probe], capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return "its Python or its pip does not run"
    if version != VERSION:
        return f"it is for Python {version}, and this is Python {VERSION}"
    if not (VENV / "pyvenv.cfg").exists() or not SITE_PACKAGES.is_dir():  # pip would install somewhere else
        return "it is not a complete virtual environment"
    if LOCATION.exists() and LOCATION.read_bytes() != os.fsencode(VENV):
        return "it was moved or copied from another folder"
    for package in SITE_PACKAGES.glob("*.dist-info"):
        if not is_complete(package):
            return f"files of {package.stem} are missing"
    return ""


def is_complete(package: Path) -> bool:
    """Return whether the top-level modules that a .dist-info folder lists are still there."""
    record = package / "RECORD"
    if not record.exists():  # pip writes it last, so it was interrupted
        return False
    paths = (line.partition(",")[0] for line in record.read_text("utf-8").splitlines())
    modules = {path.partition("/")[0] for path in paths if path.endswith(".py")}
    return all((SITE_PACKAGES / module).exists() for module in modules)


def remove_venv() -> None:
    try:
        if VENV.is_symlink() or VENV.is_file():  # a link may lead to an environment that other projects use
            VENV.unlink()
        else:
            shutil.rmtree(VENV)
    except OSError as error:
        sys.exit(f"Cannot remove {VENV}: {error}. Close the programs that use it, deactivate it, and run this again.")


def create_venv() -> None:
    if not find_spec("ensurepip"):  # Debian and Ubuntu ship it in a package of its own
        install_system_packages([f"python{VERSION}-venv"])
    venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    LOCATION.write_bytes(os.fsencode(VENV))
