"""The command lines of ExecuTorch's exporters and runners."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from safetensors.torch import load_file

from clips import speechlike, write_clip
from program import edit_json, joined

ON_CPU = ["--device", "cpu"]
GREEDY = ["--temperature", 0, "--max_new_tokens", 4, *ON_CPU]
BYTE_MODELS = ["llama31", "qwen35_moe"]


def write_tokenizer(path, spellings, **parts):
    """A BPE without merges, whose entries are all added tokens too."""
    options = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    model = {"type": "BPE", "vocab": {text: i for i, text in enumerate(spellings)}, "merges": []}
    added = [{"id": i, "content": text, **options} for i, text in enumerate(spellings)]
    path.write_text(json.dumps({"version": "1.0", "model": model, "added_tokens": added, **parts}))
    return path


@pytest.fixture
def byte_tokenizer(tmp_path):
    spellings = [chr(byte) if 32 <= byte < 127 else f"<0x{byte:02X}>" for byte in range(256)]
    return write_tokenizer(tmp_path / "bytes.json", spellings)


@pytest.fixture
def runner(ingot, tiny, byte_tokenizer):
    """The start of a command that runs a tiny Llama."""
    return ["run", "--model_path", ingot.export(tiny("llama31")), "--tokenizer_path", byte_tokenizer, *ON_CPU]


def test_the_documented_commands_run(ingot, tiny, byte_tokenizer, tmp_path):
    places = {
        "TEXT": tiny("qwen3"),
        "META": tiny("llama32") / "original",
        "WHISPER": tiny("whisper_small"),
        "VOXTRAL": tiny("voxtral"),
        "PARAKEET": tiny("parakeet_tdt"),
        "REALTIME": tiny("voxtral_realtime"),
        "TOKENIZER": byte_tokenizer,
        "AUDIO": write_clip(tmp_path / "talk.wav", speechlike(2)),
    }
    page = (Path(__file__).parents[3] / "docs/from/executorch.md").read_text()
    commands = re.findall(r"\| `ingot (.*)` \|", page)
    assert len(commands) == 12
    for command in commands:
        words = [re.sub(r"\$(\w+)", lambda name: str(places[name[1]]), word) for word in shlex.split(command)]
        result = ingot.call(*words, *(ON_CPU if words[0] == "run" else []), cwd=tmp_path)
        assert result.stdout.strip(), command


@pytest.mark.parametrize("name", BYTE_MODELS)
def test_an_fpa4w_export_runs_with_a_byte_tokenizer(ingot, tiny, byte_tokenizer, name, device):
    out = ingot.folder / "out"
    ingot.call("export", "--model", tiny(name), "--qlinear", "fpa4w", "--output_dir", out)
    assert "int4/32+offset" in ingot.call("inspect", out / "model.ingot").stdout
    command = ["run", "--model_path", out / "model.pte", "--tokenizer_path", byte_tokenizer]
    command += ["--temperature", 0, "--max_new_tokens", 4, "--device", device]
    for prompt, count in (("A", 1), ("one two three", 13)):
        result = ingot.call(*command, "--prompt", prompt)
        assert f"Prompt tokens: {count}\n" in result.stderr and "Decode:" in result.stderr
        assert "model.ingot is used" in result.stderr


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("--dtype bfloat16 --task text-generation --max_seq_len=64", "--quant bf16"),
        ("-d fp16 -kv --use_sdpa_with_kv_cache -V", "--quant f16 --target vulkan"),
        ("--qlinear 8da4w --dtype float32 --recipe xnnpack", "--quant int4 --uniform"),
        ("--dtype float32 --quant int8", "--quant int8"),
        ("-qmode torchao:fpa4w -G 64", "--quant int4 --offsets --uniform --group-size 64"),
        (
            "--qlinear=8w --qlinear_group_size=0 --recipe=metal",
            "--quant int8 --group-size 256 --target metal",
        ),
        ("-qmode int8 -E 4,64", "--quant int8 --embedding-quant int4 --embedding-group-size 64"),
        ("--qembedding 8w", "--embedding-quant int8"),
    ],
)
def test_their_flags_give_the_same_file(ingot, tiny, theirs, ours):
    out = ingot.folder / "new" / "folder"
    ingot.call("export", "executorch", "--model", tiny("llama31"), "-o", out, *theirs.split())
    assert (out / "model.ingot").read_bytes() == ingot.export(tiny("llama31"), *ours.split()).read_bytes()


def test_each_needless_flag_gets_one_line(ingot, tiny):
    flags = ["-kv", "--max_seq_length", 128, "-d", "fp32", "-qmode", "int8", "--model", "llama3"]
    result = ingot.call("export", "-c", tiny("llama31"), *flags, "-n", "tiny.pte", cwd=ingot.folder)
    needless = [line.split()[0].rstrip(":") for line in result.stderr.splitlines() if "not needed" in line]
    assert needless == ["-kv", "--max_seq_length", "-d", "--model"]
    assert (ingot.folder / "tiny.ingot").exists()


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("export MODEL --qlinear 2w", "--qlinear 2w cannot be honoured. Use one of: 4w"),
        ("export MODEL -qmode 8da4w-gptq", "8da4w-gptq cannot be honoured"),
        ("export MODEL --recipe coreml", "--recipe coreml cannot be honoured"),
        ("export MODEL --task image-classification", "--task cannot be honoured"),
        ("export MODEL --qnn", "--qnn cannot be honoured"),
        ("export MODEL -lora 16", "-lora cannot be honoured"),
        ("export MODEL -E 2,32", "-E 2,32 cannot be honoured"),
        ("export MODEL --qlinear", "--qlinear needs a value"),
        ("export MODEL --qlinar 4w", "Did you mean '--qlinear'?"),
        ("export MODEL --output_dir out --metadata {", "--metadata"),
        ("export MODEL", "--output"),
        ("export absent/ --output_dir out", "no such file"),
        ("run --model_path real.pte", "ingot export"),
        ("run real.pte --prompt a", "ExecuTorch program"),
        ("run --model_path out/model.pte", "no such file"),
        ("run --model_path MODEL --method_name prefill", "--method_name prefill cannot be honoured"),
        ("run --model_path MODEL --ignore_eos=maybe", "true or false"),
        ("run --model_path MODEL --tokenizer_path absent.json", "absent.json"),
        ("run --model_path MODEL --streaming", "--audio_path"),
        ("run --model_path MODEL --audio_path a.wav --temperature 0.8", "--temperature 0"),
        ("run --model_path MODEL --audio_path a.wav --num_iters 2", "--num_iters"),
    ],
)
def test_what_cannot_be_honoured_is_refused(ingot, tiny, monkeypatch, arguments, named):
    monkeypatch.chdir(ingot.folder)
    Path("real.pte").write_bytes(b"\x1c\0\0\0ET12" + bytes(64))
    assert named in ingot.refusal(*(tiny("qwen2") if word == "MODEL" else word for word in arguments.split()))
    assert not Path("out").exists()


def test_a_runner_takes_the_prompt_raw(ingot, chat_model, byte_tokenizer):
    model = ingot.export(chat_model)
    plain = ingot.json("tokenize", model, "--prompt", "Why")
    command = ["run", f"--model_path={model}", "--prompt=Why", *GREEDY]
    assert ingot.json(*command)["prompt_tokens"] == plain
    assert "--num_bos 1" in ingot.call(*command).stderr
    assert ingot.json(*command, "-num_bos", 2, "--num_eos=1")["prompt_tokens"] == [1, 1, *plain, 2]
    assert ingot.json(*command, "--tokenizer_path", byte_tokenizer)["prompt_tokens"] == list(b"Why")
    assert ingot.json(*command, "--tokenizer_path", chat_model)["prompt_tokens"] == plain


def test_a_runner_gives_the_tokens_of_transformers(ingot, tiny, runner):
    golden = load_file(tiny("llama31") / "golden.safetensors")
    ids = golden["input_ids"][0].tolist()
    file = ingot.folder / "prompt.txt"
    file.write_text("".join(chr(i) if 32 <= i < 127 else f"<0x{i:02X}>" for i in ids))
    flags = ["--prompt", "--mic", "--prompt_file", file, "--seq_len", 92, "--max_new_tokens=-1", "--seed=-1"]
    report = ingot.json(*runner, *flags, "--ignore_eos", "--cpu_threads=-1", "--data_path", "")
    assert report["prompt_tokens"] + report["tokens"] == golden["greedy"][0].tolist()


@pytest.mark.parametrize(
    ("flag", "stops"),
    [
        ("--ignore_eos", False),
        ("-ignore_eos=1", False),
        ("--noignore_eos", True),
        ("--ignore_eos=false", True),
    ],
)
def test_metadata_adds_stop_tokens_and_switches_follow_gflags(ingot, tiny, runner, flag, stops):
    command = [*runner, "--prompt", "A", "--num_bos", 1, "--max_new_tokens", 4]
    tokens = ingot.json("run", runner[2], "--tokens", joined([7, 65]), "-n", 4, *ON_CPU)["tokens"]
    metadata = json.dumps({"get_bos_id": 7, "get_eos_ids": [tokens[2]]})
    ingot.call("export", tiny("llama31"), "-o", runner[2], "-m", metadata)
    assert ingot.json(*command, flag)["tokens"] == (tokens[: tokens.index(tokens[2])] if stops else tokens)


@pytest.mark.parametrize("warmup", [["--warmup"], ["--warmup", 2], ["--warmup=true"], ["--nowarmup"]])
def test_repeated_runs_print_one_answer(ingot, runner, warmup):
    once = ingot.call(*runner, "--max_new_tokens", 4)
    repeated = ingot.call(*runner, *warmup, "--num_iters", 3, "--max_new_tokens", 4)
    assert repeated.stdout == once.stdout and repeated.stderr.count("Decode:") == 3


def test_audio_as_a_wav_as_bare_samples_and_on_standard_input(ingot, tiny):
    model, samples = ingot.export(tiny("voxtral_realtime")), speechlike(2)
    wav, bare = write_clip(ingot.folder / "talk.wav", samples), ingot.folder / "talk.bin"
    samples.tofile(bare)
    expected = ingot.call("transcribe", model, wav, "--no-vad", *ON_CPU).stdout
    assert expected.strip()
    command = ["run", "--model_path", model, "--temperature=0", *ON_CPU]
    for flags in (["--audio_path", wav], ["--audio_path", bare], ["--audio_path", wav, "--streaming"]):
        assert ingot.call(*command, *flags).stdout == expected
    with bare.open("rb") as stream:
        assert ingot.call(*command, "--mic", "--mic_chunk_ms", 80, stdin=stream).stdout == expected


def test_voxtral_answers_about_samples_and_refuses_features(ingot, tiny, byte_tokenizer):
    model, bare = ingot.export(tiny("voxtral")), ingot.folder / "talk.bin"
    wav = write_clip(ingot.folder / "talk.wav", speechlike(2))
    question = ["--tokenizer", byte_tokenizer, "--prompt", "Who?", *GREEDY]
    expected = ingot.call("run", model, "--audio", wav, *question)
    speechlike(2).tofile(bare)
    result = ingot.call("run", "--model_path", model, "--audio_path", bare, *question)
    assert result.stdout == expected.stdout and "Prompt tokens: 383\n" in result.stderr
    np.zeros((128, 3000), np.float32).tofile(bare)
    assert "mel features" in ingot.refusal("run", "--model_path", model, "--audio_path", bare, *question)


def test_parakeet_lists_its_timestamps(ingot, tiny):
    golden = load_file(tiny("parakeet_tdt") / "golden.safetensors")
    spellings = [f" w{i}" if i % 2 else f"p{i}" for i in range(32)]
    tokenizer = write_tokenizer(ingot.folder / "tokenizer.json", spellings)
    edit_json(tokenizer, decoder={"type": "Fuse"})
    clip = write_clip(ingot.folder / "talk.wav", golden["waveform"])
    command = ["run", "--model_path", ingot.export(tiny("parakeet_tdt")), "--audio_path", clip, *ON_CPU]
    output = ingot.call(*command, "--tokenizer_path", tokenizer, "--timestamps=all").stdout
    text, segments, words, tokens = (part.splitlines() for part in output.split("\n\n"))
    steps = [(frame, token) for frame, token, _ in golden["steps"].tolist() if token != 32]
    assert text == ["".join(spellings[token] for _, token in steps).strip()]
    assert [segments[0], words[0], tokens[0]] == [
        f"{unit} timestamps:" for unit in ("Segment", "Word", "Token")
    ]
    assert [(line.split()[0], line.split()[-1]) for line in tokens[1:]] == [
        (f"{frame * 0.08:.2f}s", spellings[token].strip()) for frame, token in steps
    ]
    assert "".join(line.split()[-1] for line in words[1:]) == text[0].replace(" ", "")
