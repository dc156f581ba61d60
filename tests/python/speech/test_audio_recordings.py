"""What ffmpeg decodes whole is heard whole, on the container's clock. What is not whole is refused."""

import os
import shutil
import subprocess

import numpy as np
import pytest
import soundfile

from test_audio import TOOLS, probe

SECONDS = 4
NOISE = f"-f lavfi -i anoisesrc=d={SECONDS}:r=48000:a=0.3:c=pink:seed=1"
PICTURE = "-f lavfi -i color=s=32x32:r=5:d=24"
# The file's name, and ffmpeg's options for it.
FORMATS = {
    "a.wav": "",
    "mulaw.wav": "-c:a pcm_mulaw",
    "adpcm.wav": "-c:a adpcm_ms",
    "g726.wav": "-ar 8000 -c:a g726",
    "rf64.wav": "-rf64 always",
    "a.w64": "",
    "a.aiff": "",
    "a.caf": "",
    "alac.caf": "-c:a alac",
    "a.au": "",
    "a.flac": "",
    "a.mp3": "",
    "bare.mp3": "-ar 22050 -write_xing 0 -id3v2_version 0",
    "a.mp2": "-ar 44100",
    "a.aac": "-write_id3v2 1",
    "a.ogg": "",
    "a.opus": "",
    "flac.oga": "-c:a flac",
    "a.m4a": "",
    "a.3gp": "-c:a aac",
    "faststart.mp4": "-movflags faststart",
    "fragments.mp4": "-movflags empty_moov -frag_duration 700000",
    "a.webm": "",
    "a.mkv": "",
    "a.wma": "",
    "a.avi": "",
    "a.flv": "",
    "a.ts": "",
    "a.m2ts": "",
    "a.mpeg": "",
    "a.ac3": "-ar 44100",
    "a.eac3": "",
    "a.wv": "",
    "a.tta": "",
    "a.nut": "",
}
# Cut between two packets, these are whole files of their kind.
UNMARKED = {"a.mpeg", "a.eac3", "a.nut"}
TAG = b"TAG" + bytes(125)


def ffmpeg(arguments, folder):
    command = ["ffmpeg", "-nostdin", "-v", "error", *arguments.split()]
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    ffmpeg(" ".join([NOISE, *(f"{options} {name}" for name, options in FORMATS.items())]), folder)
    return folder


@pytest.fixture
def hear(tmp_path):
    def run(data, **options):
        (tmp_path / "clip").write_bytes(data)
        return probe("decode", tmp_path / "clip", **options)

    return run


