"""What `./dev package` has made, away from the checkout and its toolchain. Run by `./dev test-packages`.

It downloads two models and NumPy. The install from git builds the last commit.
"""

import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
import soundfile

import make_tiny
from embedded import BUILD, EXAMPLES, ROOT, build_examples, run
from inputs.synthetic_speech import RATE, speak
from mock_hub import Hub, make_certificate

TEXT_MODEL, SPEECH_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct", "openai/whisper-tiny"
QUESTION = "What is the capital of France?"
TOOLS = Path(os.environ.get("INGOT_TOOLS", ROOT / ".env")).resolve()
GLIBC = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv))\.so\.\d")
# All that `./dev` may take from the system, once its tools are installed: no compiler or binutils.
BASIC_PROGRAMS = "basename bash cat cmp cp dirname env git git-upload-pack grep mkdir rm sed sh uname"


def only(pattern):
    (path,) = (BUILD / "packages").glob(pattern)
    return path


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside")
    soundfile.write(
        folder / "clip.flac", speak("The weather is very nice today, and we are going to the park."), RATE
    )
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def plain(outside):
    """Variables without the tools of the tests."""
    (outside / "bin").mkdir()
    for name in BASIC_PROGRAMS.split():
        (outside / "bin" / name).symlink_to(shutil.which(name, path=os.defpath))
    kept = {
        name: value for name, value in os.environ.items() if not name.startswith(("VK_", "INGOT_", "PYTHON"))
    }
    return kept | {"PATH": str(outside / "bin"), "INGOT_CACHE": str(outside / "cache")}


@pytest.fixture(scope="module")
def prefix(outside):
    with tarfile.open(only("*.tar.gz")) as archive:
        archive.extractall(outside / "root/opt", filter="data")
    return next((outside / "root/opt").iterdir())


@pytest.fixture(scope="module")
def text_model(prefix, outside, plain):
    run(prefix / "bin/ingot", "export", TEXT_MODEL, "-o", outside / "root/smol.ingot", env=plain)
    return outside / "root/smol.ingot"


def test_the_archive_is_small_and_has_its_licences(prefix):
    assert only("*.tar.gz").stat().st_size < 50e6
    index = (prefix / "share/licenses/README").read_text()
    for package, library in [
        ("libsndfile", "sndfile"),
        ("soxr", "soxr"),
        ("mpg123", "mpg123"),
        ("lame", "mp3lame"),
    ]:
        assert re.search(rf"^{package} .*\n  LGPL", index, re.MULTILINE)
        assert any((prefix / "share/licenses" / package).iterdir())
        assert any((prefix / "lib/ingot").glob(f"lib{library}-ingot.so*"))
    assert "Redistribution" in (prefix / "share/licenses/pcre2/LICENCE.md").read_text() and "libgomp" in index
    for file in [prefix / "bin/ingot", prefix / "lib/libingot.so.1", *(prefix / "lib/ingot").iterdir()]:
        assert re.fullmatch(r"\$ORIGIN[^:]*\n", run(TOOLS / "package/bin/patchelf", "--print-rpath", file))


@pytest.fixture(scope="module")
def jailed(prefix, outside):
    """Runs the archive's program in a root folder that has only glibc beside it."""
    root = outside / "root"
    needed = run("ldd", prefix / "bin/ingot", prefix / "lib/ingot/libcurl-ingot.so.4")
    for library in re.findall(r"(/\S+) \(0x", needed):
        if GLIBC.fullmatch(Path(library).name):
            (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, root / library[1:])
    folder = f"/{prefix.relative_to(root)}/bin"

    def ingot(*arguments, **variables):
        # Without /proc, the loader cannot tell where the program is.
        jail = [shutil.which("unshare"), "--map-root-user", f"--root={root}"]
        return run(*jail, f"{folder}/ingot", *arguments, env={"LD_ORIGIN_PATH": folder} | variables)

    return ingot


