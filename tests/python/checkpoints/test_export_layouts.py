"""One model in the layouts of Meta, Mistral, ExecuTorch and pickled transformers gives the same logits."""

import json
import os
import shutil

import pytest
import sentencepiece
import torch
import transformers
from mistral_common.protocol.instruct.request import ChatCompletionRequest
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer
from safetensors.torch import load_file

import tiny_configs
from program import edit_json
from test_export import LFS_POINTER, matrix_formats, refused_export
from test_tokenizer_models import MISTRAL, ranks, write_tiktoken
from writers import gguf_writer, meta_layout, mistral_layout


@pytest.fixture
def matches(ingot, tiny):
    """Checks a source against the logits that transformers gave for a tiny checkpoint."""

    def check(family, source, *flags):
        golden = load_file(tiny(family) / "golden.safetensors")
        found = ingot.logits(ingot.export(source, *flags), golden["input_ids"][0])
        torch.testing.assert_close(found, golden["logits"][0], atol=1e-4, rtol=0)

    return check


@pytest.fixture
def meta(tiny, tmp_path):
    """Gives a folder with a tiny Llama as Meta publishes it."""

    def write(family="llama31", shards=1, embedding_axis=0):
        folder = tmp_path / "meta"
        meta_layout.write(transformers.AutoModelForCausalLM.from_pretrained(tiny(family)), folder)
        whole = torch.load(folder / "consolidated.00.pth")
        axes = {"wo": 1, "w2": 1, "tok_embeddings": embedding_axis}
        for index in range(shards):
            part = {
                name: w if w.ndim == 1 else w.chunk(shards, axes.get(name.split(".")[-2], 0))[index].clone()
                for name, w in whole.items()
            }
            torch.save(part, folder / f"consolidated.{index:02}.pth")
        return folder

    return write


@pytest.mark.parametrize(
    ("family", "shards", "embedding_axis"),
    [("llama31", 1, 0), ("llama31", 2, 0), ("llama31", 2, 1), ("llama32", 2, 0)],
)
def test_metas_layout(matches, meta, family, shards, embedding_axis):
    folder = meta(family, shards, embedding_axis)
    matches(family, folder)
    matches(family, folder / f"consolidated.{shards - 1:02}.pth")


def test_a_head_equal_to_the_embedding_is_stored_once(ingot, meta):
    assert "lm_head.weight" not in matrix_formats(ingot, ingot.export(meta("llama32")))


def test_the_rope_factor_is_announced_and_can_be_set(ingot, meta, copy_of):
    folder = meta()
    assert "RoPE by 8" in ingot.call("export", folder, "-o", ingot.folder / "a.ingot").stderr
    edit_json(folder / "params.json", rope_scale_factor=2)
    edit_json(copy_of("llama31") / "config.json", **tiny_configs.llama3_rope(2))
    ids = range(3, 83)
    assert torch.equal(ingot.logits(folder, ids), ingot.logits(ingot.folder / "llama31", ids))
    assert not torch.equal(ingot.logits(folder, ids), ingot.logits(ingot.folder / "a.ingot", ids))


def test_a_training_checkpoint_with_its_params_elsewhere(ingot, matches, meta, tmp_path):
    folder = meta()
    weights = {f"_orig_mod.{name}": w for name, w in torch.load(folder / "consolidated.00.pth").items()}
    path = tmp_path / "stories.pt"
    torch.save(
        {"model": weights, "iter_num": 2**40, "best_val_loss": torch.tensor(0.7), "betas": [0.9]}, path
    )
    assert "--params" in refused_export(ingot, path)
    edit_json(folder / "params.json", vocab_size=-1)
    matches("llama31", path, "--params", folder / "params.json")


