"""Every page of --help, found by walking from the first."""

import re
import shlex

import pytest

from program import Ingot


def commands_on(page):
    return re.findall(r"^  ([a-z]+) ", page.partition("SUBCOMMANDS:")[2].partition("Example:")[0], re.M)


def flags_on(page):
    return re.findall(r"^ +(?:-\w, +)?(--[a-z0-9-]+)", page, re.M)


def slips(word):
    """A letter swapped with the next, doubled, and left out."""
    at = word.count("-", 0, 2) + 1
    head, letter, tail = word[:at], word[at], word[at + 1 :]
    return {head + tail[0] + letter + tail[1:], head + 2 * letter + tail, head + tail} - {word}


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    ingot = Ingot(tmp_path_factory.mktemp("help"))
    found, waiting = {}, [()]
    for command in waiting:
        found[command] = ingot.call(*command, "--help").stdout
        waiting += [(*command, name) for name in commands_on(found[command])]
    assert {("run",), ("doctor",), ("cache", "clear")} < found.keys()
    return found


def test_every_page_has_an_example_of_its_own_flags(pages):
    for command, page in pages.items():
        program, *words = shlex.split(page.partition("Example:\n")[2])
        assert (program, *words[: len(command)]) == ("ingot", *command)
        shown = max((each for each in pages if each == tuple(words[: len(each)])), key=len)
        assert {word for word in words if word.startswith("--")} <= set(flags_on(pages[shown]))


def test_a_mistyped_command_or_flag_gets_the_right_one(ingot, pages):
    for command, page in pages.items():
        assert "--help" in flags_on(page)
        for word in commands_on(page) + flags_on(page):
            for slip in slips(word):
                assert f"Did you mean '{word}'?" in ingot.refusal(*command, slip), command
