"""The build for Windows, under Wine, beside the one for Linux. `./dev devices windows` runs these."""

import json
import os
import pty
import re
import select
import shutil
import signal
import subprocess
import termios
import time
from pathlib import Path

import pytest
import soundfile

from embedded import BUILD, ROOT, run
from inputs.synthetic_speech import RATE, speak
from mock_hub import Hub, make_certificate
from program import Ingot
from scripted_model import make_scripted
from served import CHAT, WHISPER, Endpoint, form, user

WINDOWS = Path(f"{BUILD}-windows")
TOOLS = Path(os.environ["INGOT_TOOLS"]).resolve()
INGOT = ["wine", WINDOWS / "ingot.exe"]
NAME = "größe-語-🦙"
ANSWER = "Café"  # of the scripted model
QUESTION = "What is the capital of France?"
# Wine 8 hides the driver's cooperative matrices.
NEED_MATRIX_UNITS = ["Gpu.TheCheckReachesEveryVariant", "Gpu.ADriverThatLaysItsTilesOutOtherwise*"]
UNIT_TESTS = sorted(path.stem for path in WINDOWS.glob("tests/*_test.exe") if path.stem != "ops_test")


def in_wine(path):
    return "Z:" + str(path).replace("/", "\\")


@pytest.fixture(scope="module", autouse=True)
def wine(tmp_path_factory):
    """The layers stay on Linux's side, so a program in Wine cannot ask for them."""
    libraries = tmp_path_factory.mktemp("libraries")
    (libraries / "libvulkan.so.1").symlink_to(os.environ["INGOT_VULKAN_LOADER"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LD_LIBRARY_PATH", str(libraries))
        for name in "INGOT_VULKAN_LOADER", "INGOT_VULKAN_VALIDATE", "INGOT_CACHE", "XDG_CACHE_HOME":
            patch.delenv(name, raising=False)
        patch.setenv("WINEPREFIX", str(TOOLS / "wine-prefix"))
        patch.setenv("WINEDEBUG", "-all")
        patch.setenv("LC_ALL", "C.UTF-8")
        # Started by a test's own command, Wine's services would hold that command's pipes open. So would its
        # desktop, which lasts while any program has a window.
        (TOOLS / "wine-prefix").mkdir(exist_ok=True)
        subprocess.run(["wineserver", "--persistent"], check=False)
        silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run(["wineboot"], **silent, check=True)
        with subprocess.Popen(["wine", "notepad"], **silent):
            try:
                subprocess.run(["wine", "winecfg", "-v", "win10"], **silent, check=True)
                yield
            finally:
                subprocess.run(["wineserver", "--kill"], check=False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wine") / NAME
    folder.mkdir()
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def checkpoint(folder):
    return make_scripted(folder / "checkpoint")


@pytest.fixture(scope="module")
def real(folder):
    """Two published models, and a recording."""
    for name, file in (CHAT, "chat.ingot"), (WHISPER, "speech.ingot"):
        Ingot(folder).call("export", name, "-o", folder / file, "--quant", "int8")
    soundfile.write(
        folder / "clip.wav", speak("The weather is very nice today, and we are going to the park."), RATE
    )
    return folder


@pytest.mark.parametrize("name", UNIT_TESTS)
def test_unit_tests(name):
    command = ["wine", WINDOWS / f"tests/{name}.exe", f"--gtest_filter=-{':'.join(NEED_MATRIX_UNITS)}"]
    printed = run(*command, env=os.environ | {"INGOT_TEST_DEVICES": "cpu"})
    assert "[  PASSED  ]" in printed


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
def test_op_table(device):
    report = json.loads(run(*INGOT, "doctor", "--full", "--json", "--device", device))
    assert report["table"]["runs"] > report["table"]["cases"] and report["table"]["failures"] == []
    assert report["cpu"]["kernels"] == json.loads(run(BUILD / "ingot", "doctor", "--json"))["cpu"]["kernels"]


def test_a_real_model_runs(real):
    flags = ["--prompt", QUESTION, "--temperature", 0, "-n", 12, "--device", "cpu"]
    answer = run(*INGOT, "run", in_wine(real / "chat.ingot"), *flags)
    assert "Paris" in answer and answer == run(BUILD / "ingot", "run", real / "chat.ingot", *flags)


@pytest.mark.parametrize("extension", ["wav", "flac", "mp3", "ogg"])
def test_a_real_model_transcribes(real, extension):
    clip = real / f"{NAME}.{extension}"
    soundfile.write(clip, *soundfile.read(real / "clip.wav"))
    assert "going to the park" in run(*INGOT, "transcribe", in_wine(real / "speech.ingot"), in_wine(clip))


def test_real_models_are_served_until_ctrl_c(real):
    models = [in_wine(real / name) for name in ("chat.ingot", "speech.ingot")]
    command = [*INGOT, "serve", *models, "--port", "0", "--context", "256", "--device", "cpu"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            endpoint = Endpoint(int(re.search(r":(\d+)", server.stdout.readline())[1]))
            pieces = endpoint.client.chat.completions.create(
                model="chat", messages=user(QUESTION), temperature=0, max_tokens=12, stream=True
            )
            assert "Paris" in "".join(
                piece.choices[0].delta.content or "" for piece in pieces if piece.choices
            )
            upload = form((real / "clip.wav").read_bytes(), model="speech")
            assert "going to the park" in endpoint.ask("/v1/audio/transcriptions", **upload)[1]["text"]

            before = (
                endpoint.client.completions.create(model="chat", prompt="One, two", temperature=0)
                .choices[0]
                .text
            )
            run(*INGOT, "export", in_wine(make_scripted(real / "other")), "-o", models[0])
            assert ANSWER in run(*INGOT, "run", models[0], "--prompt", "Hi")
            assert (
                endpoint.client.completions.create(model="chat", prompt="One, two", temperature=0)
                .choices[0]
                .text
                == before
            )
            server.send_signal(signal.SIGINT)
            assert server.wait(60) == 0
        finally:
            server.kill()
    assert not list(real.glob("*.partial"))


def test_arguments_files_and_pipes_are_unicode(checkpoint, folder):
    flags = ["--json", "-n", 1, "--device", "cpu"]
    text = f'{NAME} "a\\b"\nend'
    model = folder / f"{NAME}.ingot"
    run(*INGOT, "export", in_wine(checkpoint), "-o", in_wine(model))
    expected = json.loads(run(BUILD / "ingot", "run", model, "--prompt", text, *flags))["prompt_tokens"]
    for prompt, piped in (["--prompt", text], ""), (["--prompt-file", "-"], text):
        printed = run(*INGOT, "run", in_wine(model), *prompt, *flags, text=piped)
        assert json.loads(printed)["prompt_tokens"] == expected and "\r" not in printed
    missing = subprocess.run(
        [*INGOT, "run", in_wine(folder / "nöne.ingot"), "--prompt", "Hi"], capture_output=True
    )
    assert missing.returncode == 2 and "nöne.ingot" in missing.stderr.decode()


def test_it_downloads_into_the_users_folders(checkpoint):
    files = {path.name: path.read_bytes() for path in checkpoint.iterdir()}
    (home,) = (TOOLS / "wine-prefix/drive_c/users").glob("*/AppData/..")
    caches = [home / ".cache/huggingface", home / "AppData/Local/ingot"]
    variables = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    for cache in caches:
        shutil.rmtree(cache, ignore_errors=True)
    with Hub(files) as hub:
        variables["HF_ENDPOINT"] = hub.url
        assert ANSWER in run(*INGOT, "run", "acme/tiny", "--prompt", "Hi", env=variables)
    assert any(caches[0].rglob("config.json")) and any(caches[1].rglob("*.ingot"))
    assert ANSWER in run(
        *INGOT, "run", "acme/tiny", "--prompt", "Hi", env=variables | {"HF_HUB_OFFLINE": "1"}
    )


def test_https_trusts_only_the_certificates_that_it_is_given(checkpoint, tmp_path):
    """Without a file, libcurl asks Windows to check the chain. Wine takes that flag and checks nothing."""
    certificate = make_certificate(tmp_path, "hub")
    (tmp_path / "other").mkdir()
    other = {"SSL_CERT_FILE": in_wine(make_certificate(tmp_path / "other"))}
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "SSL_"))}
    variables |= {"HF_HOME": in_wine(tmp_path / NAME), "SSL_CERT_DIR": in_wine(tmp_path)}
    command = [*INGOT, "run", "acme/tiny", "--prompt", "Hi", "--device", "cpu"]
    with Hub({path.name: path.read_bytes() for path in checkpoint.iterdir()}, certificate) as hub:
        variables["HF_ENDPOINT"] = hub.url
        refused = subprocess.run(command, env=variables | other, capture_output=True, text=True)
        assert "is not trusted" in refused.stderr and refused.returncode == 1 and hub.requests == []
        assert ANSWER in run(*command, env=variables | {"SSL_CERT_FILE": in_wine(certificate)})
        variables["INGOT_HUB_REFRESH"] = "1"
        told = subprocess.run(command, env=variables, capture_output=True, text=True).stderr
        assert told.count("SSL_CERT_DIR cannot") == 1


def test_the_console_is_unicode_and_ctrl_c_leaves_a_chat_running(checkpoint, folder):
    model = Ingot(folder).export(checkpoint)
    process, terminal = pty.fork()
    if process == 0:
        os.execvp("wine", [*map(str, INGOT), "chat", in_wine(model), "--device", "cpu"])

    def answers(typed, expected):
        screen, deadline = b"", time.monotonic() + 60
        # Until the first read, Wine leaves the terminal to turn a return into a line feed.
        while typed and termios.tcgetattr(terminal)[3] & termios.ICANON and time.monotonic() < deadline:
            time.sleep(0.05)
        os.write(terminal, typed.encode())
        while expected not in re.sub(r"\x1b\[[\d;?]*\w|\s", "", screen.decode(errors="replace")):
            assert time.monotonic() < deadline, screen
            if select.select([terminal], [], [], 1)[0]:
                screen += os.read(terminal, 4096)

    try:
        answers("", ">>>")
        answers("/größe語\r", "'/größe語'")
        answers("\x03", ">>>")
        answers("Hi\r", ANSWER)
    finally:
        os.kill(process, signal.SIGKILL)
        os.waitpid(process, 0)


def test_the_dll_takes_utf8_in_a_program_of_any_code_page(checkpoint, folder):
    model = folder / "for-dll.ingot"
    Ingot(folder).export(checkpoint).rename(model)
    source = (
        (ROOT / "examples/generate.c")
        .read_text()
        .replace("argv[1]", json.dumps(in_wine(model), ensure_ascii=False))
    )
    (folder / "host.c").write_text(source)
    host = WINDOWS / "host.exe"
    compiler = TOOLS / "cross-windows/tools/clang"
    run(compiler, f"-I{ROOT}/include", folder / "host.c", WINDOWS / "lib/libingot.dll.a", "-o", host)
    assert ANSWER in run("wine", host, "unused", "Hi")


def test_a_pipe_that_is_not_read_gets_a_notice(checkpoint, folder):
    command = [*INGOT, "run", in_wine(Ingot(folder).export(checkpoint)), "--device", "cpu"]

    def notices(*flags, **streams):
        result = subprocess.run([*command, *flags], capture_output=True, check=True, **streams)
        return b"Standard input is not read" in result.stderr

    assert notices("--prompt", "Hi", input=b"Some notes.")
    assert not notices("--prompt-file", "-", input=b"Some notes.")
    assert not notices("--prompt", "Hi", stdin=subprocess.DEVNULL)