@pytest.mark.parametrize(
    ("family", "more"),
    [("qwen2", {"attention_qkv_bias": True}), ("qwen3", {"use_qk_norm": True, "qk_norm_before_rope": True})],
)
def test_executorchs_conversion_of_qwen(matches, tiny, tmp_path, family, more):
    config = json.loads((tiny(family) / "config.json").read_text())
    tensors = {
        mistral_layout.native_name(name)
        .replace("self_attn.", "attention.")
        .replace("q_norm", "q_norm_fn")
        .replace("k_norm", "k_norm_fn"): w
        for name, w in load_file(tiny(family) / "model.safetensors").items()
    }
    tensors.setdefault("output.weight", tensors["tok_embeddings.weight"])
    torch.save(tensors, tmp_path / "qwen.pth")
    params = mistral_layout.stack_params(config) | more
    edit_json(tmp_path / "params.json", **params, n_kv_heads=config["num_key_value_heads"], use_hf_rope=True)
    matches(family, tmp_path / "qwen.pth")


def test_mistrals_layout(matches, tiny, tmp_path):
    matches("mistral", mistral_layout.convert(tiny("mistral"), tmp_path / "native"))


def test_every_layout_of_one_model(matches, tiny, tmp_path):
    folder = mistral_layout.convert(tiny("llama31"), tmp_path / "native")
    edit_json(folder / "params.json", use_scaled_rope=True)
    matches("llama31", folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny("llama31"))
    for parameter in model.parameters():
        parameter.data = parameter.data.clone()
    gguf_writer.write_model(tmp_path / "model.gguf", model, lambda name: "F32")
    matches("llama31", tmp_path / "model.gguf")


def test_one_of_two_sets_of_weights_is_read_and_named(ingot, matches, copy_of, tmp_path):
    folder = copy_of("mistral")
    shutil.copytree(mistral_layout.convert(folder, tmp_path / "native"), folder, dirs_exist_ok=True)
    told = ingot.call("export", folder, "-o", tmp_path / "a.ingot").stderr
    assert "Reading model.safetensors, not consolidated.safetensors" in told
    (folder / "model.safetensors").unlink()
    matches("mistral", folder)


def pickled(folder, shards=1, change=lambda w: w, **options):
    tensors = {name: change(w.clone()) for name, w in load_file(folder / "model.safetensors").items()}
    (folder / "model.safetensors").unlink()
    files = {name: f"pytorch_model{f'-{i % shards}' * (shards > 1)}.bin" for i, name in enumerate(tensors)}
    for file in set(files.values()):
        torch.save({name: w for name, w in tensors.items() if files[name] == file}, folder / file, **options)
    if shards > 1:
        edit_json(folder / "pytorch_model.bin.index.json", weight_map=files)
    return folder


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"shards": 3},
        {"pickle_protocol": 4},
        {"_use_new_zipfile_serialization": False},
        {"change": torch.nn.Parameter},
        {"change": lambda w: w.t().contiguous().t()},
        {"change": lambda w: torch.stack([-w, w], -1)[..., 1]},
    ],
    ids=["plain", "shards", "protocol 4", "before 1.6", "parameters", "transposed", "views"],
)
def test_pytorch_model_bin(matches, copy_of, options):
    matches("llama31", pickled(copy_of("llama31"), **options))


def test_a_tied_model_with_and_without_its_head(ingot, matches, copy_of):
    folder = pickled(copy_of("llama32"))
    matches("llama32", folder)
    tensors = torch.load(folder / "pytorch_model.bin")
    torch.save(
        tensors | {"lm_head.weight": tensors["model.embed_tokens.weight"]}, folder / "pytorch_model.bin"
    )
    matches("llama32", folder)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_truncated_pickle_is_refused(ingot, copy_of, zipped):
    path = pickled(copy_of("llama31"), _use_new_zipfile_serialization=zipped) / "pytorch_model.bin"
    os.truncate(path, path.stat().st_size // 2)
    assert "pytorch_model.bin: is cut short" in refused_export(ingot, path.parent)


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (lambda folder: (folder / "consolidated.01.pth").unlink(), "one of 2 shards, and the folder has 1"),
        (lambda folder: (folder / "consolidated.01.pth").write_text(LFS_POINTER), "git lfs pull"),
        (lambda folder: (folder / "consolidated.01.pth").write_text("<html>"), "01.pth: holds no weights"),
        (lambda folder: torch.save({"x": torch.ones(1)}, folder / "consolidated.01.pth"), "0 and 1 disagree"),
        (lambda folder: edit_json(folder / "params.json", moe={"num_experts": 8}), "params.json: moe"),
        (lambda folder: edit_json(folder / "params.json", lora_args={"rank": 16}), "params.json: lora_args"),
        (lambda folder: edit_json(folder / "params.json", dim=128), "params.json"),
    ],
)
def test_an_unsound_meta_checkpoint_is_refused(ingot, meta, damage, named):
    folder = meta(shards=2)
    edit_json(folder / "params.json", use_scaled_rope=False)
    damage(folder)
    assert named in refused_export(ingot, folder)


