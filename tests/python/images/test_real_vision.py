"""The published SmolVLM through every interface, against transformers' greedy answer.

Low detail, which is transformers' `do_image_splitting=False`, keeps it quick. tests/real_size has the tiles.
"""

import shutil

import numpy as np
import pytest
import torch
import transformers as tf

from embedded import import_package
from pictures import disc, saved, url_part
from program import Ingot
from served import Server
from tiny_vision import published_processor, question

SMOLVLM, QUESTION, TOKENS = "HuggingFaceTB/SmolVLM-256M-Instruct", "What colour is the circle?", 6
PICTURE = disc("red")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    ingot = Ingot(tmp_path_factory.mktemp("smolvlm"))
    PICTURE.save(ingot.folder / "a disc.png")
    yield ingot
    shutil.rmtree(ingot.folder)


@pytest.fixture(scope="module")
def model(program):
    return program.export(SMOLVLM)


@pytest.fixture(scope="module")
def expected():
    processor = published_processor(SMOLVLM)
    text = processor.apply_chat_template([question(QUESTION, 1)], add_generation_prompt=True)
    inputs = processor(text=text, images=[PICTURE], do_image_splitting=False, return_tensors="pt")
    reference = tf.AutoModelForImageTextToText.from_pretrained(SMOLVLM, dtype=torch.float32)
    whole = reference.generate(**inputs, max_new_tokens=TOKENS, do_sample=False)
    answer = processor.decode(whole[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True).strip()
    assert "red" in answer.lower()
    return answer


def test_run_and_chat(program, model, expected):
    flags, path = ["--image-detail", "low", "-n", TOKENS, "--device", "cpu"], program.folder / "a disc.png"
    assert program.call("run", model, "--image", path, "-p", QUESTION, *flags).stdout.strip() == expected
    dropped = str(path).replace(" ", "\\ ")
    chat = program.call(
        "chat", model, *flags, input=f"/image missing.png\n/image {dropped}\n{QUESTION}\nSure?\n/metrics\n"
    )
    assert (
        chat.stdout.strip().startswith(expected)
        and '"images": 1' in chat.stdout
        and "missing.png" in chat.stderr
    )


def test_the_openai_client(program, model, expected):
    content = [url_part(saved(PICTURE), detail="low"), {"type": "text", "text": QUESTION}]
    with Server(program.cache, model, "--name", "smol", threads=0) as server:
        answer = server.client.chat.completions.create(
            model="smol", messages=[{"role": "user", "content": content}], max_tokens=TOKENS
        )
        assert answer.choices[0].message.content.strip() == expected
        assert "vision" in server.client.models.retrieve("smol").capabilities


def test_python_over_the_c_api(program, model, expected):
    package, options = import_package(), {"max_new_tokens": TOKENS, "low_detail": True}
    with package.Model(model, device="cpu") as loaded:
        for image in (program.folder / "a disc.png", saved(PICTURE), PICTURE, np.asarray(PICTURE)):
            assert loaded.generate(QUESTION, images=image, **options).text.strip() == expected
        assert loaded.generate([question(QUESTION, 1)], images=[PICTURE], **options).text.strip() == expected
        content = [url_part(saved(PICTURE), detail="low"), {"type": "text", "text": QUESTION}]
        assert loaded.generate([{"role": "user", "content": content}], **options).text.strip() == expected
        for prompt, images in [
            ([1, 2], PICTURE),
            ([question(QUESTION, 2)], PICTURE),
            (QUESTION, np.zeros((4, 4))),
        ]:
            with pytest.raises(package.InputError, match="image"):
                loaded.generate(prompt, images=images)
