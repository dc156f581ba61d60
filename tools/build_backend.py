"""Lets pip build Ingot from its source. `./dev package` does the work, with a toolchain that it installs."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from package import PROJECT, ROOT, VERSION, metadata


def tools_folder() -> Path:
    """A checkout's own. pip deletes the clones that it makes, so theirs is kept for the next install."""
    if (ROOT / ".env").exists():
        return ROOT / ".env"
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ingot" / "tools"


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    # pip's settings for this Python would break the one among the tools.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    variables.setdefault("INGOT_TOOLS", str(tools_folder()))
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([str(ROOT / "dev"), "package", folder], env=variables, check=True)
        (wheel,) = Path(folder).glob("*.whl")
        shutil.copy(wheel, wheel_directory)
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    name = f"{PROJECT['name']}-{VERSION}"
    archive = Path(sdist_directory).resolve() / f"{name}.tar.gz"
    extra = f"--add-virtual-file={name}/PKG-INFO:{metadata()}"
    subprocess.run(
        ["git", "archive", f"--prefix={name}/", extra, "-o", archive, "HEAD"], cwd=ROOT, check=True
    )
    return archive.name
