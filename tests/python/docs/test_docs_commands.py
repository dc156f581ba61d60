"""Follows each page from top to bottom as a reader would, with tiny models behind the published names.

It runs the lines of `sh` and `console` blocks that call `ingot` or `curl`, and the `python` blocks that
start with an import. A server runs until the page starts another.
"""

import contextlib
import os
import re
import shlex
import shutil
import sys

import pytest

import stand_ins
from embedded import BUILD, LIBRARY, run
from pages import MANUAL, ROOT, commands_in
from program import Ingot
from served import Server

INGOT = re.compile(r"(?:^(?:\w+=\S+ )*|\| )ingot ([^|>#]*)")
# These need a GPU, a microphone or Graphviz, or take minutes. Only their flags are checked.
OUT_OF_REACH = re.compile(r"--device (cuda|metal|vulkan)|--mic|arecord|--full|--tune|\| dot ")
ADDRESS = re.compile(r"127\.0\.0\.1:\d+")


def steps_of(page):
    for language, text in page.blocks():
        if language == "python" and text.startswith("import "):
            yield language, text
        for line in commands_in(language, text):
            if INGOT.search(line) or line.startswith("curl "):
                yield "sh", line


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory, tiny):
    folder = tmp_path_factory.mktemp("checkpoints")
    stand_ins.write_checkpoints(folder, tiny)
    return folder


@pytest.fixture(scope="module")
def hub(checkpoints):
    with stand_ins.Hub(checkpoints) as running:
        yield running


@pytest.fixture(scope="module")
def files(tmp_path_factory, checkpoints):
    folder = tmp_path_factory.mktemp("files")
    stand_ins.write_files(folder, checkpoints / "chat", Ingot(tmp_path_factory.mktemp("exports")))
    return folder


@pytest.fixture
def reader(ingot, hub, files, tmp_path, monkeypatch):
    """Enters the folder and the environment of one who has just installed Ingot."""
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work", symlinks=True))
    (tmp_path / ".curlrc").write_text("fail\n")
    for name, value in {
        "PATH": f"{BUILD}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": ROOT / "python",
        "INGOT_LIBRARY": BUILD / "lib" / LIBRARY,
        "INGOT_CACHE": ingot.cache,
        "HF_ENDPOINT": hub.url,
        "HF_HOME": tmp_path / "huggingface",
        "HF_HUB_CACHE": tmp_path / "huggingface/hub",
        "CURL_HOME": tmp_path,
        "no_proxy": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, str(value))
    for name in "HF_TOKEN", "HF_HUB_OFFLINE", "INGOT_API_KEY":
        monkeypatch.delenv(name, raising=False)


def check_arguments(ingot, words):
    """The parser names the first argument that it does not know, and then nothing runs."""
    assert "there is no flag '--the-end'" in ingot.refusal(*words, "--the-end")


@pytest.mark.parametrize("page", [page for page in MANUAL if any(steps_of(page))], ids=str)
def test_a_reader_can_follow_the_page(page, ingot, reader):
    with contextlib.ExitStack() as serving:
        address = "127.0.0.1:0"  # where nothing can listen
        for language, step in steps_of(page):
            print(step)
            if language == "python":
                run(sys.executable, "-c", ADDRESS.sub(address, step))
            elif OUT_OF_REACH.search(step):
                check_arguments(ingot, shlex.split(INGOT.search(step)[1]))
            elif step.startswith("ingot serve"):
                serving.close()
                check_arguments(ingot, shlex.split(step, comments=True)[1:])
                arguments = shlex.split(re.sub(r"--port \d+", "", step), comments=True)[2:]
                address = f"127.0.0.1:{serving.enter_context(Server(ingot.cache, *arguments)).port}"
            else:
                run("bash", "-o", "pipefail", "-c", ADDRESS.sub(address, step), text="Hello\n")


@pytest.mark.parametrize("line", ["run MODEL --promt Hello", "run MODEL MODEL", "talk"])
def test_a_wrong_command_would_be_noticed(ingot, line):
    with pytest.raises(AssertionError):
        check_arguments(ingot, line.split())
