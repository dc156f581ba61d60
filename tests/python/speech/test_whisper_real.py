"""The published whisper-tiny. This needs the network, or the model in the hub's cache.

INGOT_SPEECH may name a folder of 16 kHz mono recordings under 30 s, to compare on beside synthetic speech.
"""

import json
import os
import zlib
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
import transformers
from transformers.models.whisper import generation_whisper

from inputs.recordings import music, noise
from inputs.synthetic_speech import RATE, speak
from program import Ingot

NAME = "openai/whisper-tiny"
SENTENCES = [
    "The weather is very nice today, and we are going to the park.",
    "Please remember to bring some water and something to eat.",
    "My brother works in a hospital in the middle of the city.",
    "We will come back home at seven in the evening.",
    "Tomorrow morning the children have to go to school.",
    "Thank you very much for your help with the computer.",
    "The new restaurant on the corner is open every day.",
    "I would like to have a cup of coffee with milk.",
]
FOLDER = os.environ.get("INGOT_SPEECH")
RECORDINGS = (
    sorted(path for path in Path(FOLDER).iterdir() if path.suffix in (".wav", ".flac")) if FOLDER else []
)


def recital(sentences, pause=1.0):
    return np.concatenate(
        [part for text in sentences for part in (speak(text), np.zeros(int(pause * RATE), "f"))]
    )


@pytest.fixture(scope="module")
def transcribe(tmp_path_factory):
    ingot = Ingot(tmp_path_factory.mktemp("whisper"))

    def run(samples, *flags, quant="f32"):
        path = ingot.folder / "clip.wav"
        soundfile.write(path, samples, RATE, subtype="FLOAT")
        flags = ["--quant", quant, "--device", "cpu", "--format", "json", *flags]
        return json.loads(ingot.call("transcribe", NAME, path, *flags).stdout)

    yield run
    for file in ingot.cache.rglob("*.ingot"):
        file.unlink()


@pytest.fixture(scope="module")
def processor():
    return transformers.WhisperProcessor.from_pretrained(NAME)


@pytest.fixture(scope="module")
def model():
    return transformers.WhisperForConditionalGeneration.from_pretrained(
        NAME, dtype=torch.float32, attn_implementation="eager"
    )


@pytest.fixture(scope="module")
def generate(processor, model):
    def run(samples, **options):
        inputs = processor(samples, sampling_rate=RATE, return_tensors="pt", return_attention_mask=True)
        return model.generate(**inputs, **options)

    return run


@pytest.mark.parametrize("recording", [None, *RECORDINGS])
@pytest.mark.parametrize("timestamps", [False, True])
def test_greedy_tokens_equal_those_of_transformers(transcribe, generate, processor, recording, timestamps):
    samples = soundfile.read(recording, dtype="float32")[0] if recording else recital(SENTENCES[:3])
    expected = generate(samples, return_timestamps=timestamps)[0].tolist()
    report = transcribe(samples, *([] if timestamps else ["--no-timestamps"]))
    assert report["tokens"] == expected
    assert report["text"].strip() == processor.decode(expected, skip_special_tokens=True).strip()
    assert report["language"] == "en"


def test_a_prompt_precedes_the_sound(transcribe, generate, processor):
    samples, prompt = speak(SENTENCES[0]), "the weather was very nice last week and we went to the park"
    expected = generate(samples, prompt_ids=processor.get_prompt_ids(prompt, return_tensors="pt"))[0].tolist()
    assert transcribe(samples, "--no-timestamps", "--no-fallback", "--prompt", prompt)["tokens"] == expected
    assert transcribe(samples, "--no-timestamps")["tokens"] != expected


def test_translates_as_transformers_does(transcribe, generate):
    samples = speak("Guten Morgen. Ich möchte heute mit dem Zug nach Berlin fahren.", "de")
    report = transcribe(samples, "--translate", "--no-timestamps", "--no-fallback")
    assert report["language"] == "de"
    assert report["tokens"] == generate(samples, task="translate")[0].tolist()


