"""The Responses and Messages dialects through their makers' clients, and the OpenAPI description."""

import base64
import http.client
import io
import json
import resource
import shutil
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import anthropic
import numpy as np
import openai
import pytest
import soundfile
from jsonschema import Draft202012Validator
from openai.types.responses import Response, ResponseStreamEvent
from openapi_spec_validator import validate
from pydantic import TypeAdapter

from pictures import noise
from scripted_model import ANSWER
from served import ENDLESS, Server, events, form, user, wait_until
from test_assistant import TEMPLATES
from tiny_vision import Reference

REASONING, CONTENT = ANSWER[1], ANSWER[3]
TEMPLATE = TEMPLATES["tagged"].replace("{{ turn.content }}", "{{ turn.reasoning_content }}{{ turn.content }}")
PARAMETERS = {"type": "object", "properties": {"input": {"const": "QWZ" * 9}}, "required": ["input"]}
ARGUMENTS = {"input": "QWZ" * 9}
FUNCTION = {"name": "f", "description": "A tool.", "parameters": PARAMETERS}
CHAT_TOOLS = [{"type": "function", "function": FUNCTION}]
RESPONSE_TOOLS = [{"type": "function", **FUNCTION}]
MESSAGE_TOOLS = [{"name": "f", "description": "A tool.", "input_schema": PARAMETERS}]
CHAT = {"model": "m", "temperature": 0}
ASKING = {"model": "m", "max_tokens": 200, "extra_body": {"temperature": 0}}
ONE_CALL = {"tool_choice": "required", "parallel_tool_calls": False}
ANY_TOOL = {"type": "any", "disable_parallel_tool_use": True}


