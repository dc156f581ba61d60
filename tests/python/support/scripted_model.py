"""A checkpoint that always gives one answer, with byte-level tokens that straddle JSON's parts."""

from itertools import pairwise

import torch
import transformers
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers, trainers

WIDTH = 512
ANSWER = ["<think>", "Let me see.", "</think>", "Café \x1b[31m\x07\x9b ok"]
# The message "forever" is answered without end.
TEMPLATE = (
    "{% for message in messages %}[{{ message.role }}] {{ message.content }}\n{% endfor %}"
    "{{ '<again>' if messages[-1].content == 'forever' else '<answer>' }}"
)
SPECIAL = ["<pad>", "<end>", "<answer>", "<think>", "</think>", "<|python_tag|>", "</tool_call>"]
CORPUS = """{"name": "Ann", "items": [{"id": 12, "ok": true}, null, -3.5e2], "text": "é日本😀\\n\\"\\u00e9"}
<function=weather>\n<parameter=city>\nOslo\n</parameter>\n</function> the answer is here"""


def make_scripted(folder):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=380, special_tokens=SPECIAL, initial_alphabet=alphabet, max_token_length=4
    )
    tokenizer.train_from_iterator([CORPUS], trainer)
    added = ["<again>", "<tool_call>", "\n</parameter>\n", ANSWER[1], ANSWER[3]]
    tokenizer.add_tokens([AddedToken(text, normalized=False) for text in added])
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token="<end>", chat_template=TEMPLATE
    ).save_pretrained(folder)

    config = transformers.LlamaConfig(
        vocab_size=WIDTH,
        hidden_size=WIDTH,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=1,
        head_dim=32,
        max_position_embeddings=1 << 17,
        eos_token_id=tokenizer.token_to_id("<end>"),
    )
    model = transformers.LlamaForCausalLM(config).requires_grad_(False)
    # With a layer that adds nothing, each token's logits are its column of the head.
    model.model.embed_tokens.weight.copy_(torch.eye(WIDTH))
    for layer in model.lm_head, model.model.layers[0].mlp.down_proj, model.model.layers[0].self_attn.o_proj:
        layer.weight.zero_()
    for token, following in [*pairwise(["<answer>", *ANSWER, "<end>"]), ("<again>", "<again>")]:
        model.lm_head.weight[tokenizer.token_to_id(following), tokenizer.token_to_id(token)] = 10
    model.save_pretrained(folder)
    return folder
