"""The fuzzer's first inputs, made from the tests' own fixtures and cut down so that each runs quickly."""

import base64
import io
import json
import struct
import tempfile
import zipfile
from pathlib import Path

import peft
import soundfile
import torch
from PIL import Image
from safetensors.torch import load_file
from sentence_transformers.sentence_transformer.modules import Dense, Normalize

import clips
import family_configs
import make_tiny
import pictures
import test_adapters as adapters
import test_chat_template as chats
import test_gguf_families as gguf_families
import test_json_schema as schemas
import test_tokenizer as tokenizers
import test_tokenizer_models as pieces
import tiny_embedders
import tiny_vision
from cases import control_flow_cases, torch_cases
from scripted_model import make_scripted
from writers import gguf_writer, meta_layout, mistral_layout, nemo_layout, quantizers

TESTS = Path(__file__).parents[1]
WORK = Path(tempfile.mkdtemp())


def as_json(value):
    return json.dumps(value, ensure_ascii=False).encode()


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, contents in files.items():
            archive.writestr(name, contents)
    return data.getvalue()


def tiny(name, **changes):
    """A family's model and its folder."""
    model_class, config = make_tiny.families()[name]
    config.update(changes)
    if "num_hidden_layers" in changes and getattr(config, "layer_types", None):
        config.layer_types = config.layer_types[: config.num_hidden_layers]
    model = model_class(config).eval().requires_grad_(False)
    make_tiny.write(model, WORK / name)
    return model, WORK / name


def overlapped(tensors):
    """A safetensors file in which all tensors start at the same byte."""
    header = {
        name: {"dtype": "F16", "shape": list(x.shape), "data_offsets": [0, 2 * x.numel()]}
        for name, x in tensors.items()
    }
    text = as_json(header)
    return struct.pack("<Q", len(text)) + text + b"\x00\x3c" * max(x.numel() for x in tensors.values())


def files_of(folder, keeps_weights=False):
    def contents(path):
        is_cut = path.suffix == ".safetensors" and not keeps_weights
        return overlapped(load_file(path)) if is_cut else path.read_bytes()

    paths = [*folder.iterdir(), *folder.glob("[0-9]_*/*")]
    return {str(path.relative_to(folder)): contents(path) for path in paths if path.is_file()}


def least(family, **changes):
    sizes = {"vocab_size": 8, "hidden_size": 32, "intermediate_size": 32}
    heads = {"num_attention_heads": 2} | ({} if family == "gpt_neox" else {"num_key_value_heads": 2})
    return family_configs.random_model(family, 0, **sizes | heads | changes).requires_grad_(False)


def safetensors():
    for name in make_tiny.families():
        small = {"d_model": 8} if name.startswith("whisper") else {}
        yield zipped(files_of(tiny(name, **small)[1]))
    for name in ("voxtral", "voxtral_realtime"):
        mistral_layout.convert(WORK / name, WORK / f"{name}-native")
        yield zipped(files_of(WORK / f"{name}-native"))
    files = files_of(WORK / "llama32")
    text = {k: v for k, v in files_of(make_scripted(WORK / "chat")).items() if k not in files}
    index = {"weight_map": {"model.norm.weight": "part.safetensors"}}
    files["part.safetensors"] = files.pop("model.safetensors")
    yield zipped(files | text | {"model.safetensors.index.json": as_json(index)})
    for family in family_configs.FAMILIES:
        family_configs.save_as_published(least(family), folder := WORK / f"published-{family}")
        yield zipped(files_of(folder))
    for index, more in enumerate([{"use_dora": True}, {"rank_pattern": {r"1\..*v_proj": 2}}]):
        family_configs.save_as_published(model := least("llama"), folder := WORK / f"adapted-{index}")
        config = peft.LoraConfig(r=1, target_modules=["v_proj", "embed_tokens"], **more)
        adapters.train(model, folder, config)
        yield zipped({name: file for name, file in files_of(folder).items() if name != "README.md"})