@pytest.mark.parametrize("name", FORMATS)
def test_a_whole_file_is_what_ffmpeg_hears_and_half_of_it_is_refused(made, hear, name):
    data = (made / name).read_bytes()
    ours, messages = hear(data)
    theirs = np.frombuffer(ffmpeg(f"-i {name} -ar 16000 -f f32le -", made), np.float32)
    assert len(ours) == pytest.approx(len(theirs), abs=800) and messages == ""
    assert np.corrcoef(ours[:60000], theirs[:60000])[0, 1] > 0.98
    if name not in UNMARKED:
        assert "whole" in hear(data[: len(data) // 2 + 7], status=2)[1]


@pytest.mark.parametrize(
    "name", ["a.mp3", "bare.mp3", "a.aac", "a.flac", "a.ogg", "a.opus", "a.mkv", "a.m4a"]
)
def test_damage_in_the_middle_is_refused(made, hear, name):
    data = (made / name).read_bytes()
    start, end = len(data) // 2, len(data) * 3 // 4
    assert "damaged" in hear(data[:start] + bytes(end - start) + data[end:], status=2)[1]


@pytest.mark.parametrize(
    "name", ["a.wav", "a.mp3", "bare.mp3", "a.aac", "a.flac", "a.ogg", "a.m4a", "a.mkv", "a.aiff", "a.wv"]
)
def test_what_follows_the_sound_is_passed_over(made, hear, name):
    data = (made / name).read_bytes()
    whole = hear(data)[0]
    for trailer in [TAG] + [np.random.default_rng(0).bytes(30000)] * (name != "a.wv"):
        np.testing.assert_array_equal(hear(data + trailer)[0], whole)


@pytest.mark.parametrize(
    "options",
    ["wav -c:a pcm_mulaw", "wav -c:a adpcm_ms", "wav -rf64 always", "w64", "aiff", "caf", "au"]
    + ["flac", "mp3", "webm", "asf", "avi"],
)
def test_what_was_written_to_a_pipe_is_whole(hear, tmp_path, options):
    assert len(hear(ffmpeg(f"{NOISE} -f {options} -", tmp_path))[0]) / 16000 == pytest.approx(
        SECONDS, abs=0.1
    )


@pytest.mark.parametrize(
    ("first", "between", "second"),
    [
        *((name, b"", name) for name in ["a.mp3", "a.aac", "a.flac", "a.m4a", "a.webm", "a.aiff", "a.flv"]),
        ("a.mp3", TAG, "bare.mp3"),
        ("bare.mp3", TAG, "a.mp3"),
        ("bare.mp3", TAG, "bare.mp3"),
        ("a.ogg", b"", "a.opus"),
        ("a.wav", b"", "a.wav"),
    ],
    ids=lambda value: value if isinstance(value, str) else len(value),
)
def test_joined_files_are_heard_one_after_the_other(made, hear, first, between, second):
    parts = [(made / name).read_bytes() for name in (first, second)]
    ours, alone = hear(between.join(parts))[0], np.concatenate([hear(part)[0] for part in parts])
    assert len(ours) == pytest.approx(len(alone), abs=2)
    # The resampler's filter reaches over the joint.
    assert np.quantile(abs(ours[:120000] - alone[:120000]), 0.5) < 1e-3
    assert ours[-16000:].std() == pytest.approx(alone[-16000:].std(), rel=0.02)


@pytest.mark.parametrize("form", ["mp3", "adts", "ogg", "mpegts"])
def test_joined_files_may_differ_in_rate_and_channels(hear, tmp_path, form):
    data = b"".join(ffmpeg(f"{NOISE} {kind} -f {form} -", tmp_path) for kind in ["-ac 2", "-ar 32000"])
    samples = hear(data)[0]
    assert len(samples) / 16000 == pytest.approx(2 * SECONDS, abs=0.25)
    assert samples[72000:120000].std() > 0.01


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv", "v.ts", "v.mpeg", "v.flv"])
@pytest.mark.parametrize(("shift", "sounding"), [("4", [(4, 8)]), ("12*gte(T\\,2)", [(0, 2), (14, 16)])])
def test_sound_keeps_to_the_picture(tmp_path, name, shift, sounding):
    # In a program stream, the frames of one packet share a time.
    codec = "-c:a mp2 -b:a 384k" if name == "v.mpeg" else "-c:a aac"
    picture = "-c:v mpeg2video -r 25" if name in ("v.ts", "v.mpeg") else ""
    ffmpeg(f"{PICTURE} {NOISE} -af asetpts=PTS+({shift})/TB {codec} {picture} {name}", tmp_path)
    samples = probe("decode", tmp_path / name)[0]
    loud = samples[: len(samples) // 320 * 320].reshape(-1, 320).std(axis=1) > 0.01
    edges = np.flatnonzero(np.diff(loud, prepend=False, append=False)) / 50
    np.testing.assert_allclose(edges, np.ravel(sounding), atol=0.1)


@pytest.mark.parametrize("signs", [[1, -1], [-1, 0.8], [1, -1, 1, -1, 1, -1], [0, 0, 1, 0, -1, 0]])
@pytest.mark.parametrize("until", [0, 1.53])
def test_an_inverted_channel_does_not_cancel_the_others(tmp_path, signs, until):
    voice = np.random.default_rng(0).normal(0, 0.1, (48000, 1))
    is_inverted = np.arange(len(voice))[:, None] >= until * 16000
    channels = voice * np.where(is_inverted, signs, np.abs(signs))
    soundfile.write(tmp_path / "clip.wav", channels, 16000, subtype="FLOAT")
    error = abs(probe("decode", tmp_path / "clip.wav")[0]) - abs(channels).mean(axis=1)
    assert (abs(error) > 1e-6).sum() <= (1700 if until else 0)


@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile {}\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{}\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_opens_nothing(made, hear, text):
    assert "not audio" in hear(text.format(made / "a.ts").encode(), status=2)[1]


def wrap_ffmpeg(folder, script):
    (folder / "ffmpeg").write_text(f'#!/bin/sh\n{script}\nexec {shutil.which("ffmpeg")} "$@"\n')
    (folder / "ffmpeg").chmod(0o755)
    return os.environ | {"PATH": f"{folder}:{os.environ['PATH']}"}


def test_a_killed_ffmpeg_is_not_blamed_on_the_file(made, tmp_path):
    path = wrap_ffmpeg(tmp_path, "kill -KILL $$")["PATH"]
    assert "ffmpeg was killed" in probe("decode", made / "a.m4a", status=1, PATH=path)[1]


def test_ffmpeg_gets_neither_descriptors_nor_signals_of_its_parent(made, tmp_path):
    with open(tmp_path / "private", "w") as private:
        script = f"test -e /dev/fd/{private.fileno()} && exit 1\nkill -s WINCH -- -$$ || exit 1"
        command = [TOOLS / "audio_probe", "decode", made / "a.m4a"]
        environment = wrap_ffmpeg(tmp_path, script)  # the signal needs a group that ffmpeg leads
        result = subprocess.run(command, env=environment, pass_fds=[private.fileno()], capture_output=True)
    assert result.returncode == 0, result.stderr
