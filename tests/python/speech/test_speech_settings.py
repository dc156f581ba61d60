"""The settings that travel with a speech model, against transformers, and transcripts that end too soon."""

import json
import subprocess

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file
from transformers.models.whisper.tokenization_whisper import LANGUAGES

from clips import spoken, write_clip
from program import PROGRAM, edit_json
from stages import END_TOKEN

GERMAN, FRENCH, TRANSLATE, TRANSCRIBE, NO_TIMESTAMPS = 50261, 50265, 50358, 50359, 50363
WHISPER = {
    "decoder_start_token_id": 50258,
    "eos_token_id": 50257,
    "pad_token_id": 50257,
    "is_multilingual": True,
    "lang_to_id": {f"<|{code}|>": 50259 + index for index, code in enumerate(list(LANGUAGES)[:99])},
    "task_to_id": {"translate": TRANSLATE, "transcribe": TRANSCRIBE},
    "no_timestamps_token_id": NO_TIMESTAMPS,
    "forced_decoder_ids": [[1, None], [2, TRANSCRIBE]],
    "suppress_tokens": list(range(50258, 51865)),
    "max_new_tokens": 10,
}
PLAIN = ["--no-fallback", "--no-timestamps", "--json", "--device", "cpu"]


@pytest.mark.parametrize(
    ("generation", "config", "arguments"),
    [
        ({}, {"forced_decoder_ids": [[1, GERMAN], [2, TRANSLATE]]}, {}),
        ({"language": "German", "task": "translate"}, {}, {}),
        ({"language": "<|de|>", "task": "translate"}, {}, {"language": "fr"}),
        ({"forced_decoder_ids": [[1, FRENCH], [2, TRANSLATE], [3, NO_TIMESTAMPS]]}, {}, {}),
        ({"forced_decoder_ids": [[1, FRENCH], [2, TRANSLATE]]}, {}, {"language": "de"}),
        ({"forced_decoder_ids": None}, {"forced_decoder_ids": [[1, GERMAN], [2, TRANSCRIBE]]}, {}),
        ({"no_repeat_ngram_size": 1, "do_sample": True}, {}, {}),
        ({"repetition_penalty": 3.0, "sequence_bias": [[[77], 4.0]]}, {}, {}),
        ({"num_beams": 3}, {}, {}),
        ({"num_beams": 9, "repetition_penalty": 3.0, "renormalize_logits": True}, {}, {}),
        ({"max_new_tokens": None, "max_length": 7}, {}, {}),
    ],
)
def test_whisper_decodes_as_its_files_say(ingot, copy_of, generation, config, arguments):
    folder = copy_of("whisper_small")
    edit_json(folder / "generation_config.json", **WHISPER | generation)
    edit_json(folder / "config.json", **config)
    golden = load_file(folder / "golden.safetensors")
    model = transformers.WhisperForConditionalGeneration.from_pretrained(folder)
    with torch.no_grad():
        ids = model.generate(golden["features"], return_dict_in_generate=True, **arguments).sequences
        logits = model(golden["features"], decoder_input_ids=ids[:, :4]).logits[0]

    clip, dump = write_clip(ingot.folder / "clip.wav", golden["waveform"]), ingot.folder / "dump"
    flags = [f"--{key}={value}" for key, value in arguments.items()]
    report = json.loads(ingot.call("transcribe", folder, clip, *PLAIN, *flags, "--dump", dump).stdout)
    assert WHISPER["lang_to_id"][f"<|{report['language']}|>"] == ids[0, 1]
    assert (load_file(dump)["logits"] - logits).abs().max() < 1e-3
    assert report["tokens"] == ids[0, 4:].tolist()


@torch.no_grad()
def test_a_checkpoints_beams_end_as_in_transformers(ingot, copy_of):
    folder = copy_of("whisper_small")
    golden = load_file(folder / "golden.safetensors")
    clip, texts = write_clip(ingot.folder / "clip.wav", golden["waveform"]), set()
    model = transformers.WhisperForConditionalGeneration.from_pretrained(folder)
    ids = torch.tensor([[50258, GERMAN, TRANSCRIBE, NO_TIMESTAMPS, *range(1000, 1010)]])
    logits = model(golden["features"], decoder_input_ids=ids).logits[0]
    # The end becomes about as likely as the best token.
    bias = [[[50257], (logits.amax(1) - logits[:, 50257]).quantile(0.3).item()]]
    for ending, penalty in [(False, 1.0), (True, 1.0), (True, 2.0), ("never", 2.0), (False, 0.0)]:
        settings = {"num_beams": 3, "early_stopping": ending, "length_penalty": penalty}
        edit_json(folder / "generation_config.json", **WHISPER | settings, sequence_bias=bias)
        model = transformers.WhisperForConditionalGeneration.from_pretrained(folder)
        tokens = json.loads(ingot.call("transcribe", folder, clip, *PLAIN, "--no-vad").stdout)["tokens"]
        assert tokens == model.generate(golden["features"])[0].tolist()
        texts.add(tuple(tokens))
    assert len(texts) > 2
    greedy = json.loads(ingot.call("transcribe", folder, clip, *PLAIN, "--no-vad", "--beam-size", 1).stdout)
    assert greedy["tokens"] == model.generate(golden["features"], num_beams=1)[0].tolist()


