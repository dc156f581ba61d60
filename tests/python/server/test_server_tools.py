"""Tool calls and reasoning through the official client. The model is tiny, and a grammar makes it call."""

import json
import shutil
import string

import pytest
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from served import Server, user

TEMPLATE = """{{ tools | tojson if tools }}
{%- for message in messages %}[{{ message.role }}]{{ message.content or "" }}
{%- for call in message.tool_calls or [] %}CALL{% endfor %}</s>
{%- endfor %}[assistant]{{ "<think>" if enable_thinking }}"""
CALLS = {
    "qwen": '<tool_call>\n{"name": "{{ call.function.name }}", '
    '"arguments": {{ call.function.arguments | tojson }}}\n</tool_call>',
    "llama": '{"name": "{{ call.function.name }}", "parameters": {{ call.function.arguments | tojson }}}',
}
CITY = {
    "type": "object",
    "properties": {"city": {"enum": ["Oslo"]}},
    "required": ["city"],
    "additionalProperties": False,
}
CALLING = {
    "messages": user("Is it raining?"),
    "tools": [{"type": "function", "function": {"name": "weather", "parameters": CITY}}],
    "tool_choice": "required",
    "parallel_tool_calls": False,
    "temperature": 0,
}


@pytest.fixture(scope="module")
def tokenizer():
    made = Tokenizer(models.BPE())
    made.pre_tokenizer, made.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    made.train_from_iterator(string.printable, trainers.BpeTrainer(special_tokens=["<pad>", "<s>", "</s>"]))
    made.add_tokens(["<think>", "</think>"])
    return made


@pytest.fixture(scope="module")
def completions(tiny, tokenizer, tmp_path_factory):
    root = tmp_path_factory.mktemp("tools")
    for name, call in CALLS.items():
        transformers.PreTrainedTokenizerFast(
            tokenizer_object=tokenizer, eos_token="</s>", chat_template=TEMPLATE.replace("CALL", call)
        ).save_pretrained(shutil.copytree(tiny("llama31"), root / name))
    with Server(root, *(root / name for name in CALLS), "--context", 1024) as server:
        yield server.client.chat.completions


def assert_calls_the_tool(choice):
    (call,) = choice.message.tool_calls
    assert (call.function.name, json.loads(call.function.arguments)) == ("weather", {"city": "Oslo"})
    assert call.id.startswith("call_") and not choice.message.content and choice.finish_reason == "tool_calls"


@pytest.mark.parametrize("model", CALLS)
def test_a_call_whole_and_streamed_and_its_result(completions, tokenizer, model):
    # Random weights would never end their reasoning, so they may not begin it.
    options = CALLING | {"logit_bias": {tokenizer.token_to_id(token): -100 for token in ("<think>", "h")}}
    answer = completions.create(model=model, **options)
    assert_calls_the_tool(answer.choices[0])
    with completions.stream(model=model, **options) as stream:
        assert_calls_the_tool(stream.get_final_completion().choices[0])

    message = answer.choices[0].message
    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "Dry"}
    messages = [*CALLING["messages"], message, result]
    later = completions.create(model=model, messages=messages, tools=CALLING["tools"], max_tokens=1)
    assert later.usage.prompt_tokens_details.cached_tokens >= answer.usage.prompt_tokens


def test_reasoning_is_kept_apart(completions, tokenizer):
    # The letter wins until its penalty has grown.
    bias = {tokenizer.token_to_id("m"): 100, tokenizer.token_to_id("</think>"): 80}
    thinking = {"chat_template_kwargs": {"enable_thinking": True}}
    options = CALLING | {"model": "qwen", "logit_bias": bias, "frequency_penalty": 2, "extra_body": thinking}
    choice = completions.create(**options).choices[0]
    assert_calls_the_tool(choice)
    assert set(choice.message.reasoning_content) == {"m"}
    deltas = [chunk.choices[0].delta for chunk in completions.create(**options, stream=True)]
    assert (
        "".join(getattr(delta, "reasoning_content", "") for delta in deltas)
        == choice.message.reasoning_content
    )
