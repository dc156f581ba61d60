"""Tiny seeded checkpoints of both Voxtrals, from the waveform on, against transformers."""

import json
import subprocess
import time

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file

from clips import speechlike, spoken, write_clip
from inputs.recordings import Clip, joined, music
from program import DEVICES, PROGRAM, tolerance
from stages import END_TOKEN, assert_matches_golden, distance, transcribe
from tiny_goldens import golden_realtime
from writers import mistral_layout


def test_voxtral_covers_long_audio_and_says_when_it_cuts_text(ingot, tiny, tmp_path):
    clip = write_clip(tmp_path / "long.wav", np.tile(speechlike(10), 13))
    result = ingot.call(
        "transcribe", tiny("voxtral"), clip, "--json", "--no-vad", "--max-new-tokens", 2, "--device", "cpu"
    )
    first, last = json.loads(result.stdout)["segments"]
    assert (first["start"], first["end"], last["end"]) == (0, last["start"], 130)
    assert "was cut at 2 tokens" in result.stderr


@torch.no_grad()
def test_realtime_without_an_end_token_stops_with_its_audio(ingot, copy_of):
    folder = copy_of("voxtral_realtime")
    model = transformers.VoxtralRealtimeForConditionalGeneration.from_pretrained(
        folder, attn_implementation="eager"
    )
    model.get_output_embeddings().weight[END_TOKEN] = 0
    model.save_pretrained(folder)
    golden = golden_realtime(model)
    report, stages = transcribe(ingot, folder, golden["waveform"], "--stream")
    assert END_TOKEN not in stages["logits"].argmax(1)
    assert_matches_golden("voxtral_realtime", report["tokens"], stages, golden, "cpu")


def test_realtime_gets_only_the_speech_of_a_file_and_keeps_its_clock(ingot, tiny):
    recording = joined([music(20), Clip(spoken(70), ""), music(15), Clip(spoken(3), ""), music(5)])
    clip = write_clip(ingot.folder / "clip.wav", recording.samples)
    report, whole = (
        ingot.json("transcribe", tiny("voxtral_realtime"), clip, *flags, "--device", "cpu")
        for flags in ([], ["--no-vad"])
    )
    assert report["duration"] == 113 and 37 < report["skipped"] < 40 and whole["skipped"] == 0
    assert len(report["tokens"]) < 0.7 * len(whole["tokens"])
    times = [segment[edge] for segment in report["segments"] for edge in ("start", "end")]
    assert times == sorted(times)
    assert (times[0], times[-1]) == (pytest.approx(20, abs=0.5), pytest.approx(108, abs=0.5))


def test_realtime_takes_another_delay(ingot, tiny):
    folder = tiny("voxtral_realtime")
    model = transformers.VoxtralRealtimeForConditionalGeneration.from_pretrained(
        folder, attn_implementation="eager"
    )
    with torch.no_grad():
        golden = golden_realtime(model, delay=2)
    report, stages = transcribe(ingot, folder, golden["waveform"], "--delay", 160)
    assert_matches_golden("voxtral_realtime", report["tokens"], stages, golden, "cpu")
    refusal = ingot.call("transcribe", folder, ingot.folder / "clip.wav", "--delay", 100, status=2).stderr
    assert "100 ms" in refusal and "80, 160" in refusal


@pytest.mark.parametrize("chunk", [333, 1280, 20000])
def test_streaming_equals_one_pass(ingot, tiny, chunk):
    """Over several of both windows, so that pages are reused."""
    samples = speechlike(25.03)
    model = ingot.export(tiny("voxtral_realtime"))
    offline = transcribe(ingot, model, samples)[1]["logits"]
    dump = ingot.folder / "live.safetensors"
    command = [PROGRAM, "transcribe", model, "-", "--stream", "--dump", dump, "--device", "cpu"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0) as live:
        try:
            for start in range(0, len(samples), chunk):
                live.stdin.write(samples[start : start + chunk].tobytes())
                time.sleep(0.001)
        except BrokenPipeError:
            pass  # the model wrote its end token
    assert live.returncode == 0
    ended = (offline.argmax(1) == 2).nonzero()
    rows = int(ended[0]) if len(ended) else len(offline)
    assert rows > 150
    assert distance(load_file(dump)["logits"][:rows], offline[:rows]) < 1e-3


@pytest.mark.parametrize("name", ["voxtral", "voxtral_realtime"])
def test_mistrals_layout_gives_the_same_logits(ingot, tiny, tmp_path, name):
    native = mistral_layout.convert(tiny(name), tmp_path / "native")
    flags = ["--max-new-tokens", 1] if name == "voxtral" else []
    ours, theirs = (transcribe(ingot, folder, speechlike(2), *flags)[1] for folder in (native, tiny(name)))
    assert distance(ours["logits"], theirs["logits"]) < 1e-3


def test_mistrals_layout_of_a_text_model(ingot, tiny, tmp_path):
    golden = load_file(tiny("mistral") / "golden.safetensors")
    native = mistral_layout.convert(tiny("mistral"), tmp_path / "native")
    assert distance(ingot.logits(native, golden["input_ids"][0]), golden["logits"][0]) < tolerance(
        "reference"
    )


@pytest.mark.parametrize("name", ["voxtral", "voxtral_realtime", "parakeet_tdt"])
@pytest.mark.parametrize("seconds", [0, 1.2])
def test_silence_gives_no_tokens(ingot, tiny, tmp_path, name, seconds):
    clip = write_clip(tmp_path / "silence.wav", np.zeros(int(16000 * seconds)))
    report = json.loads(
        ingot.call("transcribe", tiny(name), clip, "--format", "json", "--device", "cpu").stdout
    )
    assert (report["text"], report["tokens"], report["segments"]) == ("", [], [])


@pytest.mark.parametrize("name", ["voxtral", "voxtral_realtime", "parakeet_tdt"])
@pytest.mark.parametrize("device", sorted(set(DEVICES) - {"reference"}))
def test_int8_encoders_agree_with_the_reference(ingot, tiny, name, device):
    """Activations rounded to 8 bits cost about 1% in each of some twenty products."""
    model = ingot.export(tiny(name), "--quant", "int8")
    flags = ["--max-new-tokens", 1] if name == "voxtral" else []
    expected = transcribe(ingot, model, speechlike(2), *flags, device="reference")[1]["encoder"]
    ours = transcribe(ingot, model, speechlike(2), *flags, device=device)[1]["encoder"]
    assert (ours - expected).norm() / expected.norm() < 0.05