def quantized():
    groups = {"strategy": "group", "group_size": 32}
    writers = [
        (quantizers.write_gptq, {"group": 32}),
        (quantizers.write_gptq, {"bits": 3, "group": 32, "symmetric": False, "act_order": True}),
        (quantizers.write_awq, {"group": 32}),
        (quantizers.write_fp8, {}),
        (
            quantizers.write_compressed,
            {"layout": "pack-quantized", "num_bits": 4, "symmetric": False} | groups,
        ),
        (quantizers.write_compressed, {"layout": "int-quantized", "strategy": "channel"}),
        (quantizers.write_compressed, {"layout": "float-quantized", "type": "float", "strategy": "tensor"}),
        (quantizers.write_mlc, {"quantization": "q4f16_1"}),
        (quantizers.write_mlx, {"mode": "affine", "bits": 3, "group": 32}),
        (quantizers.write_mlx, {"mode": "mxfp4", "bits": 4, "group": 32}),
    ]
    untied = {"num_hidden_layers": 1, "hidden_size": 64, "head_dim": 16, "tie_word_embeddings": False}
    models = [least("llama", **untied) for _ in writers]
    experts = {"num_experts": 2, "num_experts_per_tok": 1, "moe_intermediate_size": 64, "head_dim": 16}
    models += [least("qwen3_moe", num_hidden_layers=1, **experts), least("gpt_oss", head_dim=16)]
    writers += [writers[1], (quantizers.write_mxfp4_experts, {})]
    for index, (model, (write, options)) in enumerate(zip(models, writers, strict=True)):
        write(model, folder := WORK / f"quantized-{index}", **options)
        yield zipped(files_of(folder, keeps_weights=True))


def encoder():
    for family in ("bert", "distilbert", "mpnet", "roberta", "xlm-roberta", "qwen3"):
        tiny_embedders.save_embedder(folder := WORK / family, family, after=[Dense(48, 8), Normalize()])
        yield zipped(files_of(folder))
    files = files_of(tiny_embedders.save_reranker(WORK / "reranker", "bert"))
    spellings = json.loads(files.pop("tokenizer.json"))["model"]["vocab"]
    yield zipped(files | {"vocab.txt": "\n".join(spellings).encode()})
    for family in tiny_vision.TOKENS:
        yield zipped(files_of(tiny_vision.Reference(family, WORK / f"vision-{family}").folder))


def pickle():
    model, folder = tiny("llama32", vocab_size=8, num_hidden_layers=1, intermediate_size=32)
    meta_layout.write(model, folder / "meta")
    storage = torch.ones(64 * 64, dtype=torch.half)

    def saved(tensors, wrap=lambda x: x, **options):
        views = {name: storage[: x.numel()].view(x.shape[::-1]).t() for name, x in tensors.items()}
        torch.save(wrap(views), data := io.BytesIO(), **options)
        return data.getvalue()

    state, config = model.state_dict(), (folder / "config.json").read_bytes()
    for weights in (
        saved(state),
        saved(state, _use_new_zipfile_serialization=False),
        saved(state, lambda x: {"model": x, "step": [1, 2.5, None, 1 << 40]}, pickle_protocol=4),
        saved(state, lambda x: {name: torch.nn.Parameter(value) for name, value in x.items()}),
    ):
        yield zipped({"config.json": config, "pytorch_model.bin": weights})
    params = {"params.json": (folder / "meta" / "params.json").read_bytes()}
    native = saved(torch.load(folder / "meta" / "consolidated.00.pth"))
    yield zipped(params | {"consolidated.00.pth": native})
    yield zipped(params | {"consolidated.00.pth": native, "consolidated.01.pth": native})