def test_word_times_follow_the_attention_in_transformers(transcribe, model, processor):
    """By OpenAI's recipe. That of transformers leaves out the prompt's rows, and so the first token's."""
    samples = recital(SENTENCES[:2], pause=0.2)
    (segment,) = transcribe(samples, "--word-timestamps", "--no-timestamps", "--no-vad")["segments"]
    features = processor(samples, sampling_rate=RATE, return_tensors="pt").input_features
    ids = torch.tensor([[50258, 50259, 50359, 50363, *segment["tokens"], 50257]])
    with torch.no_grad():
        layers = model(features, decoder_input_ids=ids, output_attentions=True).cross_attentions
    weights = torch.stack([layers[layer][0, head] for layer, head in model.generation_config.alignment_heads])
    weights = weights[..., : -(-len(samples) // 320)]
    weights = weights / weights.sum(-1, keepdim=True)
    weights = (weights - weights.mean(1, keepdim=True)) / weights.std(1, keepdim=True, unbiased=False)
    matrix = generation_whisper._median_filter(weights, 7).mean(0)[3:-1]
    rows, columns = generation_whisper._dynamic_time_warping(-matrix.double().numpy())
    times = 0.02 * columns[np.diff(rows, prepend=-1) > 0]
    pieces = processor.tokenizer.convert_ids_to_tokens(segment["tokens"])
    starts = [times[index] for index, piece in enumerate(pieces) if piece.startswith("Ġ")]

    assert [word["text"].strip() for word in segment["words"]] == segment["text"].split()
    assert [word["start"] for word in segment["words"]] == pytest.approx(starts, abs=1e-3)


def test_long_sound_is_covered_once_and_in_order(transcribe):
    """Sentences straddle the windows' edges, and a whole window is silent."""
    speech = recital(SENTENCES)
    samples = np.concatenate([speech, np.zeros(65 * RATE, "f"), speak("This is the end of the story.")])
    report = transcribe(samples, "--word-timestamps", quant="int8")
    words = [word for segment in report["segments"] for word in segment["words"]]
    spelt = [word["text"].strip(" .,").lower() for word in words]
    landmarks = [
        "today",
        "remember",
        "hospital",
        "evening",
        "school",
        "computer",
        "restaurant",
        "coffee",
        "story",
    ]
    assert [word for word in spelt if word in landmarks] == landmarks
    times = [word[edge] for word in words for edge in ("start", "end")]
    assert times == sorted(times)
    assert len(samples) / RATE - 1 < times[-1] <= len(samples) / RATE
    assert not [word for word in words if len(speech) / RATE + 1 < word["end"] < len(speech) / RATE + 64]


@pytest.mark.parametrize(
    "sound", [np.random.RandomState(0).randn(5 * RATE), np.sin(0.17 * np.arange(5 * RATE))]
)
def test_hiss_and_hum_give_no_words(transcribe, sound):
    assert all(transcribe(0.05 * sound, *flags, quant="int8")["text"] == "" for flags in ([], ["--no-vad"]))


def test_a_loop_is_decoded_again(transcribe):
    def compression(*flags):
        text = transcribe(np.tile(speak("Thank you very much."), 10), *flags, quant="int8")["text"].encode()
        return len(text) / len(zlib.compress(text))

    assert compression("--no-fallback") > 2.4 >= compression() > 0


def test_int4_still_hears_the_words(transcribe):
    assert "going to the park" in transcribe(speak(SENTENCES[0]), quant="int4")["text"]


@torch.no_grad()
def test_beams_and_confidences_follow_transformers(transcribe, generate, model, processor):
    samples = speak("The painters promised to finish before the end.")
    samples = samples + noise(len(samples) / RATE + 1, 0.04)[: len(samples)]
    features = processor(samples, sampling_rate=RATE, return_tensors="pt").input_features
    prompt, flags = [50258, 50259, 50359, 50363], ["--language", "en", "--no-timestamps", "--no-fallback"]
    (segment,) = transcribe(samples, *flags, "--beam-size", 4, "--word-timestamps")["segments"]
    tokens = segment["tokens"]
    assert (
        tokens
        == generate(samples, language="en", num_beams=4)[0].tolist()
        != transcribe(samples, *flags)["tokens"]
    )

    logits = model(features, decoder_input_ids=torch.tensor([prompt + tokens[:-1]])).logits[0, 3:]
    logits[:, model.generation_config.suppress_tokens] = -torch.inf
    logits[0, model.generation_config.begin_suppress_tokens] = -torch.inf
    scores = logits.log_softmax(-1)[range(len(tokens)), tokens]
    assert segment["confidence"] == pytest.approx(scores.mean().exp().item(), abs=2e-3)
    first = len(processor.tokenizer.encode(segment["words"][0]["text"], add_special_tokens=False))
    assert segment["words"][0]["confidence"] == pytest.approx(scores[:first].mean().exp().item(), abs=2e-3)


def test_beams_keep_the_rules_for_times_over_many_windows(transcribe):
    report = transcribe(recital(SENTENCES, pause=1), "--beam-size", 3, quant="int8")
    times = [segment[edge] for segment in report["segments"] for edge in ("start", "end")]
    assert times == sorted(times) and "park" in report["text"] and "coffee" in report["text"]


def test_the_language_is_the_speechs_and_not_the_musics(transcribe):
    speech = speak("Guten Morgen. Ich möchte heute mit dem Zug nach Berlin fahren.", "de")
    assert transcribe(np.concatenate([music(35), speech]), quant="int8")["language"] == "de"
