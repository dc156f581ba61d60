"""`ingot chat`, through pipes and through a pseudo-terminal."""

import contextlib
import json
import os
import re
import select
import subprocess
import termios
import time

from clips import speechlike, write_clip
from program import PROGRAM
from test_voxtral_prompts import with_tekken

SHOWN = "Café ␛[31m␇\ufffd ok"
PROMPT = ">>> "
UP, LEFT, BACKSPACE, CTRL_C, CTRL_D, CTRL_S = "\x1b[A", "\x1b[D", "\x7f", "\x03", "\x04", "\x13"


class Terminal:
    def __init__(self, descriptor):
        self.descriptor = descriptor
        self.unread = b""

    def until(self, text):
        """What is shown up to and including `text`."""
        deadline = time.monotonic() + 120
        while text.encode() not in self.unread:
            assert select.select([self.descriptor], [], [], max(deadline - time.monotonic(), 0))[0], (
                self.unread
            )
            self.unread += os.read(self.descriptor, 65536)
        shown, _, self.unread = self.unread.partition(text.encode())
        return (shown.decode() + text).replace("\r\n", "\n")

    def type(self, keys, until="\n" + PROMPT):
        # Keys that come before the editor has taken the terminal would be edited by the system.
        deadline = time.monotonic() + 10
        while keys != CTRL_C and termios.tcgetattr(self.descriptor)[3] & termios.ICANON:
            assert time.monotonic() < deadline
            time.sleep(0.005)
        os.write(self.descriptor, keys.encode())
        return self.until(until)


@contextlib.contextmanager
def in_terminal(ingot, model, *flags):
    ours, theirs = os.openpty()
    termios.tcsetwinsize(ours, (24, 200))
    environment = os.environ | {
        "INGOT_CACHE": str(ingot.cache),
        "TERM": "xterm",
        "LC_ALL": "C",
        "NO_COLOR": "",
    }
    command = [PROGRAM, "chat", model, "--device", "cpu", *flags]
    with subprocess.Popen(command, env=environment, preexec_fn=lambda: os.login_tty(theirs)) as process:
        os.close(theirs)
        try:
            terminal = Terminal(ours)
            terminal.until(PROMPT)
            yield terminal
            terminal.type(CTRL_D, until="\n")
            assert process.wait(30) == 0
        finally:
            process.kill()
            os.close(ours)


def talk(ingot, model, lines, *flags):
    return ingot.call("chat", model, "--device", "cpu", *flags, input="\n".join(lines) + "\n")


def prompts(text):
    """(length, tokens reused) for each /stats."""
    found = re.findall(r"prefill: (\d+) tokens .* after (\d+) reused", text)
    return [(int(computed) + int(reused), int(reused)) for computed, reused in found]


def test_a_pipe_gets_only_the_answers(ingot, scripted):
    result = talk(ingot, scripted, ["Hi", "", "two \\", "lines", "//slash", "/exit", "unread"])
    assert result.stdout == f"{SHOWN}\n" * 3
    assert result.stderr.count("Thinking: Let me see.\n") == 3


def test_turns_are_reused_until_a_reset(ingot, scripted):
    result = talk(
        ingot, scripted, ["q" * 100, "/stats", "Hi", "/stats", "/reset", "Hi", "/stats", "/metrics"]
    )
    first, second, afresh = prompts(result.stdout)
    assert first[1] == 0 and second[1] >= first[0] - 1 and afresh[0] < 20
    assert json.loads(result.stdout[result.stdout.index("{") :])["requests"] == 3


def test_settings(ingot, scripted):
    lines = ["/set max_tokens=3; temperature=0.5;seed=1", "forever", "/set max_tokens=9;stop=x,é", "Hi"]
    result = talk(ingot, scripted, lines)
    assert result.stdout == "<again>" * 3 + "\nCaf\n"
    assert result.stderr.count("cut after") == 1


def test_mistakes_change_nothing(ingot, scripted):
    mistakes = {
        "/stats": "no answer",
        "/rest": "Did you mean '/reset'?",
        "/set max_tokens=1;top_p=2": "top",
        "/set heat=1": "no key 'heat'",
        "/set temperature=warm": "expected a number",
        "/audio a.wav": "takes only text",
    }
    result = talk(ingot, scripted, [*mistakes, "Hi"])
    errors = [line for line in result.stderr.splitlines() if line.startswith("ingot: ")]
    assert all(words in error for words, error in zip(mistakes.values(), errors, strict=True))
    assert result.stdout == f"{SHOWN}\n"