def test_the_archive_runs_with_only_glibc(jailed, prefix, outside, plain, text_model):
    shutil.copy(outside / "clip.flac", outside / "root")
    run(prefix / "bin/ingot", "export", SPEECH_MODEL, "-o", outside / "root/whisper.ingot", env=plain)
    assert "Paris" in jailed("run", "/smol.ingot", "--prompt", QUESTION, "-n", 16)
    assert "going to the park" in jailed("transcribe", "/whisper.ingot", "/clip.flac")


def test_the_archive_downloads_with_only_glibc_and_the_systems_certificates(jailed, outside):
    make_tiny.make("qwen2", outside / "tiny")
    files = {path.name: path.read_bytes() for path in (outside / "tiny").iterdir()}
    certificate, store = make_certificate(outside), outside / "root/etc/pki/tls/certs/ca-bundle.crt"
    with Hub(files, certificate) as hub:
        command, variables = ["inspect", "acme/tiny"], {"HOME": "/home", "HF_ENDPOINT": hub.url}
        with pytest.raises(AssertionError, match="Install the system's ca-certificates"):
            jailed(*command, **variables)
        store.parent.mkdir(parents=True)
        shutil.copy(certificate, store)
        assert "/home/.cache/ingot/models/tiny-" in jailed(*command, **variables)
    assert hub.downloads() == ["config.json", "model.safetensors"]


def test_the_examples_build_against_the_archive(prefix, outside, plain, text_model):
    examples = build_examples(prefix, outside / "examples")
    assert "Paris" in run(examples / "generate", text_model, QUESTION, env=plain)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_pip_installs_it(source, outside, plain):
    environment = outside / source
    run(sys.executable, "-m", "venv", environment)
    python = environment / "bin/python"
    # With the same tools and flags, the compiler's cache has every file.
    building = plain | {"INGOT_TOOLS": str(TOOLS), "INGOT_WERROR": os.environ.get("INGOT_WERROR", "OFF")}
    requirement = only("*.whl") if source == "wheel" else f"git+file://{ROOT}"
    run(python, "-m", "pip", "install", "--no-compile", requirement, env=building, cwd=outside)

    away = {"env": plain, "cwd": outside}
    assert "Paris" in run(
        environment / "bin/ingot", "run", TEXT_MODEL, "--prompt", QUESTION, "-n", 16, **away
    )
    # The library must find its own libcurl too.
    asking = away | {
        "env": plain
        | {"INGOT_HUB_REFRESH": "1", "LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(environment / "log")}
    }
    assert "Paris" in run(python, EXAMPLES / "generate.py", TEXT_MODEL, QUESTION, **asking)
    assert any(
        re.search(r"calling init: .*/libcurl-ingot", log.read_text()) for log in environment.glob("log.*")
    )
    assert "going to the park" in run(python, EXAMPLES / "transcribe.py", SPEECH_MODEL, "clip.flac", **away)


def test_the_runtime_alone_has_the_api(outside, plain, text_model):
    # As deep in the checkout as the ordinary build, whose objects the cache then has.
    build, prefix = BUILD.with_name(f"{BUILD.name}-runtime"), outside / "runtime"
    caching = {"CCACHE_BASEDIR": f"{ROOT}/include:{ROOT}/src:{build}", "CCACHE_NOHASHDIR": "1"}
    options = [
        f"-DINGOT_WERROR={os.environ.get('INGOT_WERROR', 'OFF')}",
        f"-DCMAKE_PREFIX_PATH={TOOLS}/build",
    ]
    options += ["-DINGOT_RUNTIME_ONLY=ON", "-DINGOT_AUDIO_CODECS=OFF"]
    run("cmake", "-S", ROOT, "-B", build, "--preset", "linux", *options)
    run("ninja", "-C", build, "ingot_shared", "ingot_static", env=os.environ | caching)
    run("cmake", "--install", build, "--prefix", prefix)
    generate = build_examples(prefix, outside / "runtime-examples") / "generate_static"
    assert "Paris" in run(generate, text_model, QUESTION, env=plain)
    refused = subprocess.run([generate, TEXT_MODEL, QUESTION], capture_output=True, text=True)
    assert refused.returncode == 1 and "neither download nor export" in refused.stderr
