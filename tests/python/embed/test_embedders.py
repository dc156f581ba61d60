"""Seeded embedders and rerankers of every family, against sentence-transformers."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers as tf
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer import modules

from program import edit_json, tolerance
from tiny_embedders import LONGEST, save_body, save_embedder, save_reranker, sentences

ENCODERS = ["bert", "distilbert", "roberta", "xlm-roberta", "mpnet"]
# The long one passes MPNet's furthest bucket, and spans pages.
TEXTS = [*sentences(12), "the dog " * 80, "", "  a  <pad> [SEP] fox ", "ÀB\u00adc\tX"]


def prompts(texts):
    return [word for text in texts for word in ("--prompt", text)]


def embed(ingot, folder, texts, *flags, device="cpu"):
    return np.array(ingot.json("embed", folder, *prompts(texts), "--device", device, *flags)["embeddings"])


def rerank(ingot, folder, query, texts, *flags, device="cpu"):
    return np.array(
        ingot.json("rerank", folder, "--query", query, *prompts(texts), "--device", device, *flags)["scores"]
    )


def assert_close(found, expected, device="cpu"):
    np.testing.assert_allclose(found, expected, atol=tolerance(device), rtol=0)


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    named = {"query": "query: the ", "document": "passage: "}
    return folder, save_embedder(folder, "bert", after=[modules.Normalize()], prompts=named)


@pytest.mark.parametrize("family", [*ENCODERS, "qwen3"])
def test_each_family_gives_the_references_vectors(ingot, family, device):
    reference = save_embedder(ingot.folder / "model", family, "lasttoken" if family == "qwen3" else "mean")
    assert_close(embed(ingot, ingot.folder / "model", TEXTS, device=device), reference.encode(TEXTS), device)


@pytest.mark.parametrize("family", ENCODERS)
def test_each_family_gives_the_references_scores(ingot, family):
    folder = save_reranker(ingot.folder / "model", family)
    reference = CrossEncoder(str(folder), device="cpu")
    documents = [*TEXTS, "fox " * 120, "dog " * 400]
    for query in ["why is the sky blue", "the air " * 61]:
        expected = reference.predict([(query, document) for document in documents])
        assert_close(rerank(ingot, folder, query, documents, "--truncate"), expected)
    assert (
        "with the query" in ingot.call("rerank", folder, "--query", "a", "-p", documents[-1], status=2).stderr
    )


@pytest.mark.parametrize(
    ("family", "pooling"),
    [
        ("bert", "cls"),
        ("qwen3", "weightedmean"),
        ("bert", ("cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken")),
    ],
)
def test_pooling_can_leave_the_prompt_out(ingot, family, pooling):
    folder, settings = ingot.folder / "model", {"prompts": {"q": "the query:"}, "default_prompt_name": "q"}
    reference = save_embedder(folder, family, pooling, include_prompt=False, **settings)
    assert_close(embed(ingot, folder, TEXTS), reference.encode(TEXTS))


def test_dense_layers_follow_the_pooling(ingot):
    torch.manual_seed(0)
    after = [
        modules.Dense(48, 40),
        modules.Dense(40, 40, bias=False, activation_function=torch.nn.Identity(), use_residual=True),
        modules.Dense(40, 24, activation_function=torch.nn.GELU(), use_residual=True),
        modules.Normalize(),
    ]
    reference = save_embedder(ingot.folder / "model", "distilbert", after=after)
    assert_close(embed(ingot, ingot.folder / "model", TEXTS), reference.encode(TEXTS))


def test_prompts_and_dimensions(ingot, bert):
    folder, reference = bert
    assert_close(embed(ingot, folder, TEXTS, "--prompt-name", "query"), reference.encode_query(TEXTS))
    assert_close(embed(ingot, folder, TEXTS, "--prefix", "a dog "), reference.encode(TEXTS, prompt="a dog "))
    narrow = reference.encode(TEXTS, truncate_dim=7, normalize_embeddings=True)
    assert_close(embed(ingot, folder, TEXTS, "--dimensions", 7), narrow)
    for flags, words in [(["--dimensions", 49], "from 1 to 48"), (["--prompt-name", "x"], "document, query")]:
        assert words in ingot.call("embed", folder, "-p", "a", *flags, status=2).stderr


def test_a_long_text_is_refused_unless_it_may_be_cut(ingot, bert):
    folder, reference = bert
    fitting, long, book = ("dog " * count for count in (LONGEST - 2, LONGEST - 1, 20_000))
    message = ingot.call("embed", folder, *prompts([fitting, long]), status=2).stderr
    assert f"text 2 of 2 has {LONGEST + 1} tokens" in message and "--truncate" in message
    assert f"over {LONGEST} tokens" in ingot.call("embed", folder, "-p", book, status=2).stderr
    texts = [fitting, long, "fox " + book]
    assert_close(embed(ingot, folder, texts, "--truncate"), reference.encode(texts))


def test_lowering_spares_special_tokens(ingot, bert):
    folder = shutil.copytree(bert[0], ingot.folder / "lowering")
    edit_json(folder / "tokenizer_config.json", do_lower_case=False)
    edit_json(folder / "sentence_bert_config.json", do_lower_case=True)
    texts = ["A FOX [SEP] The Dog", "a fox [sep] the dog"]
    expected = SentenceTransformer(str(folder), device="cpu").encode(texts)
    assert abs(expected[0] - expected[1]).max() > 1e-3
    assert_close(embed(ingot, folder, texts), expected)


def test_older_files_and_their_settings(ingot, bert):
    """With vocab.txt alone, the older keys of the pooling, a shorter limit, and cutting from the left."""
    folder = shutil.copytree(bert[0], ingot.folder / "model")
    vocabulary = json.loads((folder / "tokenizer.json").read_text())["model"]["vocab"]
    (folder / "tokenizer.json").unlink()
    (folder / "vocab.txt").write_text("".join(f"{spelling}\r\n" for spelling in vocabulary))
    edit_json(folder / "tokenizer_config.json", truncation_side="left", do_lower_case=False)
    edit_json(folder / "sentence_bert_config.json", max_seq_length=20)
    keys = {"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": True, "word_embedding_dimension": 48}
    (folder / "1_Pooling/config.json").write_text(json.dumps(keys))
    texts = [*TEXTS, "dog " * 5000 + "a fox"]
    assert_close(
        embed(ingot, folder, texts, "--truncate"),
        SentenceTransformer(str(folder), device="cpu").encode(texts),
    )


@pytest.mark.parametrize(
    ("file", "settings"),
    [
        ("config_sentence_transformers.json", {"truncate_dim": 7}),
        ("sentence_bert_config.json", {"tokenizer_args": {"model_max_length": 8}}),
    ],
)
def test_a_setting_is_followed(ingot, bert, file, settings):
    folder = shutil.copytree(bert[0], ingot.folder / "model")
    edit_json(folder / file, **settings)
    expected = SentenceTransformer(str(folder), device="cpu").encode(TEXTS)
    assert_close(embed(ingot, folder, TEXTS, "--truncate"), expected)


def test_a_changed_pooling_is_exported_again(ingot, bert):
    folder = shutil.copytree(bert[0], ingot.folder / "model")
    embed(ingot, folder, ["a"])
    edit_json(folder / "1_Pooling/config.json", pooling_mode="max")
    assert_close(embed(ingot, folder, TEXTS), SentenceTransformer(str(folder), device="cpu").encode(TEXTS))


@pytest.mark.parametrize("family", ["distilbert", "roberta"])
def test_a_masked_language_model_gives_the_mean(ingot, family):
    folder = save_body(ingot.folder / "model", family, tf.AutoModelForMaskedLM)
    assert_close(embed(ingot, folder, TEXTS), SentenceTransformer(str(folder), device="cpu").encode(TEXTS))


@pytest.mark.parametrize(("newline", "end"), [("\r\n", "\r\n"), ("\r", ""), ("\n", "\n\n \n")])
def test_a_file_has_a_text_on_each_line(ingot, bert, newline, end):
    folder, reference = bert
    texts = [*sentences(300, seed=1), "", "last"]  # several steps
    path = ingot.folder / "lines.txt"
    path.write_bytes(f"\ufeff{newline.join(texts)}{end}".encode())
    printed = ingot.call("embed", folder, "--prompt-file", path, "--device", "cpu").stdout
    assert_close(np.loadtxt(printed.splitlines()), reference.encode(texts))


def test_what_cannot_be_followed_is_refused(ingot, bert, tiny):
    folder = shutil.copytree(bert[0], ingot.folder / "model")
    assert "ingot embed" in ingot.refusal("run", folder, "-p", "a")
    assert "does not rerank" in ingot.refusal("rerank", folder, "--query", "a", "-p", "a")
    assert "ingot run" in ingot.call("embed", tiny("qwen2"), "-p", "a", status=2).stderr
    edit_json(folder / "sentence_bert_config.json", processing_kwargs={"text": {"max_length": 8}})
    assert "processing_kwargs" in ingot.refusal("embed", folder, "-p", "a")
    edit_json(folder / "sentence_bert_config.json", processing_kwargs={})
    listed = json.loads((folder / "modules.json").read_text())
    (folder / "modules.json").write_text(json.dumps([*listed, {"path": "", "type": "custom.Normalize"}]))
    assert "custom.Normalize" in ingot.refusal("embed", folder, "-p", "a")
    shutil.rmtree(folder / "1_Pooling")
    assert "1_Pooling/config.json" in ingot.refusal("embed", folder, "-p", "a")
    classifier = save_body(
        ingot.folder / "labels", "bert", tf.AutoModelForSequenceClassification, num_labels=3
    )
    assert "3 labels" in ingot.refusal("embed", classifier, "-p", "a")
