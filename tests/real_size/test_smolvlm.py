"""The published SmolVLM on a picture in tiles, against transformers' greedy answer. It is downloaded."""

import torch
import transformers as tf
from PIL import Image

from pictures import disc
from tiny_vision import published_processor, question

SMOLVLM, QUESTION = "HuggingFaceTB/SmolVLM-256M-Instruct", "Describe the picture."


def test_it_gives_the_greedy_answer(ingot):
    path = ingot.folder / "disc.jpg"
    disc("blue").save(path)
    processor = published_processor(SMOLVLM)
    text = processor.apply_chat_template([question(QUESTION, 1)], add_generation_prompt=True)
    inputs = processor(text=text, images=[Image.open(path)], return_tensors="pt")
    reference = tf.AutoModelForImageTextToText.from_pretrained(SMOLVLM, dtype=torch.float32)
    whole, prompt = (
        reference.generate(**inputs, max_new_tokens=24, do_sample=False)[0],
        inputs["input_ids"][0],
    )
    report = ingot.json("run", SMOLVLM, "--image", path, "-p", QUESTION, "-n", 24, "--device", "cpu")
    assert report["prompt_tokens"] == torch.where(prompt == processor.image_token_id, -1, prompt).tolist()
    assert report["text"].strip() == processor.decode(whole[len(prompt) :], skip_special_tokens=True).strip()