def test_a_full_context(ingot, scripted):
    lines = ["q" * 50, "/stats", "z" * 140, "/stats", "w" * 50, "/stats"]
    result = talk(ingot, scripted, lines, "--overrides", "context_window_size=128", "--system", "Hi")
    first, _, last = prompts(result.stdout)
    assert f"a prompt of {first[0] + 90} tokens on its own, and the context holds 128" in result.stderr
    assert result.stderr.count("the oldest turn is dropped") == 1
    assert last[0] == first[0] and result.stdout.count(SHOWN) == 2


def test_a_model_without_a_template_is_refused(ingot, chat_model):
    (chat_model / "chat_template.jinja").unlink()
    assert "no chat template. Use its instruction-tuned" in ingot.refusal("chat", ingot.export(chat_model))


def test_audio_is_heard_as_by_run(ingot, copy_of):
    folder = copy_of("voxtral")
    with_tekken(folder, {"chunk_length_s": 30.0})
    clip, flags = write_clip(ingot.folder / "a clip.wav", speechlike(2)), ["-n", 12, "--temperature", 0]
    expected = ingot.json("run", folder, "--audio", clip, "--prompt", "Who?", "--device", "cpu", *flags)
    asking = [f"/audio '{clip}'", "Who?"]
    # The tiny model cannot take its own stray bytes back as text, so the answer that is kept is an empty one.
    lines = ["/audio absent.wav", *asking, "/stats", "/reset", f"/set stop={expected['text'][0]}"]
    lines += [*asking, "And?", "/stats"]
    result = talk(ingot, folder, lines, *flags)
    pictures = {code: 0x2400 + code for code in range(32) if chr(code) not in "\n\t"} | {
        13: None,
        127: 0x2421,
    }
    assert result.stdout.startswith(expected["text"].translate(pictures)) and "absent.wav" in result.stderr
    first, second = prompts(result.stdout)
    assert first[0] == len(expected["prompt_tokens"]) <= second[1]


def test_editing_history_and_interrupts(ingot, scripted):
    def prompt_length(keys):
        terminal.type("/reset\r")
        assert f"\x1b[2mLet me see.\x1b[0m\x1b[2m\n\n\x1b[0m{SHOWN}\n" in terminal.type(keys)
        return prompts(terminal.type("/stats\r"))[0][0]

    with in_terminal(ingot, scripted, "--context", "100000") as terminal:
        length = prompt_length("qüq\r")
        assert prompt_length(f"q語q{LEFT}{BACKSPACE}ü\r") == length == prompt_length("qq\r") + 2
        assert prompt_length(UP * 6 + "\r") == length
        assert prompt_length("qq\rq\r") == length  # pasted lines are one message

        terminal.type("forever\r", until="<again>")
        assert "Stopped." in terminal.type(CTRL_C)
        terminal.type("unsent", until="unsent")
        terminal.type(CTRL_C)
        assert '"cancelled": 1' in terminal.type("/metrics\r")


def test_an_answer_is_stopped_while_the_terminal_holds_it_up(ingot, scripted):
    with in_terminal(ingot, scripted, "--context", "100000") as terminal:
        for _ in range(3):
            terminal.type("forever\r", until="<again>")
            os.write(terminal.descriptor, CTRL_S.encode())
            time.sleep(0.2)  # for the next write to block
            assert "Stopped." in terminal.type(CTRL_C)
            terminal.type("/reset\r")


def test_ctrl_c_drops_the_line_whenever_it_comes(ingot, scripted):
    with in_terminal(ingot, scripted) as terminal:
        for _ in range(300):
            terminal.type("unsent" * 20, until="u")
            terminal.type(CTRL_C)
        assert SHOWN in terminal.type("Hi\r")
        assert '"requests": 1,' in terminal.type("/metrics\r")


def test_a_published_model(ingot):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    with in_terminal(ingot, name, "--temperature", "0", "-n", "24") as terminal:
        assert "Paris" in terminal.type("What is the capital of France?\r")
        first = prompts(terminal.type("/stats\r"))[0]
        assert "Rome" in terminal.type("And of Italy?\r")
        assert prompts(terminal.type("/stats\r"))[0][1] > first[0]
    for file in ingot.cache.rglob("*.ingot"):
        file.unlink()