@pytest.fixture(scope="module")
def server(scripted, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dialects")
    (folder / "tools.jinja").write_text(TEMPLATE)
    flags = ["--name", "m", "--chat-template", folder / "tools.jinja", "--context", 2048, "--log", "json"]
    with Server(folder, scripted, *flags, key="sesame") as running:
        yield running


def chat_tokens(server, messages, **more):
    return server.ask("/tokenize", {"messages": messages} | more)[1]["count"]


def test_a_response_whole_and_streamed(server):
    whole = server.client.responses.create(**CHAT, input="Hi", instructions="Be brief.", store=True)
    Response.model_validate(whole.to_dict())
    assert (whole.output_text, whole.output[0].content[0].text, whole.status) == (
        CONTENT,
        REASONING,
        "completed",
    )
    assert whole.usage.input_tokens == chat_tokens(
        server, [{"role": "system", "content": "Be brief."}, *user("Hi")]
    )
    assert (whole.usage.output_tokens, whole.usage.output_tokens_details.reasoning_tokens) == (4, 2)
    with server.client.responses.stream(**CHAT, input=user("Hi")) as stream:
        assert (
            "".join(event.delta for event in stream if event.type == "response.output_text.delta") == CONTENT
        )
        assert stream.get_final_response().output_text == CONTENT
    cut = server.client.responses.create(**CHAT, input="Hi", max_output_tokens=2)
    assert (cut.status, cut.incomplete_details.reason) == ("incomplete", "max_output_tokens")


def test_a_tool_loop_in_responses(server):
    request = CHAT | ONE_CALL | {"input": "Hi", "tools": [*RESPONSE_TOOLS, {"type": "web_search"}]}
    raw = list(events(server.open("/v1/responses", request | {"stream": True})))
    parsed = [TypeAdapter(ResponseStreamEvent).validate_python(event) for event in raw]
    assert [event.sequence_number for event in parsed] == list(range(len(parsed)))
    pieces = [event.delta for event in parsed if event.type == "response.function_call_arguments.delta"]
    assert len(pieces) > 20 and json.loads("".join(pieces)) == ARGUMENTS
    output = server.client.responses.create(**request).output
    assert [item.type for item in output] == ["reasoning", "function_call"] and json.loads(
        output[1].arguments
    ) == ARGUMENTS

    items = [
        *user("Hi"),
        *output,
        {"type": "function_call_output", "call_id": output[1].call_id, "output": "Dry"},
    ]
    call = {"id": "1", "function": {"name": "f", "arguments": output[1].arguments}}
    answer = {"role": "assistant", "reasoning_content": REASONING, "tool_calls": [call]}
    expected = chat_tokens(
        server,
        [*user("Hi"), answer, {"role": "tool", "tool_call_id": "1", "content": "Dry"}],
        tools=CHAT_TOOLS,
    )
    assert (
        server.client.responses.create(**CHAT, input=items, tools=RESPONSE_TOOLS).usage.input_tokens
        == expected
    )
    assert (
        server.client.responses.input_tokens.count(model="m", input=items, tools=RESPONSE_TOOLS).input_tokens
        == expected
    )


def test_namespaces_and_a_schema_in_responses(server):
    tools = [{"type": "namespace", "name": "files", "description": "Files.", "tools": RESPONSE_TOOLS}]
    call = server.client.responses.create(**CHAT, **ONE_CALL, input="Hi", tools=tools).output[-1]
    assert (call.namespace, call.name) == ("files", "f")
    text = {"format": {"type": "json_schema", "name": "a", "schema": PARAMETERS}}
    assert json.loads(server.client.responses.create(**CHAT, input="Hi", text=text).output_text) == ARGUMENTS


@pytest.mark.parametrize(
    ("options", "parameter"),
    [
        ({"previous_response_id": "resp_1"}, "previous_response_id"),
        ({"background": True}, "background"),
        ({"tools": [{"type": "web_search"}]}, "tools"),
        ({"input": [{"type": "item_reference", "id": "msg_1"}]}, "input"),
        ({"input": "QWZ" * 1000}, "input"),
    ],
)
def test_what_responses_refuses(server, options, parameter):
    with pytest.raises(openai.BadRequestError) as error:
        server.client.responses.create(**CHAT | {"input": "Hi"} | options)
    assert error.value.param == parameter


def test_a_message_whole_and_streamed(server):
    messages = server.anthropic.messages
    system = [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]
    whole = messages.create(**ASKING, messages=user("Hi"), system=system)
    anthropic.types.Message.model_validate(whole.to_dict())
    assert (whole.content[0].thinking, whole.content[1].text, whole.stop_reason) == (
        REASONING,
        CONTENT,
        "end_turn",
    )
    count = messages.count_tokens(model="m", messages=user("Hi"), system="Be brief.").input_tokens
    assert count == whole.usage.input_tokens + whole.usage.cache_read_input_tokens
    assert count == chat_tokens(server, [{"role": "system", "content": "Be brief."}, *user("Hi")])
    with messages.stream(**ASKING, messages=user("Hi")) as stream:
        assert "".join(stream.text_stream) == CONTENT and stream.get_final_message().content[0].signature
    stopped = messages.create(
        **ASKING, messages=user("Hi"), stop_sequences=["fé"], thinking={"type": "disabled"}
    )
    assert ([block.text for block in stopped.content], stopped.stop_sequence) == (["Ca"], "fé")
    assert messages.create(**ASKING | {"max_tokens": 2}, messages=user("Hi")).stop_reason == "max_tokens"
    (model,) = server.anthropic.models.list()
    assert anthropic.types.ModelInfo.model_validate(model.to_dict()).id == "m"


def test_messages_of_one_role_in_a_row_are_one_turn(server):
    def count(turns):
        messages = [{"role": role, "content": content} for role, content in turns]
        return server.anthropic.messages.count_tokens(model="m", messages=messages).input_tokens

    text = {"type": "text", "text": "Hi"}
    call = {"type": "tool_use", "id": "a", "name": "f", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": "Dry"}
    turns = [("user", [text, text]), ("assistant", [call, text]), ("user", [text, result])]
    assert count([(role, [block]) for role, blocks in turns for block in blocks]) == count(turns)


def test_no_tokens_only_fill_the_cache(server):
    asked = {"model": "m", "messages": user("Remember this. " * 20)}
    answer = server.anthropic.messages.create(**asked, max_tokens=0)
    assert (answer.stop_reason, answer.usage.output_tokens) == ("max_tokens", 0)
    assert server.anthropic.messages.create(**asked, max_tokens=1).usage.cache_read_input_tokens > 0


def test_a_tool_loop_in_messages(server):
    messages = server.anthropic.messages
    with messages.stream(**ASKING, messages=user("Hi"), tools=MESSAGE_TOOLS, tool_choice=ANY_TOOL) as stream:
        assert sum(event.type == "input_json" for event in stream) > 20
        answer = stream.get_final_message()
    call = answer.content[-1]
    assert (answer.stop_reason, call.name, call.input) == ("tool_use", "f", ARGUMENTS)
    result = [
        {"type": "text", "text": "So?"},
        {"type": "tool_result", "tool_use_id": call.id, "content": "Dry"},
    ]
    turns = [*user("Hi"), {"role": "assistant", "content": answer.content}, *user(result)]
    calls = [{"id": "1", "function": {"name": "f", "arguments": ARGUMENTS}}]
    same = [
        *user("Hi"),
        {"role": "assistant", "reasoning_content": REASONING, "tool_calls": calls},
        {"role": "tool", "tool_call_id": "1", "content": "Dry"},
        *user("So?"),
    ]
    count = messages.count_tokens(model="m", messages=turns, tools=MESSAGE_TOOLS).input_tokens
    assert count == chat_tokens(server, same, tools=CHAT_TOOLS)


def test_errors_in_anthropics_shape(server):
    long = user("QWZ" * 1000)
    assert server.anthropic.messages.count_tokens(model="m", messages=long).input_tokens > 3000
    with pytest.raises(anthropic.BadRequestError, match=r"prompt is too long: 30\d\d tokens > 2047 maximum"):
        server.anthropic.messages.create(**ASKING, messages=long)
    with pytest.raises(anthropic.NotFoundError) as error:
        server.anthropic.messages.create(**ASKING | {"model": "other"}, messages=long)
    assert error.value.body["error"]["type"] == "not_found_error" and error.value.request_id.startswith(
        "req_"
    )
    with pytest.raises(anthropic.AuthenticationError):
        server.anthropic.with_options(api_key="wrong").messages.create(**ASKING, messages=long)


def test_images_give_one_answer_in_every_dialect(ingot):
    file = io.BytesIO()
    noise(60, 40).save(file, "PNG")
    data = base64.b64encode(file.getvalue()).decode()
    url, text = f"data:image/png;base64,{data}", {"type": "text", "text": "What?"}
    with Server(ingot.cache, Reference("smolvlm", ingot.folder / "m").folder, "--context", 200) as server:
        parts = [{"type": "image_url", "image_url": {"url": url}}, text]
        chat = server.client.chat.completions.create(**CHAT, messages=user(parts), max_tokens=4)
        parts = [{"type": "input_image", "image_url": url}, text | {"type": "input_text"}]
        response = server.client.responses.create(**CHAT, input=user(parts), max_output_tokens=4)
        parts = [
            {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}},
            text,
        ]
        message = server.anthropic.messages.create(**ASKING | {"max_tokens": 4}, messages=user(parts))
        assert chat.choices[0].message.content == response.output_text == message.content[0].text
        assert chat.usage.prompt_tokens == response.usage.input_tokens
        parts[0]["source"] = {"type": "url", "url": f"{server.url}/icon.svg"}
        with pytest.raises(anthropic.BadRequestError, match="opens no address"):
            server.anthropic.messages.create(**ASKING, messages=user(parts))


def test_the_new_routes_keep_the_queue_and_the_limits(ingot, scripted):
    bodies = {"/v1/responses": {"input": "Hi"}, "/v1/responses/input_tokens": {"input": "Hi"}}
    bodies |= {
        path: {"messages": user("Hi")} for path in ("/v1/messages", "/v1/messages/count_tokens", "/tokenize")
    }
    with Server(ingot.cache, scripted, "--batch", 1, "--max-queue", 0, "--context", 100_100) as server:
        with server.open("/v1/completions", ENDLESS | {"stream": True}):
            for path, body in (bodies | {"/detokenize": {"tokens": [1]}}).items():
                assert server.ask(path, body)[0] == 429, path
        server.wait_until_idle()
        for path, body in bodies.items():
            status, answer = server.ask(path, json.dumps(body).replace("Hi", "Q" * 4_000_000).encode())
            assert status == 400 and "far more than a context" in answer["error"]["message"]
        with server.open(
            "/v1/messages", {"messages": user("forever"), "stream": True, "temperature": 0}
        ) as response:
            next(events(response))
        wait_until(lambda: server.metric("http_responses_total", '/v1/messages",status="499"') == 1)


@pytest.mark.parametrize("queue", [128, 1024])
def test_a_burst_of_clients_loses_none(ingot, scripted, queue):
    count = 1024
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * count), hard))
    start = threading.Barrier(count)
    with Server(ingot.cache, scripted, "--max-queue", queue, "--context", 64) as server:

        def ask(_):
            start.wait()
            try:
                return server.ask("/v1/completions", {"prompt": [5], "max_tokens": 1})[0]
            except (OSError, http.client.HTTPException) as error:
                return repr(error)

        with ThreadPoolExecutor(count) as pool:
            assert Counter(pool.map(ask, range(count))).keys() <= {200, 429}


