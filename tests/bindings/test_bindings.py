"""The Kotlin binding on the JVM, and the Swift package on Linux. `./dev bindings` runs these."""

import os
import shlex
import shutil
from pathlib import Path

import pytest
import soundfile

from embedded import BUILD, ROOT, run
from inputs.synthetic_speech import RATE, speak
from program import Ingot
from scripted_model import ANSWER, make_scripted
from served import WHISPER

TOOLS = Path(os.environ["INGOT_TOOLS"]).resolve()
PROMPT = "Grüße, 語 and 🦙"
EXAMPLE_ARGUMENTS = ["speech.ingot", "chat.ingot", "clip.wav"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The models, and what the `ingot` program makes of them."""
    folder = tmp_path_factory.mktemp("bindings")
    ingot = Ingot(folder)
    ingot.export(make_scripted(folder / "checkpoint")).rename(folder / "chat.ingot")
    ingot.export(WHISPER).rename(folder / "speech.ingot")
    soundfile.write(folder / "clip.wav", speak("The weather is very nice today."), RATE)
    soundfile.read(folder / "clip.wav", dtype="float32")[0].tofile(folder / "clip.f32")

    answered = ingot.json("run", folder / "chat.ingot", "--prompt", PROMPT, "--device", "cpu")
    heard = ingot.json("transcribe", folder / "speech.ingot", folder / "clip.wav", "--device", "cpu")["text"]
    assert "today" in heard
    texts = {
        "prompt": PROMPT,
        "answer": ANSWER[-1],
        "prompt_tokens": str(len(answered["prompt_tokens"])),
        "transcript": heard,
        "example": heard + "\n" + ANSWER[-1],
    }
    for name, text in texts.items():
        (folder / f"{name}.txt").write_bytes(text.encode())
    return folder


def test_kotlin(folder, tmp_path):
    home = TOOLS / "kotlin"
    variables = os.environ | {"CONDA_PREFIX": str(home), "JAVA_HOME": str(home / "lib/jvm")}
    names = ["kotlin-stdlib", "kotlin-test", "kotlinx-coroutines-core-jvm"]
    classes = os.pathsep.join(str(next(home.rglob(f"{name}.jar"))) for name in names)
    sources = [ROOT / "bindings/kotlin" / name for name in ("src/main/kotlin", "example")]
    sources.append(Path(__file__).with_name("BindingTest.kt"))
    run(home / "bin/kotlinc", "-Werror", "-cp", classes, "-d", tmp_path, *sources, env=variables)

    headers = [f"-I{ROOT}/include", f"-I{home}/lib/jvm/include", f"-I{home}/lib/jvm/include/linux"]
    link = [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lingot", "-o", tmp_path / "libingot_jni.so"]
    native = ROOT / "bindings/kotlin/src/main/cpp/ingot_jni.cpp"
    run("g++", "-std=c++20", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", *headers, native, *link)

    # Ingot has a handler for SIGBUS, which passes on what is not about a model's file.
    options = [
        "-Xcheck:jni",
        "-XX:+AllowUserSignalHandlers",
        f"-Djava.library.path={tmp_path}",
        "-Dfile.encoding=UTF-8",
    ]
    java = [home / "bin/java", *options, "-cp", f"{tmp_path}{os.pathsep}{classes}"]
    printed = run(*java, "BindingTestKt", cwd=folder, timeout=120)
    assert "passed with" in printed and "WARNING" not in printed  # as the JVM begins a complaint about JNI
    example = run(*java, "ExampleKt", *EXAMPLE_ARGUMENTS, cwd=folder, timeout=120)
    assert example.endswith((folder / "example.txt").read_bytes().decode())


def test_swift(folder, tmp_path):
    """In the root of a newer Debian, which has the compiler. Its mounts end with the command."""
    root = TOOLS / "swift"
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "prefix", "--component", "main")
    shutil.copytree(ROOT / "bindings/swift", tmp_path / "package")
    inside = f"""
        export PATH=/usr/libexec/swift/bin:/usr/bin HOME={tmp_path} INGOT_TEST_FOLDER={folder}
        export PKG_CONFIG_PATH={tmp_path}/prefix/lib/pkgconfig LD_LIBRARY_PATH={tmp_path}/prefix/lib
        cd {tmp_path}/package
        swift-test -Xswiftc -warnings-as-errors 2>&1
        cd {folder}
        {tmp_path}/package/.build/debug/Example {" ".join(EXAMPLE_ARGUMENTS)}
    """
    shared = ["/dev", "/proc", tmp_path, folder, TOOLS / "build"]
    mounts = "".join(f"mkdir -p {root}{path}; mount --rbind {path} {root}{path}; " for path in shared)
    script = f"{mounts} exec chroot {root} /usr/bin/sh -ec {shlex.quote(inside)}"
    printed = run("unshare", "--map-root-user", "--mount", "sh", "-ec", script, timeout=900)
    assert "Executed 4 tests, with 0 failures" in printed
    assert printed.endswith((folder / "example.txt").read_bytes().decode())