def gguf():
    spellings = ["<unk>", "<s>", "</s>", "<0x41>", "a", "b", "ab", "▁"]
    text = {"tokens": spellings, "token_type": [2, 3, 3, 6, 1, 1, 1, 1], "bos_token_id": 1, "eos_token_id": 2}
    kinds = [
        {"model": "llama", "scores": [0.0] * 8, "add_space_prefix": True},
        {"model": "gpt2", "pre": "llama-bpe", "merges": ["a b"], "add_bos_token": True},
    ]
    types = [
        "F16",
        "Q4_0",
        "Q8_0",
        "Q4_1",
        "Q5_1",
        "IQ4_NL",
        "MXFP4",
        "Q2_K",
        "Q3_K",
        "Q4_K",
        "Q5_K",
        "Q6_K",
        "IQ4_XS",
    ]
    for index, kind in enumerate(types):
        width = 256 if "K" in kind or "XS" in kind else 32
        sizes = {"hidden_size": width, "intermediate_size": 32, "vocab_size": 8, "head_dim": 8}
        model, _ = tiny(["llama31", "qwen2", "qwen3"][index % 3], num_hidden_layers=1, **sizes)
        metadata = {f"tokenizer.ggml.{key}": value for key, value in (text | kinds[index % 2]).items()}
        metadata["tokenizer.chat_template"] = "{{ messages }}"

        def kind_of(name, kind=kind):
            return "Q4_0" if "down" in name or "attn_output" in name else kind

        gguf_writer.write_model(WORK / "model.gguf", model, kind_of, **metadata)
        yield (WORK / "model.gguf").read_bytes()
    for family, (architecture, settings) in gguf_families.FAMILIES.items():
        model = least(family, **settings)
        yield gguf_families.write(model, architecture, WORK / f"gguf-{family}")[0].read_bytes()


def nemo():
    encoder = make_tiny.families()["parakeet_tdt"][1].encoder_config
    sizes = {
        "hidden_size": 8,
        "intermediate_size": 32,
        "num_hidden_layers": 1,
        "subsampling_conv_channels": 2,
    }
    encoder.update(sizes)
    _, folder = tiny("parakeet_tdt", encoder_config=encoder, decoder_hidden_size=8)
    extra = {"preprocessor.featurizer.fb": torch.ones(2)}
    model = pieces.train(normalization_rule_name="identity")
    yield nemo_layout.convert(folder, WORK / "model.nemo", model, extra).read_bytes()


def names_in(value):
    """Of the tensors and sizes that part of a graph mentions."""
    if isinstance(value, list):
        return {name for item in value for name in names_in(item)}
    if not isinstance(value, dict):
        return set()
    own = {value[key] for key in ("name", "as_name") if isinstance(value.get(key), str) and len(value) == 1}
    return own | names_in(list(value.values()))


def with_one_output(program, index):
    graph, signature = (program["graph_module"][key] for key in ("graph", "signature"))
    needed, nodes = names_in(graph["outputs"][index]), []
    for node in reversed(graph["nodes"]):
        if names_in(node["outputs"]) & needed or "_." in node["target"]:
            nodes.insert(0, node | {"metadata": {}})
            needed |= names_in(node["inputs"]) | names_in(node["outputs"])
    needed |= names_in(graph["inputs"])
    tables = {
        key: {name: value for name, value in table.items() if name in needed}
        for key, table in graph.items()
        if key.endswith("_values")
    }
    graph = graph | tables | {"nodes": nodes, "outputs": [graph["outputs"][index]]}
    signature = signature | {"output_specs": [signature["output_specs"][index]]}
    return program | {"graph_module": {"graph": graph, "signature": signature}}


def members_of(case):
    with zipfile.ZipFile(case.save(WORK / "model.pt2")) as archive:
        return {name: archive.read(name) for name in archive.namelist() if "sample_inputs" not in name}


def pt2():
    for case in torch_cases.CASES.values():
        files = members_of(case)
        program = json.loads(files["model/models/model.json"])
        for index in range(len(program["graph_module"]["graph"]["outputs"])):
            yield zipped(files | {"model/models/model.json": as_json(with_one_output(program, index))})
    for case in control_flow_cases.CASES.values():
        yield zipped(members_of(case))


def few_tokens(description):
    model = description["model"]
    model["vocab"] = dict(list(model["vocab"].items())[:120])
    model["merges"] = [pair for pair in model["merges"] if {*pair, "".join(pair)} <= model["vocab"].keys()]
    return description


