"""How ./dev installs its tools, on a machine without conda and with a mock of micromamba's releases."""

import hashlib
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from mock_hub import Server

ROOT = Path(__file__).parents[3]
# Stands in for the installer: logs its arguments and makes the environment's folder.
INSTALLER = b"""#!/bin/sh
echo "${0##*/} $*" >>"$HOME/calls"
while [ "$1" != --prefix ]; do shift; done
mkdir -p "$2/conda-meta"
"""
CHECKSUM = hashlib.sha256(INSTALLER).hexdigest()


class Machine:
    def __init__(self, home, releases):
        self.home, self.releases = home, releases
        (home / "bin").mkdir()
        for tool in [
            "bash",
            "cat",
            "chmod",
            "cmp",
            "cp",
            "curl",
            "cut",
            "dirname",
            "mkdir",
            "mv",
            "rm",
            "sha256sum",
        ]:
            (home / "bin" / tool).symlink_to(shutil.which(tool))
        self.checkout = home / "a checkout"
        shutil.copytree(ROOT / "tools/environments", self.checkout / "tools/environments")
        self.script = Path(shutil.copy(ROOT / "dev", self.checkout))
        self.pretend_to_be("Linux", "x86_64")

    def add_program(self, name, script):
        (self.home / "bin" / name).write_bytes(script)
        (self.home / "bin" / name).chmod(0o755)

    def pretend_to_be(self, system, processor):
        self.add_program("uname", f'#!/bin/sh\n[ "$1" = -s ] && echo {system} || echo {processor}'.encode())

    def dev(self, *arguments):
        variables = {"PATH": self.home / "bin", "HOME": self.home, "INGOT_MICROMAMBA_URL": self.releases.url}
        return subprocess.run([self.script, *arguments], env=variables, capture_output=True, text=True)

    def calls(self):
        log = self.home / "calls"
        return [line.split(" --prefix")[0] for line in log.read_text().splitlines()] if log.exists() else []


@pytest.fixture
def machine(tmp_path):
    def answer(handler):
        body = releases.files.get(handler.path)
        handler.reply(200 if body else 404, body or b"")

    with Server(answer) as releases:
        releases.files = {}
        for platform in ["linux-64", "osx-arm64"]:
            releases.files[f"/micromamba-{platform}"] = INSTALLER
            releases.files[f"/micromamba-{platform}.sha256"] = CHECKSUM.encode()
        yield Machine(tmp_path, releases)


def assert_nothing_was_installed(machine, result, reason):
    assert result.returncode == 1
    assert reason in result.stderr
    assert machine.calls() == []
    assert list((machine.checkout / ".env").iterdir()) == []


def test_fetches_micromamba_once_if_it_matches_the_pin(machine):
    machine.script.write_text(
        re.sub("_sha256=[0-9a-f]{64}", f"_sha256={CHECKSUM}", machine.script.read_text())
    )
    assert machine.dev("setup", "build", "test").returncode == 0
    assert [request.path for request in machine.releases.requests] == ["/micromamba-linux-64"]
    assert machine.calls() == ["micromamba env create"] * 2


def test_the_pin_outranks_the_published_checksum(machine):
    assert_nothing_was_installed(machine, machine.dev("build"), f"SHA-256 is {CHECKSUM}, expected")


def test_other_platforms_use_the_published_checksum(machine):
    machine.pretend_to_be("Darwin", "arm64")
    machine.releases.files["/micromamba-osx-arm64"] = INSTALLER + b"# damaged"
    assert_nothing_was_installed(machine, machine.dev("setup", "build"), f"expected {CHECKSUM}")
    machine.releases.files["/micromamba-osx-arm64"] = INSTALLER
    assert machine.dev("setup", "build").returncode == 0
    assert machine.calls() == ["micromamba env create"]


@pytest.mark.parametrize(
    ("system", "wanted", "unwanted"), [("Linux", "mold", "clangxx"), ("Darwin", "clangxx", "mold")]
)
def test_a_system_gets_only_its_own_packages(machine, system, wanted, unwanted):
    machine.pretend_to_be(system, "x86_64")
    machine.add_program("conda", INSTALLER + b'cat "$4"')
    listed = machine.dev("setup", "build").stderr
    assert wanted in listed and "cmake" in listed and unwanted not in listed


def test_a_failed_download(machine):
    machine.releases.files.clear()
    assert_nothing_was_installed(machine, machine.dev("build"), "could not download")


@pytest.mark.parametrize(
    ("tool", "update"), [("micromamba", "install"), ("mamba", "env update"), ("conda", "env update")]
)
def test_an_installed_tool_runs_only_when_the_list_changes(machine, tool, update):
    machine.add_program(tool, INSTALLER)
    machine.dev("setup", "build")
    machine.dev("setup", "build")
    with (machine.checkout / "tools/environments/build.yml").open("a") as file:
        file.write("  - zlib\n")
    machine.dev("setup", "build")
    assert machine.calls() == [f"{tool} env create", f"{tool} {update}"]
    assert machine.releases.requests == []


def test_a_failed_install_is_tried_again(machine):
    machine.add_program("conda", INSTALLER + b"exit 3")
    assert [machine.dev("setup", "build").returncode for _ in range(2)] == [3, 3]


def test_shell_passes_on_the_environment_and_the_status(machine):
    machine.add_program("conda", INSTALLER)
    result = machine.dev("shell", "bash", "-c", 'echo "$INGOT_VULKAN_LOADER"; exit 7')
    assert (result.returncode, result.stdout) == (7, f"{machine.checkout}/.env/test/lib/libvulkan.so.1\n")


def test_an_unknown_command_gets_the_usage(machine):
    result = machine.dev("biuld")
    assert result.returncode == 2
    assert result.stderr.startswith("Usage:")