def with_vocabulary(size, folder):
    config = transformers.LlamaConfig(**tiny_configs.TEXT | {"vocab_size": size, "hidden_size": 32})
    model = transformers.LlamaForCausalLM(config)
    model.save_pretrained(folder)
    return model


def prompt_of(ingot, source, *flags):
    return ingot.json("run", source, *flags, "-n", 1, "--device", "cpu")["prompt_tokens"]


def test_llama3s_chat_format(ingot, tmp_path):
    folder = tmp_path / "meta"
    meta_layout.write(with_vocabulary(1256, tmp_path / "hf"), folder)
    reference = write_tiktoken(folder / "tokenizer.model", dict(list(ranks().items())[:1000]))
    header = "<|start_header_id|>{}<|end_header_id|>\n\n".format
    turns = f"{header('system')}Be brief.<|eot_id|>{header('user')}Why?<|eot_id|>"
    chat = "<|begin_of_text|>" + turns + header("assistant")
    expected = reference.encode(chat, allowed_special="all")
    assert prompt_of(ingot, folder, "--system", "Be brief.", "--prompt", "Why?\n") == expected
    assert prompt_of(ingot, folder, "--raw", "--prompt", "Why?") == [1000, *reference.encode("Why?")]
    assert ingot.json("inspect", ingot.export(folder))["task"]["stop_tokens"] == [1001, 1008, 1009]


def test_a_tiktoken_file_that_lost_its_last_lines_is_refused(ingot, tmp_path):
    with_vocabulary(128256, tmp_path / "hf")
    write_tiktoken(tmp_path / "hf/tokenizer.model", ranks())
    told = ingot.call("export", tmp_path / "hf", "-o", tmp_path / "a.ingot", status=2).stderr
    assert f"expected the 128000 ordinary tokens of Llama 3, found {len(ranks())}" in told


@pytest.mark.parametrize(
    ("published", "name"),
    [
        ("tokenizer.model.v1", "tokenizer.model"),
        ("mistral_instruct_tokenizer_240323.model.v3", "tokenizer.model.v3"),
        ("mistral_instruct_tokenizer_241114.model.v7", "tokenizer.model.v7"),
        ("tekken_240718.json", "tekken.json"),
    ],
)
def test_mistrals_chat_formats(ingot, tmp_path, published, name):
    reference = MistralTokenizer.from_file(MISTRAL / published)
    with_vocabulary(reference.instruct_tokenizer.tokenizer.n_words, tmp_path / "hf")
    folder = mistral_layout.convert(tmp_path / "hf", tmp_path / "native")
    shutil.copy(MISTRAL / published, folder / name)
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Why 😀?"}]
    expected = reference.encode_chat_completion(ChatCompletionRequest(messages=messages)).tokens
    assert prompt_of(ingot, folder, "--system", "Be brief.", "--prompt", "Why 😀?") == expected


def test_a_checkpoint_whose_tokenizer_is_sentencepiece(ingot, tmp_path):
    with_vocabulary(32000, tmp_path / "hf")
    path = shutil.copy(MISTRAL / "tokenizer.model.v1", tmp_path / "hf/tokenizer.model")
    expected = sentencepiece.SentencePieceProcessor(str(path)).encode(" Once  upon", add_bos=True)
    assert prompt_of(ingot, tmp_path / "hf", "--raw", "--prompt", " Once  upon") == expected