def test_the_log_has_a_line_for_each_request_and_none_of_its_text(server):
    body = {"messages": user("SECRET"), "stream": True, "temperature": 0}
    with server.open("/v1/messages", body, headers={"X-Request-Id": "mine-1"}) as response:
        assert response.getheader("X-Request-Id") == "mine-1" and response.read()
    with server.open("/SECRET", headers={"X-Request-Id": "a b"}) as response:
        made = response.getheader("X-Request-Id")
    lines = {line.get("id"): line for line in map(json.loads, server.log().splitlines())}
    expected = {"route": "/v1/messages", "status": 200, "client": 0, "model": "m", "output_tokens": 4}
    assert expected.items() <= lines["mine-1"].items() and lines["mine-1"]["first_token_seconds"] >= 0
    assert (
        lines[made]["error"] == "unknown_url"
        and "SECRET" not in server.log()
        and "sesame" not in server.log()
    )


def members(description, schema):
    schema = description["components"]["schemas"][schema["$ref"].split("/")[-1]]
    return schema["properties"] | {
        k: v for part in schema.get("allOf", []) for k, v in members(description, part).items()
    }


def test_the_server_keeps_to_its_openapi_description(ingot, scripted, tiny):
    (ingot.folder / "tools.jinja").write_text(TEMPLATE)
    sound = io.BytesIO()
    soundfile.write(sound, np.sin(np.arange(16000) / 9), 16000, format="WAV")
    models = [
        scripted,
        "openai/whisper-tiny",
        "sentence-transformers/all-MiniLM-L6-v2",
        "cross-encoder/ms-marco-MiniLM-L6-v2",
    ]
    chat = {"messages": user("Hi"), "temperature": 0}
    calling = chat | ONE_CALL | {"tools": CHAT_TOOLS, "logprobs": True, "top_logprobs": 1}
    response = {"input": "Hi", "temperature": 0}
    samples = {
        "/v1/chat/completions": [chat, calling | {"stream_options": {"include_usage": True}}],
        "/v1/completions": [
            {"prompt": "Hi"},
            {"prompt": [5, 6], "echo": True, "logprobs": 1, "return_token_ids": True},
        ],
        "/v1/responses": [response, response | ONE_CALL | {"tools": RESPONSE_TOOLS}],
        "/v1/responses/input_tokens": [response],
        "/v1/messages": [chat, chat | {"tools": MESSAGE_TOOLS, "tool_choice": ANY_TOOL}],
        "/v1/messages/count_tokens": [chat],
        "/tokenize": [chat, {"prompt": "Hi"}, {"content": "Hi"}],
        "/detokenize": [{"tokens": [5]}],
        "/v1/embeddings": [{"input": "Hi"}, {"input": ["Hi"], "encoding_format": "base64"}],
        "/v1/rerank": [{"query": "Hi", "documents": ["Hi"], "return_documents": True}],
        "/v1/audio/transcriptions": [{}, {"response_format": "verbose_json"}, {"response_format": "vtt"}],
        "/v1/audio/translations": [{}],
    }
    with Server(
        ingot.cache, *models, "--chat-template", ingot.folder / "tools.jinja", "--context", 512
    ) as server:
        description = server.ask("/openapi.json")[1]
        validate(description)

        def check(value, schema):
            Draft202012Validator(schema | {"components": description["components"]}).validate(value)

        def ask(path, operation, body):
            request = form(sound.getvalue(), **body) if "audio" in path else {"body": body}
            with server.open(path.replace("{id}", models[1]), **request) as answer:
                described = operation["responses"].get(str(answer.status))
                error = operation["responses"]["default"]["$ref"].split("/")[-1]
                kind = answer.getheader("Content-Type").split(";")[0]
                schema = (described or description["components"]["responses"][error])["content"][kind][
                    "schema"
                ]
                is_json, streams = kind == "application/json", kind == "text/event-stream"
                for value in (
                    events(answer) if streams else [json.load(answer) if is_json else answer.read().decode()]
                ):
                    check(value, schema)
                return answer.status

        for path, item in description["paths"].items():
            ((method, operation),) = item.items()
            if method == "get":
                assert ask(path, operation, None) == 200 or "101" in operation["responses"], path
                continue
            ((_, content),) = operation["requestBody"]["content"].items()
            for body in samples[path]:
                check(body | ({"file": ""} if "audio" in path else {}), content["schema"])
                assert ask(path, operation, body) == 200, (path, body)
                if (
                    "text/event-stream" in operation["responses"]["200"]["content"]
                    and "response_format" not in body
                ):
                    assert ask(path, operation, body | {"stream": True}) == 200
            # Each member that is described is read, so that a value of another type is refused.
            for name in members(description, content["schema"]) if "audio" not in path else []:
                if not path.endswith("_tokens") or not name.startswith(
                    ("max_", "stop_")
                ):  # a count has no answer
                    assert any(
                        ask(path, operation, body | {name: [[{}]]}) == 400 for body in samples[path]
                    ), (path, name)
    shutil.rmtree(ingot.cache)
