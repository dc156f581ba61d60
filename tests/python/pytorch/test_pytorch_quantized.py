"""Archives from PT2E and torchao keep their codes, and exported language models generate text."""

import pytest
import torch
import transformers
from torch import nn

from exported import call, saved
from program import DEVICES
from writers.quantized_archives import CONFIGS, error_of, with_pt2e, with_static_cache, with_torchao

# Integer kernels round their inputs to 8 bits, which also tips some of the model's own roundings.
ON_INTEGER_KERNELS = 2e-2
IDS = [5, 17, 3, 44, 9, 21, 8, 30, 2, 11]


def formats_of(ingot, model):
    return {each["format"] for each in ingot.json("inspect", model)["weights"] if each["layout"] != "dense"}


def check_quantized(ingot, archive, x, wanted, formats):
    model = ingot.export(archive)
    assert formats_of(ingot, model) == formats
    for device in DEVICES:
        assert error_of(call(ingot, model, [(x,)], device)[0]["output_0"], wanted) < ON_INTEGER_KERNELS
    exact = call(ingot, ingot.export(archive, "--quant", "f32"), [(x,)])[0]["output_0"]
    assert error_of(exact, wanted) < 1e-5


@pytest.mark.parametrize("decomposed", [False, True])
@pytest.mark.parametrize("name", CONFIGS)
def test_torchao(ingot, name, decomposed):
    torch.manual_seed(0)
    module = with_torchao(nn.Sequential(nn.Linear(64, 192), nn.GELU(), nn.Linear(192, 24)).eval(), name)
    x = torch.randn(2, 9, 64)
    wanted, program = module(x).detach(), torch.export.export(module, (x,))
    torch.export.save(program.run_decompositions() if decomposed else program, ingot.folder / "model.pt2")
    check_quantized(ingot, ingot.folder / "model.pt2", x, wanted, {CONFIGS[name][1]})


@pytest.mark.parametrize("per_channel", [False, True])
def test_pt2e(ingot, per_channel):
    torch.manual_seed(0)
    layers = [nn.Conv2d(3, 32, 3), nn.BatchNorm2d(32), nn.ReLU(), nn.Conv2d(32, 8, 3, 2), nn.Flatten()]
    x = torch.randn(2, 3, 8, 8)
    module = with_pt2e(nn.Sequential(*layers, nn.Linear(32, 40)).eval(), x, is_per_channel=per_channel)
    check_quantized(ingot, saved(ingot, module, x), x, module(x), {"int8/32+f32"})


def language_model(kind):
    torch.manual_seed(0)
    sizes = {"vocab_size": 128, "hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 16, "initializer_range": 0.1}
    config = transformers.AutoConfig.for_model(kind, **sizes, **heads)
    return transformers.AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)


@pytest.mark.parametrize(
    ("kind", "form"), [("llama", "static"), ("qwen3", "dynamic"), ("llama", "decomposed")]
)
def test_a_static_cache_generates(ingot, chat_model, kind, form):
    model = language_model(kind)
    wanted = model.generate(torch.tensor([IDS]), max_new_tokens=6, min_new_tokens=6, do_sample=False)
    logits = model(torch.tensor([IDS])).logits[0]
    program = with_static_cache(model, 80, dynamic=form == "dynamic")
    torch.export.save(
        program.run_decompositions() if form == "decomposed" else program, ingot.folder / "lm.pt2"
    )
    file = ingot.export(ingot.folder / "lm.pt2", "--tokenizer", chat_model)
    assert ingot.json("inspect", file)["task"]["context_limit"] == 80
    for device in DEVICES:
        found, _ = ingot.run(file, IDS, device)
        torch.testing.assert_close(found, logits, atol=1e-4, rtol=0)
    drawable = len(transformers.AutoTokenizer.from_pretrained(chat_model))
    assert drawable <= wanted.max() or ingot.run(file, IDS, "cpu", 6)[1] == wanted[0, len(IDS) :].tolist()


def test_an_8da4w_llama_runs_from_its_archive_or_its_file(ingot, chat_model):
    model = with_torchao(language_model("llama"), "8da4w")
    logits = model(torch.tensor([IDS])).logits[0]
    archive = ingot.folder / "lm.pt2"
    torch.export.save(with_static_cache(model, 32), archive)
    file = ingot.export(archive, "--tokenizer", chat_model)
    assert formats_of(ingot, file) == {"int4/32+f32", "f32"}, "torchao leaves the embedding alone"
    for device in DEVICES:
        assert error_of(ingot.logits(file, IDS, device), logits) < 2 * ON_INTEGER_KERNELS
    flags = [
        "--tokenizer",
        chat_model,
        "--prompt",
        "Why",
        "--temperature",
        0,
        "--max-new-tokens",
        5,
        "--ignore-eos",
    ]
    plain = ingot.export(archive)
    answers = [ingot.json("run", source, *flags)["tokens"] for source in (file, archive, plain)]
    assert len(answers[0]) == 5 and answers[0] == answers[1] == answers[2]
    assert "--tokenizer" in ingot.refusal("run", plain, "--prompt", "Why")


def test_another_model_does_not_generate(ingot, chat_model):
    archive = saved(ingot, nn.Linear(4, 4), torch.randn(1, 4))
    message = ingot.refusal("run", archive, "--tokenizer", chat_model, "--prompt", "Why")
    assert "cannot generate text" in message and "ingot call" in message
