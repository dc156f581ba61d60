"""Decoding against libsndfile and soxr, and features against transformers' extractors."""

import io
import os
import shutil
import struct
import subprocess

import numpy as np
import pytest
import soundfile
import soxr
import transformers

from program import PROGRAM

TOOLS = PROGRAM.parent / "tests"


def probe(*arguments, status=0, stdin=b"", **environment):
    command = [TOOLS / "audio_probe", *map(str, arguments)]
    result = subprocess.run(
        command, input=stdin, capture_output=True, env=os.environ | environment, timeout=60
    )
    assert result.returncode == status, result.stderr
    return np.frombuffer(result.stdout, np.float32), result.stderr.decode()


def sound(seconds=1.0, rate=16000, channels=1):
    """A rising tone in noise, different in each channel."""
    time = np.arange(round(seconds * rate))[:, None] / rate
    tone = np.sin(2 * np.pi * (200 + 300 * time) * time * (1 + np.arange(channels)))
    return (0.4 * tone + np.random.default_rng(0).normal(0, 0.02, tone.shape)).astype(np.float32)


def encoded(samples, rate=16000, form="WAV", subtype="PCM_16", **options):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, format=form, subtype=subtype, **options)
    return file.getvalue()


def expected(data):
    samples, rate = soundfile.read(io.BytesIO(data), dtype="float32", always_2d=True)
    return soxr.resample(samples.mean(axis=1), rate, 16000)


@pytest.fixture(params=["file", "pipe"])
def decode(request, tmp_path):
    """Every file is called .wav, whatever it holds."""

    def run(data, **options):
        if request.param == "pipe":
            return probe("decode", "-", stdin=data, **options)
        (tmp_path / "clip.wav").write_bytes(data)
        return probe("decode", tmp_path / "clip.wav", **options)

    return run


@pytest.mark.parametrize(
    ("form", "subtype", "rate", "channels"),
    [
        ("WAV", "PCM_16", 16000, 1),
        ("WAV", "PCM_24", 16000, 1),
        ("WAVEX", "PCM_16", 16000, 1),
        ("WAVEX", "PCM_24", 96000, 6),
        ("WAVEX", "FLOAT", 22050, 2),
        ("WAV", "FLOAT", 48000, 1),
        ("WAV", "DOUBLE", 44100, 2),
        ("WAV", "PCM_32", 8000, 2),
        ("WAV", "PCM_U8", 11025, 1),
        ("WAV", "ULAW", 8000, 1),
        ("WAV", "IMA_ADPCM", 22050, 1),
        ("RF64", "PCM_16", 48000, 2),
        ("AIFF", "PCM_16", 44100, 2),
        ("FLAC", "PCM_24", 44100, 2),
        ("MP3", "MPEG_LAYER_III", 44100, 2),
        ("OGG", "VORBIS", 32000, 2),
        ("OGG", "OPUS", 48000, 1),
    ],
)
def test_formats_are_judged_by_content(decode, form, subtype, rate, channels):
    data = encoded(sound(1.3, rate, channels), rate, form, subtype)
    samples, messages = decode(data)
    np.testing.assert_allclose(samples, expected(data), atol=1e-5)
    assert messages == ""


@pytest.mark.parametrize(
    ("riff", "size"), [(0xFFFFFFFF, 0xFFFFFFFF), (0x7FFFF024, 0x7FFFF000), (36, 0), (0, 0)]
)
def test_placeholder_sizes_are_read_to_the_end(decode, riff, size):
    data = encoded(sound(3))
    samples, messages = decode(
        data[:4] + struct.pack("<I", riff) + data[8:40] + struct.pack("<I", size) + data[44:]
    )
    np.testing.assert_array_equal(samples, expected(data))
    assert messages == ""


@pytest.mark.parametrize("seconds", [0, 1])
def test_other_chunks_are_not_sound(decode, seconds):
    data = encoded(sound(seconds))
    chunk = b"LIST" + struct.pack("<I", 5) + b"hello\0"
    body = data[8:36] + chunk + data[36:] + chunk
    np.testing.assert_array_equal(decode(b"RIFF" + struct.pack("<I", len(body)) + body)[0], expected(data))


def test_a_cut_file_is_refused(decode):
    assert "2.0 s sooner" in decode(encoded(sound(3))[: 44 + 32001], status=2)[1]


def test_an_mp3_without_a_length_header_is_read_to_its_end(decode):
    # Its first frames are its largest, so a length estimated from them is far too short.
    loud_then_silent = np.concatenate([sound(2, 44100), np.zeros((8 * 44100, 1), np.float32)])
    data = encoded(
        loud_then_silent, 44100, "MP3", "MPEG_LAYER_III", bitrate_mode="VARIABLE", compression_level=0
    )
    samples, _ = decode(data[data.index(b"\xff\xfb", 100) :])
    assert len(samples) / 16000 == pytest.approx(10, abs=0.1)


