"""Whatever the docs name exists: pages, headings, commands, flags, variables and files."""

import functools
import os
import re

import pytest

from pages import CHANGELOG, MANUAL, ROOT, Page, commands_in
from program import Ingot

SOURCES = [".ci", ".github", "apps", "bench", "bindings", "cmake", "examples", "include", "python", "src"]
SOURCES += ["tests", "tools"]
FLAG = re.compile(r"(?<![\w-])--[a-z][\w-]*(?![\w*-])")
# The first column of their tables holds another program's words.
GUIDES = {"docs/from/llama-cpp.md", "docs/from/ollama.md"}
# Of other programs, or patterns that stand for several.
OTHER_FLAGS = {"--flag", "--noflag"}
BUILT = {"tests/runtime_probe"}


@functools.cache
def sources():
    paths = [ROOT / "dev", ROOT / "CMakeLists.txt", ROOT / "CMakePresets.json"]
    paths += [path for folder in SOURCES for path in (ROOT / folder).rglob("*")]
    kept = [path for path in paths if path.is_file() and path.parent.name != "__pycache__"]
    return {path: path.read_text(errors="replace") for path in kept}


@pytest.fixture(scope="module")
def parser(tmp_path_factory):
    """Tells whether a command, or else any command, takes a flag."""
    ingot = Ingot(tmp_path_factory.mktemp("parser"))
    names = re.findall(r"^  ([a-z]+) ", ingot.call("--help").stdout.partition("Example:")[0], re.M)
    commands = [*((name,) for name in names), ("cache", "list"), ("cache", "clear")]
    listed = {command: set(FLAG.findall(ingot.call(*command, "--help").stdout)) for command in commands}

    @functools.cache
    def takes(command, flag):
        if not command:
            return any(flag in flags for flags in listed.values()) or any(takes(c, flag) for c in commands)
        assert command in listed, f"there is no command {command}"
        if flag in listed[command]:
            return True
        # Help leaves out the flags of MLC LLM and ExecuTorch.
        return f"there is no flag '{flag}'" not in ingot.refusal(*command, flag, "1", "--the-end")

    return takes


def own_spans(page):
    if str(page) not in GUIDES:
        return page.spans()
    return re.findall(r"`([^`]+)`", re.sub(r"^\|[^|]*", "", page.prose(), flags=re.M))


@pytest.mark.parametrize("page", [*MANUAL, CHANGELOG], ids=str)
def test_links_lead_somewhere(page):
    for link in page.links():
        if "://" not in link:
            file, _, anchor = link.partition("#")
            target = page.path.parent / file if file else page.path
            assert target.exists(), link
            assert not anchor or anchor in Page(target).anchors(), link


def test_every_page_is_in_the_nearest_index():
    for page in MANUAL:
        folder = next(folder for folder in page.path.parents if (folder / "README.md").exists())
        index = Page(folder / "README.md")
        assert page == index or page.path.relative_to(folder).as_posix() in index.links(), page


def test_the_sources_name_pages_that_exist():
    named = {name for text in sources().values() for name in re.findall(r"\bdocs/[\w/-]+\.md", text)}
    assert "docs/models.md" in named
    assert [name for name in named if not (ROOT / name).exists()] == []


@pytest.mark.parametrize("page", MANUAL, ids=str)
def test_the_program_takes_the_flags(page, parser):
    scripts = "".join(text for path, text in sources().items() if "add_argument" in text)
    for span in own_spans(page):
        if shown := re.search(r"(?:^|\| )ingot ([a-z]+(?: list| clear)?)(.*)", span):
            for flag in ["--help", *FLAG.findall(shown[2])]:
                assert parser(tuple(shown[1].split()), flag), span
        elif span.startswith("--"):
            for flag in set(FLAG.findall(span)) - OTHER_FLAGS:
                assert parser((), flag) or f'"{flag}"' in scripts, span


@pytest.mark.parametrize("page", MANUAL, ids=str)
def test_files_variables_and_tasks_exist(page):
    code = [*own_spans(page), *(line for block in page.blocks() for line in commands_in(*block))]
    usage = sources()[ROOT / "dev"].partition("END\n")[0]
    for text in code:
        for name in re.findall(rf"(?<![\w./-])(?:{'|'.join(SOURCES[2:])})/[\w./*-]+", text):
            pattern = os.path.normpath(name.replace("TARGET", "*"))
            assert name in BUILT or any(ROOT.glob(pattern)), name
        for name in re.findall(r"\b(?:INGOT|HF)_[A-Z_]+", text):
            assert any(name in source for source in sources().values()), name
        for name in re.findall(r"\./dev ([a-z-]+)", text):
            assert f"\n  {name} " in usage, text