def tokenizer():
    for name in ("llama3", "qwen2", "mistral", "mistral-legacy", "bytes"):
        yield as_json(few_tokens(json.loads(tokenizers.FAMILIES[name]())))
    for family in ("bert", "mpnet"):
        yield tiny_embedders.tokenizer_for(family).backend_tokenizer.to_str().encode()
    for steps in tokenizers.STEPS:
        yield as_json(few_tokens(json.loads(tokenizers.train(**steps, size=100).to_str())))
    unigram = {"type": "Unigram", "unk_id": 0, "vocab": [["<unk>", 0], ["a", -1], ["▁the", -2.5]]}
    yield as_json(json.loads(tokenizers.FAMILIES["mistral"]()) | {"model": unigram})
    for kind in ("bpe", "unigram"):
        yield pieces.train(model_type=kind, user_defined_symbols=pieces.SYMBOLS, **pieces.AS_LLAMA2)
    (WORK / "rules.tsv").write_text("FB01\t66 69\n65 301\tE9\n")
    yield pieces.train(normalization_rule_tsv=str(WORK / "rules.tsv"))
    pieces.write_tiktoken(WORK / "ranks", dict(list(pieces.ranks().items())[:300]))
    yield (WORK / "ranks").read_bytes()
    tekken = json.loads((pieces.MISTRAL / "tekken_240718.json").read_text())
    tekken["config"] |= {"default_vocab_size": 300, "default_num_special_tokens": 30}
    yield as_json(tekken | {"vocab": tekken["vocab"][:270]})


def jinja():
    yield from (path.read_bytes() for path in chats.template_files())
    for line in chats.EXPRESSIONS:
        yield f"{{{{ {line} }}}}".encode()
        for number in ("most", "least"):
            yield f"{{{{ {line.replace('1', number).replace('2', '-1')} }}}}".encode()
    yield from (line.encode() for line in chats.STATEMENTS + chats.MISTAKES)


def schema():
    yield from (as_json(schema) for schema, _ in schemas.CASES.values())
    yield as_json({"type": "number", "minimum": -0.5, "exclusiveMaximum": 1e3})
    yield as_json({"anyOf": [{"format": name} for name in ("date-time", "uuid", "email")]})


def request():
    settings = {
        "max_tokens": 3,
        "temperature": 0.7,
        "top_p": 0.9,
        "top_k": 5,
        "min_p": 0.1,
        "seed": 1,
        "n": 2,
    }
    settings |= {"stop": ["a"], "logit_bias": {"3": 2}, "presence_penalty": 1, "repetition_penalty": 1.1}
    streamed = {"stream": True, "stream_options": {"include_usage": True}, "max_tokens": 2}
    named = {"type": "function", "function": {"name": "weather"}}
    sound = {"type": "input_audio", "input_audio": {"data": "UklGRg==", "format": "wav"}}
    more = [
        settings | {"logprobs": True, "top_logprobs": 2},
        streamed | {"tools": [chats.TOOL], "tool_choice": "required", "parallel_tool_calls": False},
        {"tools": [chats.TOOL], "tool_choice": named, "chat_template_kwargs": {"enable_thinking": False}},
        {"response_format": schemas.as_format(schemas.record(a=schemas.STRING))},
        {"response_format": {"type": "json_object"}, "messages": [chats.say("user", [sound])]},
    ]
    for index, messages in enumerate(chats.CONVERSATIONS * 2):
        body = {"model": "chat", "messages": messages, "max_completion_tokens": 3} | more[index % len(more)]
        yield as_json({"path": "/v1/chat/completions", "body": body})
    for prompt in ("a b", [1, 2], [[1], [2, 3]], ["a", "é"]):
        for body in (settings | {"logprobs": 2}, streamed | {"echo": True, "return_token_ids": True}):
            yield as_json({"path": "/v1/completions", "body": body | {"model": "chat", "prompt": prompt}})
    function = chats.TOOL["function"]
    items = [
        {"role": "user", "content": [{"type": "input_text", "text": "a"}]},
        {"type": "reasoning", "summary": [{"text": "b"}]},
        {"type": "function_call", "call_id": "1", "name": "weather", "arguments": "{"},
        {"type": "function_call_output", "call_id": "1", "output": "c"},
    ]
    turns = [
        chats.say("assistant", [{"type": "tool_use", "id": "1", "name": "weather", "input": {}}]),
        chats.say("user", [{"type": "tool_result", "tool_use_id": "1", "content": "c"}]),
    ]
    dialects = {
        "/v1/responses": {
            "input": items,
            "tools": [{"type": "function", **function}],
            "max_output_tokens": 3,
        },
        "/v1/messages": {"messages": turns, "system": "a", "thinking": {"type": "adaptive"}, "max_tokens": 3},
        "/tokenize": {"prompt": "a"},
        "/detokenize": {"tokens": [1, 2]},
    }
    for path, body in dialects.items():
        for stream in (False, True):
            yield as_json({"path": path, "body": body | {"model": "chat", "stream": stream}})
    picture = pictures.saved(pictures.noise(3, 2))
    source = {"type": "base64", "media_type": "image/png", "data": base64.b64encode(picture).decode()}
    seen = {"model": "tiles", "max_tokens": 2}
    ranked = {"model": "rerank", "query": "a", "documents": ["b", {"text": "c"}], "top_n": 1}
    for path, body in (
        ("/v1/chat/completions", seen | {"messages": [chats.say("user", [pictures.url_part(picture)])]}),
        ("/v1/messages", seen | {"messages": [chats.say("user", [{"type": "image", "source": source}])]}),
        ("/v1/embeddings", {"model": "embed", "input": ["a b", "é"], "dimensions": 8}),
        ("/v1/embeddings", {"model": "embed", "input": [[1, 2], [3]], "encoding_format": "base64"}),
        ("/v1/rerank", ranked | {"return_documents": True}),
    ):
        yield as_json({"path": path, "body": body})
    form = {"response_format": "verbose_json", "timestamp_granularities[]": "word", "temperature": "0"}
    for fields in (form, {"stream": "true", "language": "en", "prompt": "a"}, {"response_format": "srt"}):
        yield as_json({"path": "/v1/audio/transcriptions", "form": fields})
    headers = {"host": "[::1]:80", "origin": "http://[::1]:80", "authorization": "Bearer a"}
    for path in ("/", "/metrics", "/v1/models/chat"):
        yield as_json({"path": path, "headers": headers})