@pytest.mark.parametrize(
    ("name", "file", "key", "value"),
    [
        ("whisper_small", "generation_config.json", "num_beam_groups", 2),
        ("whisper_small", "generation_config.json", "language", "klingon"),
        ("whisper_small", "generation_config.json", "forced_decoder_ids", [[1, GERMAN], [2, 42]]),
        ("whisper_small", "preprocessor_config.json", "chunk_length", 10),
        ("whisper_small", "processor_config.json", "feature_extractor", {"dither": 0.1}),
        ("voxtral", "preprocessor_config.json", "n_fft", 512),
        ("voxtral_realtime", "generation_config.json", "repetition_penalty", 1.2),
        ("parakeet_tdt", "generation_config.json", "suppress_tokens", [3]),
        ("parakeet_tdt", "preprocessor_config.json", "win_length", 320),
    ],
)
def test_a_setting_that_is_not_followed_is_refused_by_name(ingot, copy_of, name, file, key, value):
    folder = copy_of(name)
    edit_json(folder / file, **{key: value})
    message = ingot.refusal("export", folder, "-o", ingot.folder / "out.ingot")
    assert file in message and key in message


def test_a_window_whose_text_does_not_fit_is_heard_in_parts(ingot, tiny):
    clip = write_clip(ingot.folder / "clip.wav", spoken(10))
    segments = json.loads(ingot.call("transcribe", tiny("whisper_small"), clip, *PLAIN).stdout)["segments"]
    assert len(segments) > 1 and segments[-1]["end"] == 10
    assert [segment["start"] for segment in segments] == [0] + [segment["end"] for segment in segments[:-1]]


@torch.no_grad()
def test_a_realtime_model_that_ends_early_hears_the_rest(ingot, copy_of):
    folder = copy_of("voxtral_realtime")
    clip = write_clip(ingot.folder / "clip.wav", spoken(12))
    tokens = ingot.json("transcribe", folder, clip, "--device", "cpu")["tokens"]
    model = transformers.VoxtralRealtimeForConditionalGeneration.from_pretrained(folder)
    head = model.get_output_embeddings().weight
    head[END_TOKEN] = 1.01 * head[next(token for token in tokens[5:] if token not in tokens[:5])]
    model.save_pretrained(folder)
    report = ingot.json("transcribe", folder, clip, "--device", "cpu")
    assert report["tokens"][:5] == tokens[:5] and report["tokens"] != tokens
    assert report["duration"] == 12 and report["segments"][-1]["end"] > 11


@pytest.mark.parametrize("form", ["text", "json"])
def test_a_stream_that_breaks_off_gives_its_words_a_mark_and_a_failure(ingot, tiny, form):
    data = write_clip(ingot.folder / "clip.wav", spoken(4)).read_bytes()[: 44 + 128000]
    half = write_clip(ingot.folder / "half.wav", np.frombuffer(data[44:], np.float32))
    model = ingot.export(tiny("voxtral_realtime"))
    tokens = ingot.json("transcribe", model, half, "--device", "cpu")["tokens"]
    command = [PROGRAM, "transcribe", model, "--stream", "-", "--format", form, "--device", "cpu"]
    result = subprocess.run(command, input=data, capture_output=True)
    assert result.returncode == 2 and b"cut short" in result.stderr
    if form == "json":
        report = json.loads(result.stdout)
        assert report["incomplete"] and report["tokens"] == tokens
    else:
        assert result.stdout.decode().split() == [*map(str, tokens), "[incomplete]"]


def test_a_microphone_that_stops_is_a_failure_after_its_words(ingot, tiny):
    spoken(1).tofile(ingot.folder / "raw")
    microphone = {
        "INGOT_PORTAUDIO": PROGRAM.parent / "tests" / "libfake_portaudio.so",
        "FAKE_MICROPHONE": ingot.folder / "raw",
        "FAKE_MICROPHONE_RATE": "16000",
        "FAKE_MICROPHONE_UNPLUGS": "1",
    }
    command = [PROGRAM, "transcribe", ingot.export(tiny("voxtral_realtime")), "--mic", "--device", "cpu"]
    result = subprocess.run(command, env=microphone, capture_output=True, text=True, timeout=120)
    assert result.returncode == 1 and "microphone has stopped" in result.stderr
    assert len(result.stdout.split()) > 1 and result.stdout.endswith(" [incomplete]\n")
