"""The server's flags, guards and limits, and how it holds up. The model is tiny."""

import contextlib
import os
import random
import re
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from program import Ingot
from served import ENDLESS, Endpoint, Server, events, wait_until

KEY = "sesame"
FRIEND = "https://app.example"
COMPLETIONS = "/v1/completions"


@pytest.fixture(scope="module")
def model(tiny, tmp_path_factory):
    return Ingot(tmp_path_factory.mktemp("served")).export(tiny("llama31"), "--quant", "f32")


@pytest.fixture(scope="module")
def server(model):
    limits = ["--batch", 1, "--max-queue", 1, "--max-body", 1, "--timeout", 2]
    access = ["--allow-origins", f'["{FRIEND}"]', "--allow-hosts", "ingot.example"]
    with Server(model.parent, model, *limits, *access, key=KEY) as running:
        yield running


def test_the_key(server):
    for wrong in ("", "Bearer ", f"Bearer {KEY[:-1]}", f"Bearer {KEY}{KEY}", KEY):
        for path, body in [("/v1/models", None), ("/metrics", None), (COMPLETIONS, ENDLESS)]:
            status, answer = server.ask(path, body, headers={"Authorization": wrong})
            assert (status, answer["error"]["code"]) == (401, "invalid_api_key")
    assert server.ask("/health", headers={"Authorization": ""}) == (200, {"status": "ok"})
    assert server.ask("/v1/models")[0] == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": FRIEND + ".other.example"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example"}, 403),
        ({"Host": "127.0.0.1.other.example"}, 403),
        ({"Host": "localhost:80", "Origin": "http://localhost:81"}, 403),
        ({"Host": "localhost:80", "Origin": "http://localhost:80"}, 200),
        ({"Host": "[::1]:80"}, 200),
        ({"Host": "ingot.example:443"}, 200),
    ],
)
def test_other_sites_are_kept_out(server, headers, status):
    with server.open("/v1/models", headers=headers) as response:
        assert (response.status, response.getheader("Access-Control-Allow-Origin")) == (status, None)


def test_an_allowed_origin_passes_its_preflight(server):
    asked = {"Origin": FRIEND, "Authorization": "", "Access-Control-Request-Headers": "authorization"}
    with server.open(COMPLETIONS, method="OPTIONS", headers=asked) as response:
        assert (response.status, response.getheader("Access-Control-Allow-Origin")) == (204, FRIEND)
        assert response.getheader("Access-Control-Allow-Headers") == "authorization"


@pytest.mark.parametrize(
    ("path", "body", "status", "reason"),
    [
        (COMPLETIONS, b"{", 400, "not valid JSON"),
        (COMPLETIONS, b"[]", 400, "JSON object"),
        (COMPLETIONS, b'{"prompt": "\xff"}', 400, "not valid JSON"),
        (COMPLETIONS, {"prompt": "text"}, 400, "no tokenizer"),
        (COMPLETIONS, {"prompt": [1 << 32]}, 400, "from 0 to 255"),
        (COMPLETIONS, {"prompt": [[]]}, 400, "empty"),
        (COMPLETIONS, {"prompt": [1], "n": 3}, 400, "hold 2"),
        (COMPLETIONS, {"prompt": [1], "suffix": "end"}, 400, "suffix"),
        pytest.param(COMPLETIONS, b" " * 1_000_001, 413, "1.0 MB", id="large"),
        (COMPLETIONS, None, 405, "takes POST"),
        ("/v1/chat/completions", {"messages": []}, 400, "no chat template"),
        ("/v1/audio/transcriptions", {}, 400, "multipart"),
        ("/v1/moderations", {}, 404, "no route"),
        ("/v1/embeddings", {}, 400, "can embed"),
        ("/%ff", None, 404, "no route"),
        pytest.param("/" + "a" * 5000, {}, 414, "Too Long", id="long"),
    ],
)
def test_errors_have_openais_shape(server, path, body, status, reason):
    found, answer = server.ask(path, body)
    assert found == status and reason in answer["error"]["message"], answer
    assert set(answer["error"]) == {"message", "type", "param", "code"}