def realtime():
    def sound(seconds, rate):
        samples = (torch.as_tensor(clips.speechlike(seconds)) * 32767).short()[:: 16000 // rate]
        audio = base64.b64encode(samples.numpy().tobytes()).decode()
        return {"type": "input_audio_buffer.append", "audio": audio}

    commit, clear = ({"type": f"input_audio_buffer.{name}", "event_id": "a"} for name in ("commit", "clear"))
    words = {"model": "windowed", "language": "en", "prompt": "a", "keywords": ["b"], "languages": ["de"]}
    pauses = {"type": "server_vad", "threshold": 0.0, "prefix_padding_ms": 10, "silence_duration_ms": 20}
    for turns in (None, pauses):
        heard = {
            "format": {"type": "audio/pcm", "rate": 8000},
            "transcription": words,
            "turn_detection": turns,
        }
        beta = {
            "input_audio_format": "g711_ulaw",
            "input_audio_transcription": words,
            "turn_detection": turns,
        }
        for update in (
            {"type": "session.update", "session": {"type": "transcription", "audio": {"input": heard}}},
            {"type": "transcription_session.update", "session": beta},
        ):
            messages = [update, sound(0.2, 8000), commit, sound(0.01, 8000), update, clear, "{", commit]
            yield as_json({"path": "/v1/realtime", "headers": {"upgrade": "websocket"}, "messages": messages})


def wav():
    for subtype, rate in (("PCM_U8", 8000), ("PCM_16", 16000), ("PCM_24", 44100), ("FLOAT", 22050)):
        for kind in ("WAV", "WAVEX"):
            soundfile.write(data := io.BytesIO(), torch.rand(20, 2).numpy(), rate, subtype, format=kind)
            yield data.getvalue()


def image():
    (turned := Image.Exif())[0x0112] = 6
    for kind, mode in (("JPEG", "RGB"), ("JPEG", "CMYK"), ("PNG", "RGBA"), ("PNG", "P"), ("WEBP", "RGBA")):
        yield pictures.saved(pictures.noise(9, 5, channels=4).convert(mode), kind, exif=turned)


def ingot():
    yield from (path.read_bytes() for path in TESTS.glob("formats/*/*.ingot"))


FILES = (ingot, safetensors, quantized, encoder, gguf, pickle, nemo, pt2, tokenizer, jinja, wav, image)
MAKERS = {make.__name__: make for make in (*FILES, schema, request, realtime)}