def test_an_mp3_that_is_cut_is_refused_and_a_joined_one_is_whole(decode):
    data = encoded(
        sound(4, 44100), 44100, "MP3", "MPEG_LAYER_III", bitrate_mode="CONSTANT", compression_level=0
    )
    assert "cut short" in decode(data[: len(data) // 2], status=2)[1]
    assert len(decode(data + data)[0]) == 8 * 16000


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"Dear reader, this is text.\n" * 100, "not audio"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (encoded(sound())[:30], "is WAV that"),
        (encoded(np.full(100, np.nan), subtype="FLOAT"), "nan"),
        (encoded(sound(0.01), rate=5), "5 samples a second"),
        (b"\0\0\0\x1cftypM4A " + bytes(100), "install ffmpeg"),
    ],
    ids=["empty", "text", "pointer", "header", "nan", "rate", "m4a"],
)
def test_bad_input_is_refused(decode, data, message):
    assert message in decode(data, status=2, PATH="/nonexistent")[1]


def test_raw_samples_need_asking_for():
    samples = sound()[:, 0]
    np.testing.assert_array_equal(probe("raw", "-", stdin=samples.tobytes())[0], samples)
    assert "not audio" in probe("decode", "-", stdin=samples.tobytes(), status=2)[1]
    integers = (samples * 32767).astype(np.int16).tobytes()
    assert "not float32" in probe("raw", "-", stdin=integers, status=2)[1]
    data = encoded(samples)
    np.testing.assert_array_equal(probe("raw", "-", stdin=data)[0], expected(data))


def test_other_containers_go_through_ffmpeg(decode, tmp_path):
    def install(script):
        (tmp_path / "ffmpeg").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "ffmpeg").chmod(0o755)

    wav = encoded(sound(3, 44100, 2), 44100, subtype="FLOAT")
    webm = b"\x1a\x45\xdf\xa3" + bytes(12) + wav
    unwrap = f"{shutil.which('tail')} -c +17 /dev/stdin"
    install(f'case "$*" in *"-f matroska -i file:/dev/stdin"*) {unwrap};; esac')
    np.testing.assert_allclose(decode(webm, PATH=str(tmp_path))[0], expected(wav), atol=1e-5)
    for script in ["echo no stream >&2; exit 1", f"{unwrap}; echo no stream >&2; exit 1"]:
        install(script)
        assert "(no stream)" in decode(webm, status=2, PATH=str(tmp_path))[1]


@pytest.mark.parametrize("rate", [16000, 48000, 12345])
def test_the_microphone_records_at_a_rate_that_it_has(tmp_path, rate):
    samples = sound(2, rate)[:, 0]
    samples.tofile(tmp_path / "sound")
    device = {
        "INGOT_PORTAUDIO": str(TOOLS / "libfake_portaudio.so"),
        "FAKE_MICROPHONE": str(tmp_path / "sound"),
        "FAKE_MICROPHONE_RATE": str(rate),
    }
    if rate == 12345:
        assert "Invalid sample rate" in probe("microphone", 16000, status=1, **device)[1]
    else:
        recorded, _ = probe("microphone", 16000, **device)
        np.testing.assert_allclose(recorded, soxr.resample(samples, rate, 16000)[:16000], atol=1e-5)


def features(scaling, bins, samples):
    return probe(scaling, bins, "-", stdin=encoded(samples, subtype="FLOAT"))[0].reshape(-1, bins)


def per_bin_in_float64(samples, filters):
    emphasized = np.pad(samples - 0.97 * np.pad(samples[:-1].astype(float), (1, 0)), 256)
    frames = np.lib.stride_tricks.sliding_window_view(emphasized, 512)[::160][: len(samples) // 160]
    mel = np.log(abs(np.fft.rfft(frames * np.pad(np.hanning(400), 56))) ** 2 @ filters.T + 2**-24)
    return (mel - mel.mean(axis=0)) / (mel.std(axis=0, ddof=1) + 1e-5)


@pytest.mark.parametrize("seconds", [0.05, 1.003, 11])
@pytest.mark.parametrize(
    ("extractor", "scaling", "bins"),
    [
        ("WhisperFeatureExtractor", "relative_floor", 80),
        ("WhisperFeatureExtractor", "relative_floor", 128),
        ("VoxtralRealtimeFeatureExtractor", "fixed_floor", 128),
        ("ParakeetFeatureExtractor", "per_bin", 128),
    ],
)
def test_features_equal_transformers(extractor, scaling, bins, seconds):
    samples = sound(seconds)[:, 0]
    samples[8000:12000] = 0
    reference = getattr(transformers, extractor)(feature_size=bins)
    wanted = reference(samples, sampling_rate=16000, padding="longest", return_tensors="pt").input_features[0]
    wanted = wanted[: len(samples) // 160] if scaling == "per_bin" else wanted.T
    found = features(scaling, bins, samples)
    if scaling == "per_bin":
        # Pre-emphasis leaves so little in the lowest bins that float32 is this far from exact, on both sides.
        exact = per_bin_in_float64(samples, reference.mel_filters.numpy())
        np.testing.assert_allclose(wanted, exact, atol=1e-3)
        wanted = exact
    np.testing.assert_allclose(found, wanted, atol=1e-3)


@pytest.mark.parametrize("size", [0, 159, 160, 320])
@pytest.mark.parametrize("scaling", ["relative_floor", "fixed_floor", "per_bin"])
def test_the_shortest_clips_have_finite_features(scaling, size):
    values = features(scaling, 128, sound()[:size])
    assert len(values) == size // 160 and np.isfinite(values).all()