def test_a_full_queue_gets_429_and_clients_that_leave_free_it(server):
    cancelled = server.metric("sequences_cancelled_total")
    streaming = server.open(COMPLETIONS, ENDLESS | {"stream": True})
    waiting = server.send(COMPLETIONS, ENDLESS)
    wait_until(lambda: server.metric("sequences_waiting") == server.metric("sequences_running") == 1)
    with server.open(COMPLETIONS, ENDLESS) as refused:
        assert (refused.status, refused.getheader("Retry-After")) == (429, "1")
    streaming.close()
    wait_until(lambda: server.metric("sequences_waiting") == 0)
    waiting.close()
    server.wait_until_idle()
    assert server.metric("sequences_cancelled_total") == cancelled + 2
    assert len(server.ids([1], 3)) == 3


def test_stalled_clients_are_dropped(server):
    head = f"POST {COMPLETIONS} HTTP/1.1\r\nAuthorization: Bearer {KEY}\r\nConnection: close\r\n"
    with server.connect() as silent, server.connect() as halfway:
        halfway.sendall(f"{head}Content-Length: 100\r\n\r\n{{".encode())
        assert len(server.ids([1], 3)) == 3
        assert silent.recv(100) == b""
        assert halfway.recv(100).startswith(b"HTTP/1.1 400")
    left = server.metric("http_responses_total", "499")
    with server.open(COMPLETIONS, ENDLESS | {"stream": True, "logprobs": 20}):  # and never read
        wait_until(lambda: server.metric("http_responses_total", "499") == left + 1)


def test_a_port_is_not_shared(ingot, model, server):
    result = ingot.call("serve", model, "--device", "cpu", "--port", server.port, status=2, timeout=60)
    assert "another --port" in result.stderr


def test_mlcs_command_line(ingot, model):
    overrides = (
        "context_window_size=256;max_total_seq_length=512;prefill_chunk_size=64;tensor_parallel_shards=1"
    )
    flags = [
        "--mode",
        "local",
        "--overrides",
        overrides,
        "--model-lib",
        "a.so",
        "--prefix-cache-mode",
        "disable",
    ]
    with Server(ingot.cache, model, *flags, "--enable-tracing") as server:
        assert "context 256, batch 4, 512 tokens in all, prefill chunk 64" in server.log()
        assert re.search(r"Memory: .* \(weights .*\) of .* free", server.log())
        assert server.log().count("no effect") == 2
        assert server.ids([7] * 100, 2) == server.ids([7] * 100, 2)
        assert server.metric("reused_tokens_total") == 0


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["--total-tokens", 2_000_000_000], r"needs .* \(weights .* has .* free\. Lower --total-tokens$"),
        (["--context", 200_000], "more than the 131072"),
        (["--overrides", "gpu_memory_utilization=0.00000001"], "--quant int4"),
        (["--overrides", "pipeline_parallel_stages=2"], "list the devices"),
        (["--overrides", "colour=red"], "no key 'colour'"),
        (["--context", 64, "--overrides", "context_window_size=128"], "contradicts"),
        (["--speculative-mode", "eagle"], "--draft"),
        (["--embedding-model", "bge"], "bge: there is no such file"),
        (["--api-key", ""], "empty"),
    ],
)
def test_bad_flags_are_refused_before_loading(ingot, model, flags, reason):
    assert re.search(reason, ingot.refusal("serve", model, "--device", "cpu", "--port", 0, *flags))


def test_a_drain_that_runs_out_ends_streams_with_an_error(ingot, model):
    with Server(ingot.cache, model, "--drain", 2) as server:
        stream = server.open(COMPLETIONS, ENDLESS | {"stream": True})
        server.process.terminate()
        wait_until(lambda: server.ask("/health")[0] == 503)
        assert server.ask(COMPLETIONS, ENDLESS)[1]["error"]["code"] == "shutting_down"
        *tokens, last = events(stream)
        assert tokens and last["error"]["code"] == "shutting_down"
        server.process.wait(30)


def resident_megabytes(server):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) / 1000


