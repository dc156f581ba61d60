"""The gain from speculation, on a real model: greedy answers through the server, with each kind of guessing.

It needs only the standard library. Give it the program, a model and a small relative as its draft.
"""

import argparse
import json
import subprocess
import time
import urllib.request

PASSAGE = (
    "The library opens at nine in the morning and closes at six in the evening. Members may borrow up to "
    "five books at a time, and each loan lasts three weeks. A book that nobody else has asked for can be "
    "renewed twice. Late returns cost ten cents a day."
)
TASKS = {
    "explain": "Explain how a bicycle's gears work.",
    "code": "Write a Python function that returns the n-th Fibonacci number.",
    "edit": f"Repeat this text exactly, but replace 'books' with 'films':\n\n{PASSAGE}",
}


def ask(url: str, question: str, tokens: int) -> tuple[str, float]:
    body = {"messages": [{"role": "user", "content": question}], "temperature": 0, "max_tokens": tokens}
    request = urllib.request.Request(
        f"{url}/v1/chat/completions", json.dumps(body).encode(), {"Content-Type": "application/json"}
    )
    start = time.perf_counter()
    with urllib.request.urlopen(request) as response:
        answer = json.load(response)
    rate = answer["usage"]["completion_tokens"] / (time.perf_counter() - start)
    return answer["choices"][0]["message"]["content"], rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("ingot", "model", "draft"):
        parser.add_argument(name)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--tokens", type=int, default=64, help="of each answer")
    options = parser.parse_args()
    serve = [options.ingot, "serve", options.model, "--port", "0", "--batch", "1", "--device", options.device]
    kinds = {"none": [], "lookup": ["--speculate", "lookup"], "draft": ["--draft", options.draft]}
    plain: dict[str, tuple[str, float]] = {}
    for kind, flags in kinds.items():
        with subprocess.Popen([*serve, *flags], stdout=subprocess.PIPE, text=True) as server:
            assert server.stdout
            url = server.stdout.readline().split()[-1]
            try:
                for task, question in TASKS.items():
                    ask(url, question, 2)  # so that the timed request finds its prompt already read
                    text, rate = ask(url, question, options.tokens)
                    plain_text, plain_rate = plain.setdefault(task, (text, rate))
                    likeness = "the same text" if text == plain_text else "ANOTHER TEXT"
                    print(f"{kind:<7} {task:<8} {rate:>7.1f} tokens/s {rate / plain_rate:>5.2f}x  {likeness}")
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
