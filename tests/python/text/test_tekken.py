"""tekken.json against mistral-common, on the vocabulary that it comes with."""

import json
import random
from pathlib import Path

import mistral_common
import pytest
import soundfile
import torch
import transformers
from mistral_common.tokens.tokenizers.base import SpecialTokenPolicy
from mistral_common.tokens.tokenizers.tekken import Tekkenizer

from clips import speechlike
from program import edit_json

PUBLISHED = Path(mistral_common.__file__).parent / "data" / "tekken_240911.json"
TEXT = (
    "hello world <s>[INST] lang:en [TRANSCRIBE][/INST]</s><SPECIAL_40> It's 12345.6°C,\r\n\r\n\ta/b//\n/  "
    "HTTPServer naïve Việt e\u0301 日本語のテキスト Привет مرحبا हिन्दी 👩‍👩‍👧 \x01\x7f\u00a0\u2028  "
)


def ids_of(ingot, model, text):
    return json.loads(ingot.call("tokenize", model, "--prompt-file", "-", input=text).stdout)


@pytest.fixture(scope="module")
def small():
    """The published file, with as many tokens as a tiny model has and its special tokens listed."""
    contents = json.loads(PUBLISHED.read_text())
    contents["vocab"] = contents["vocab"][:600]
    contents["config"] |= {"default_vocab_size": 330, "default_num_special_tokens": 30}
    contents["special_tokens"] = [
        {"rank": rank, "token_str": name, "is_control": True}
        for rank, name in enumerate(["<unk>", "<s>", "</s>", "[INST]"])
    ]
    return contents


def test_ids_equal_mistral_commons(ingot):
    reference = Tekkenizer.from_file(PUBLISHED)
    draw = random.Random(0)
    # Tokens past the model's vocabulary must be spelt with others.
    pieces = [
        entry["token_str"] for entry in json.loads(PUBLISHED.read_text())["vocab"] if entry["token_str"]
    ]
    text = TEXT + "".join(draw.choices(pieces, k=30000)).replace("\0", "") + Path(__file__).read_text()
    ids = ids_of(ingot, PUBLISHED, text)
    assert ids[:2] == [29706, 4304] and min(ids) >= 1000
    assert ids == reference.encode(text, bos=False, eos=False)


def test_a_checkpoint_uses_its_tekken_file(ingot, small):
    folder = ingot.folder / "model"
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=330, **sizes)).save_pretrained(folder)
    (folder / "tekken.json").write_text(json.dumps(small))
    reference = Tekkenizer.from_file(folder / "tekken.json")
    model = ingot.export(folder)
    for source in [folder, model]:
        assert ids_of(ingot, source, TEXT) == reference.encode(TEXT, bos=False, eos=False)
    report = ingot.json("run", model, "--prompt", "the <s>", "-n", 40, "--ignore-eos", "--device", "cpu")
    assert report["prompt_tokens"] == reference.encode("the <s>", bos=True, eos=False)
    assert report["text"] == reference.decode(report["tokens"], SpecialTokenPolicy.IGNORE)

    edit_json(folder / "tokenizer_config.json", chat_template="<s>{{ messages[0].content }}")
    report = ingot.json("run", folder, "--prompt", "the", "-n", 1, "--device", "cpu")
    assert report["prompt_tokens"] == reference.encode("the", bos=True, eos=False)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda file: file["vocab"][260].update(token_bytes="?"), "base64"),
        (lambda file: file["vocab"].pop(0), "another rank"),
        (lambda file: file["config"].update(default_vocab_size=9999), "expected at least"),
        (lambda file: file["special_tokens"][0].update(rank=30), "only 30"),
    ],
)
def test_a_damaged_file_is_refused(ingot, small, change, message):
    contents = json.loads(json.dumps(small))
    change(contents)
    (ingot.folder / "tekken.json").write_text(json.dumps(contents))
    assert message in ingot.refusal("tokenize", ingot.folder / "tekken.json", "--prompt", "a")


def test_a_question_about_audio_is_answered_in_tekkens_text(ingot, copy_of, small):
    folder = copy_of("voxtral")
    contents = small | {
        "config": small["config"] | {"default_vocab_size": 256 + 40, "default_num_special_tokens": 40}
    }
    (folder / "tekken.json").write_text(json.dumps(contents))
    reference = Tekkenizer.from_file(folder / "tekken.json")
    soundfile.write(ingot.folder / "clip.wav", speechlike(1), 16000)
    command = ["run", folder, "--prompt", "Who speaks?", "-n", 8, "--ignore-eos", "--device", "cpu"]
    assert "Add --audio" in ingot.refusal(*command)
    command += ["--audio", ingot.folder / "clip.wav"]
    report = ingot.json(*command)
    question = reference.encode("Who speaks?", bos=False, eos=False)
    assert report["prompt_tokens"][-len(question) - 1 :] == [*question, 4] and len(report["tokens"]) == 8
    assert report["text"] == reference.decode(report["tokens"], SpecialTokenPolicy.IGNORE)
    assert ingot.call(*command).stdout.strip() == report["text"].strip()