def test_a_soak_loses_no_request_and_leaks_nothing(ingot, model):
    prompts = [[9] * 70 + list(range(3, 3 + length)) for length in range(1, 80, 5)]
    with Server(ingot.cache, model, "--context", 256, "--batch", 16, "--total-tokens", 1024) as server:
        descriptors = len(os.listdir(f"/proc/{server.process.pid}/fd"))
        expected = [server.ids(prompt, 24) for prompt in prompts]

        def client(seed):
            chance = random.Random(seed)
            for _ in range(8):
                index, action = chance.randrange(len(prompts)), chance.randrange(6)
                body = {"prompt": prompts[index], "max_tokens": 24, "temperature": 0, "ignore_eos": True}
                if action == 0:
                    bad = chance.choice([b"{", {"prompt": [9] * 300}, body | {"top_p": 7}])
                    assert server.ask(COMPLETIONS, bad)[0] == 400
                elif action == 1:
                    connection = server.send(
                        COMPLETIONS, body | {"max_tokens": 100, "stream": chance.random() < 0.5}
                    )
                    time.sleep(chance.random() / 10)
                    connection.close()
                elif action == 2:
                    with server.connect() as connection:
                        connection.sendall(
                            b"POST /v1/completions HTTP/1.1\r\nContent-Length: 9\r\n\r\n{"[: seed % 64]
                        )
                elif action == 3:
                    assert server.ids(prompts[index], 24) == expected[index]
                else:
                    with server.open(COMPLETIONS, body | {"stream": True}) as stream:
                        ids = [
                            token for chunk in events(stream) for token in chunk["choices"][0]["token_ids"]
                        ]
                    assert ids == expected[index]

        memory = []
        for lap in range(4):
            with ThreadPoolExecutor(64) as pool:
                list(pool.map(client, range(64 * lap, 64 * lap + 64)))
            server.wait_until_idle()
            wait_until(lambda: len(os.listdir(f"/proc/{server.process.pid}/fd")) == descriptors)
            assert server.metric("pages_free") + server.metric("pages_cached") == server.metric("pages") > 0
            memory.append(resident_megabytes(server))
        assert server.metric("sequences_failed_total") == 0 < server.metric("sequences_cancelled_total")
        assert memory[-1] - memory[1] < 4, memory


@contextlib.contextmanager
def documented_nginx(folder, replicas):
    """Runs the configuration of docs/server.md, with free ports and its own files in `folder`."""
    program = shutil.which("nginx")
    assert program, "nginx is missing: see docs/contributing/developing.md"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    text = re.search(r"```nginx\n(.*?)```", (Path(__file__).parents[3] / "docs/server.md").read_text(), re.S)[
        1
    ]
    ports = {"8000": port, "8001": replicas[0].port, "8002": replicas[1].port}
    text = re.sub(r":(800\d);", lambda match: f":{ports[match[1]]};", text)
    paths = "".join(
        f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (folder / "nginx.conf").write_text(text.replace("http {", f"http {{ access_log off; {paths}"))
    settings = f"daemon off; master_process off; pid {folder}/nginx.pid;"
    if os.geteuid() == 0:
        settings += " user root;"  # it would look for the group nobody, which Debian lacks
    with subprocess.Popen([program, "-e", "stderr", "-c", folder / "nginx.conf", "-g", settings]) as process:
        try:
            wait_until((folder / "nginx.pid").exists)
            yield Endpoint(port)
        finally:
            process.terminate()


def test_two_replicas_behind_nginx_with_one_stopped_midway(ingot, model, tmp_path):
    count = 6000
    body = ENDLESS | {"max_tokens": count, "temperature": 0, "stream": True}
    with (
        Server(ingot.cache, model) as first,
        Server(ingot.cache, model) as second,
        documented_nginx(tmp_path, [first, second]) as proxy,
    ):
        responses = [proxy.open(COMPLETIONS, body) for _ in range(2)]
        streams = [events(response) for response in responses]
        heads = [next(stream) for stream in streams]
        # Tokens have come through while both answers are still being written.
        assert first.metric("sequences_running") == second.metric("sequences_running") == 1
        first.process.terminate()
        short = [proxy.ids(body["prompt"], 5) for _ in range(4)]
        answers = [
            [chunk["choices"][0] for chunk in [head, *rest]]
            for head, rest in zip(heads, streams, strict=True)
        ]
        assert first.process.wait(60) == 0
        short += [proxy.ids(body["prompt"], 5) for _ in range(4)]
    for answer in answers:
        ids = [token for choice in answer for token in choice["token_ids"]]
        assert (len(ids), answer[-1]["finish_reason"]) == (count, "length")
        assert short == [ids[:5]] * 8
