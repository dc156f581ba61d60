"""A seed and sampling settings give the same tokens through every front end."""

import pytest

from embedded import import_package
from program import DEVICES
from served import Server, user

api = import_package()
QUESTION = "Why is the sky blue?"
SETTINGS = [
    {"temperature": 0},
    {"top_p": 0.8},
    {"temperature": 1.3, "top_k": 7, "min_p": 0.02},
    {"temperature": 0, "repetition_penalty": 1.5, "presence_penalty": 0.7},
    {"temperature": 0.7, "top_p": 0.95, "frequency_penalty": 0.4},
]


@pytest.mark.parametrize("device", [name for name in DEVICES if name != "reference"])
def test_run_chat_the_server_and_python_agree(ingot, chat_model, device):
    model = ingot.export(chat_model, "--quant", "f32")
    library = api.Model(model, device=device, threads=1)
    answers = set()
    with Server(ingot.cache, model, "--name", "tiny", device=device) as server:
        for seed, settings in enumerate(SETTINGS, 11):
            flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
            flags += ["--seed", seed, "-n", 24, "--device", device]
            ran = ingot.json("run", model, "--prompt", QUESTION, *flags)
            answers.add(tuple(ran["tokens"]))

            assert (
                library.generate(QUESTION, seed=seed, max_new_tokens=24, **settings).tokens == ran["tokens"]
            )
            common = {"model": "tiny", "seed": seed, "max_tokens": 24}
            completion = server.client.completions.create(
                prompt=ran["prompt_tokens"], extra_body=settings | {"return_token_ids": True}, **common
            )
            assert completion.choices[0].token_ids == ran["tokens"]
            chat = server.client.chat.completions.create(
                messages=user(QUESTION), extra_body=settings, **common
            )
            assert chat.choices[0].message.content == ran["text"]
            assert ingot.call("chat", model, *flags, input=QUESTION).stdout.strip() == ran["text"].strip()
    assert len(answers) == len(SETTINGS)
