"""The official client against published models. This needs the network, or the models in the hub's cache."""

import io
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openai
import pytest
import soundfile
import torch
import transformers

from inputs.synthetic_speech import RATE, speak
from served import CHAT, WHISPER, user, wait_until

QUESTION = user("What is the capital of France?")
SENTENCE = "The weather is very nice today, and we are going to the park."
HEARD = "we are going to the park"  # the part that whisper-tiny makes out in a synthetic voice

# The client calls some routes deprecated, and people still use them.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated")


def encoded(samples, kind="WAV", subtype=None):
    file = io.BytesIO()
    soundfile.write(file, samples, RATE, subtype, format=kind)
    return "clip.wav", file.getvalue(), "audio/wav"


@pytest.fixture
def chat(real_server):
    def create(messages=QUESTION, **options):
        options = {"temperature": 0, "max_tokens": 8} | options
        return real_server.client.chat.completions.create(model=CHAT, messages=messages, **options)

    return create


@pytest.fixture
def complete(real_server):
    return lambda prompt, **options: real_server.client.completions.create(
        model=CHAT, prompt=prompt, **{"temperature": 0, "max_tokens": 6} | options
    )


@pytest.fixture
def transcribe(real_server):
    def create(file=None, **options):
        file = file or encoded(speak(SENTENCE))
        return real_server.client.audio.transcriptions.create(model=WHISPER, file=file, **options)

    return create


def test_models(real_server):
    models = real_server.client.models
    assert [model.id for model in models.list()] == [CHAT, WHISPER]
    assert models.retrieve(CHAT).max_model_len == 512
    with pytest.raises(openai.NotFoundError, match="whisper-tiny") as error:
        models.retrieve("gpt-4")
    assert error.value.code == "model_not_found"


def test_an_answer_and_its_log_probabilities_equal_those_of_transformers(chat):
    tokenizer = transformers.AutoTokenizer.from_pretrained(CHAT)
    model = transformers.AutoModelForCausalLM.from_pretrained(CHAT, dtype=torch.float32)
    prompt = tokenizer.apply_chat_template(QUESTION, add_generation_prompt=True)["input_ids"]
    expected = model.generate(
        torch.tensor([prompt]),
        max_new_tokens=5,
        do_sample=False,
        output_logits=True,
        return_dict_in_generate=True,
    )
    answer = chat(max_tokens=5, logprobs=True, top_logprobs=3)
    choice = answer.choices[0]
    assert choice.message.content == tokenizer.decode(expected.sequences[0, len(prompt) :])
    assert (answer.usage.prompt_tokens, answer.usage.completion_tokens) == (len(prompt), 5)
    for entry, logits in zip(choice.logprobs.content, expected.logits, strict=True):
        values, ids = logits[0].log_softmax(0).topk(3)
        assert [other.token for other in entry.top_logprobs] == [tokenizer.decode([id]) for id in ids]
        assert [other.logprob for other in entry.top_logprobs] == pytest.approx(values.tolist(), abs=5e-3)
        assert (bytes(entry.bytes).decode(), entry.logprob) == (entry.token, entry.top_logprobs[0].logprob)


def test_a_stream_adds_up_to_the_whole_answer(chat):
    whole = chat(max_tokens=40)
    *chunks, last = chat(max_tokens=40, stream=True, stream_options={"include_usage": True})
    assert chunks[0].choices[0].delta.role == "assistant"
    assert (
        "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == whole.choices[0].message.content
    )
    assert [chunk.choices[0].finish_reason for chunk in chunks] == [None] * (len(chunks) - 1) + ["stop"]
    assert (last.choices, last.usage.total_tokens) == ([], whole.usage.total_tokens)
    assert last.usage.prompt_tokens_details.cached_tokens > 0


def test_an_emoji_that_spans_tokens_streams_whole(complete):
    prompt = "🦒🦒🦒🦒🦒🦒🦒"
    whole = complete(prompt, logprobs=0).choices[0]
    pieces = [chunk.choices[0].text for chunk in complete(prompt, stream=True)]
    assert whole.logprobs.tokens[0].startswith("bytes:") and whole.text.startswith("🦒")
    assert (len(pieces), pieces[0], "".join(pieces)) == (7, "", whole.text)


def test_text_parts_are_the_string_and_max_completion_tokens_holds(chat):
    parts = user([{"type": "text", "text": QUESTION[0]["content"]}])
    answer = chat(parts, max_tokens=openai.omit, max_completion_tokens=3)
    assert answer.choices[0].message.content == chat(max_tokens=3).choices[0].message.content
    assert (answer.choices[0].finish_reason, answer.usage.completion_tokens) == ("length", 3)


def test_stop_strings(chat, complete):
    choice = chat(stop=["of Fra"], max_tokens=40).choices[0]
    assert (choice.message.content, choice.finish_reason) == ("The capital ", "stop")
    chunks = [chunk.choices[0] for chunk in complete("1, 2, 3,", stop=" 6", stream=True, max_tokens=40)]
    assert ("".join(chunk.text for chunk in chunks), chunks[-1].finish_reason) == (" 4, 5,", "stop")


def test_choices_differ_and_a_seed_repeats_them(chat):
    first, again, other = (
        chat(user("Name a colour."), n=3, temperature=1.5, seed=seed) for seed in (7, 7, 70)
    )
    assert [choice.index for choice in first.choices] == [0, 1, 2]
    assert first.choices == again.choices != other.choices
    assert len({choice.message.content for choice in first.choices}) > 1


def test_bias_penalties_echo_and_several_prompts(complete):
    def ids(**options):
        return (
            complete("a a a a a a a", extra_body={"return_token_ids": True}, **options).choices[0].token_ids
        )

    assert ids(logit_bias={"1234": 100}) == [1234] * 6
    assert len(set(ids(max_tokens=12))) < len(
        set(ids(max_tokens=12, frequency_penalty=2, presence_penalty=2))
    )
    answer = complete(["1, 2, 3,", "a, b, c,"], echo=True, max_tokens=2)
    assert [choice.text for choice in answer.choices] == ["1, 2, 3, 4", "a, b, c, d,"]


def test_a_schema_is_enforced(chat):
    properties = {"city": {"enum": ["Paris", "Rome"]}, "large": {"type": "boolean"}}
    schema = {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
    answer = chat(
        max_tokens=60, response_format={"type": "json_schema", "json_schema": {"name": "a", "schema": schema}}
    )
    found = json.loads(answer.choices[0].message.content)
    assert (
        set(found) == set(properties)
        and found["city"] in ("Paris", "Rome")
        and isinstance(found["large"], bool)
    )


@pytest.mark.parametrize(
    ("options", "parameter"),
    [
        ({"messages": []}, "messages"),
        ({"temperature": "hot"}, "temperature"),
        ({"top_p": 2}, "top_p"),
        ({"n": 0}, "n"),
        ({"logit_bias": {"999999": 1}}, "logit_bias"),
        ({"top_logprobs": 2}, "top_logprobs"),
        ({"stream_options": True}, "stream_options"),
        ({"modalities": ["text", "audio"]}, "modalities"),
        ({"extra_body": {"guided_regex": "a+"}}, "guided_regex"),
        ({"functions": [{"name": "f"}]}, "functions"),
        ({"extra_body": {"model": WHISPER}}, "model"),
        (
            {"messages": user([{"type": "input_audio", "input_audio": {"data": "", "format": "wav"}}])},
            "messages",
        ),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(chat, options, parameter):
    with pytest.raises(openai.BadRequestError) as error:
        chat(**options)
    assert (error.value.param, error.value.type) == (parameter, "invalid_request_error")


def test_requests_as_clients_send_them(chat):
    expected = chat(max_tokens=40).choices[0].message.content
    extra = {
        "new_in_2031": {"a": 1},
        "min_tokens": 0,
        "functions": [],
        "stream_options": {"include_usage": True},
    }
    answer = chat(
        temperature="0", max_tokens=-1, reasoning_effort="low", store=True, stop="", extra_body=extra
    )
    assert (answer.choices[0].message.content, answer.choices[0].finish_reason) == (expected, "stop")


def test_echo_scores_the_prompt_as_transformers_does_though_it_is_remembered(complete):
    text = "The quick brown fox jumps over the lazy dog. " * 8
    ids = transformers.AutoTokenizer.from_pretrained(CHAT)(text, return_tensors="pt").input_ids
    model = transformers.AutoModelForCausalLM.from_pretrained(CHAT, dtype=torch.float32).requires_grad_(False)
    expected = model(ids).logits[0, :-1].log_softmax(-1).gather(1, ids[0, 1:, None])[:, 0].tolist()
    for limit in (0, 1):
        choice = complete(text, echo=True, logprobs=2, max_tokens=limit).choices[0]
        scores = choice.logprobs
        assert (scores.token_logprobs[0], scores.top_logprobs[0], len(scores.tokens)) == (
            None,
            None,
            ids.numel() + limit,
        )
        assert scores.token_logprobs[1 : ids.numel()] == pytest.approx(expected, abs=5e-3)
        assert all(map(choice.text.startswith, scores.tokens, scores.text_offset))
    chunks = [chunk.choices[0] for chunk in complete(text, echo=True, logprobs=2, max_tokens=1, stream=True)]
    assert [token for chunk in chunks for token in chunk.logprobs.tokens] == scores.tokens


def test_tokenize_and_detokenize(real_server):
    tokenizer = transformers.AutoTokenizer.from_pretrained(CHAT)
    text = "Héllo <|im_end|> 🦒"
    ids = real_server.ask("/tokenize", {"prompt": text})[1]["tokens"]
    assert ids == tokenizer(text).input_ids == real_server.ask("/tokenize", {"content": text})[1]["tokens"]
    assert real_server.ask("/detokenize", {"tokens": ids}) == (200, {"prompt": text, "content": text})
    begun = [*QUESTION, {"role": "assistant", "content": "It is"}]
    for messages, flag in [(QUESTION, "add_generation_prompt"), (begun, "continue_final_message")]:
        expected = tokenizer.apply_chat_template(messages, **{flag: True})["input_ids"]
        assert real_server.ask("/tokenize", {"messages": messages, flag: True})[1]["tokens"] == expected
    assert real_server.ask("/detokenize", {"tokens": [-1]})[1]["error"]["param"] == "tokens"


def test_an_image_is_refused(chat):
    with pytest.raises(openai.BadRequestError, match="takes no images"):
        chat(user([{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]))


def test_transcripts_in_every_format(transcribe):
    text = transcribe().text
    assert HEARD in text
    assert transcribe(response_format="text") == text + "\n"
    assert transcribe(response_format="srt").startswith("1\n00:00:00,0")
    assert transcribe(response_format="vtt").startswith("WEBVTT\n\n")

    report = transcribe(response_format="verbose_json", timestamp_granularities=["word", "segment"])
    assert (report.language, report.duration) == ("en", pytest.approx(len(speak(SENTENCE)) / RATE))
    assert " ".join(word.word for word in report.words) == report.text == text
    assert report.segments[0].id == 0 and 0 <= report.words[0].start < report.words[-1].end <= report.duration

    *deltas, done = transcribe(stream=True)
    assert (done.type, done.text, "".join(event.delta for event in deltas)) == (
        "transcript.text.done",
        text,
        text,
    )


def test_a_translation(real_server):
    file = encoded(speak(SENTENCE))
    report = real_server.client.audio.translations.create(
        model=WHISPER, file=file, response_format="verbose_json"
    )
    assert report.task == "translate" and HEARD in report.text


def test_opus_labelled_as_wav_and_silence(transcribe):
    assert HEARD in transcribe(encoded(speak(SENTENCE), "OGG", "OPUS")).text
    report = transcribe(encoded(np.zeros(int(1.2 * RATE))), response_format="verbose_json")
    assert (report.text, report.segments) == ("", [])


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"file": ("a.wav", b"")}, "is empty"),
        ({"language": "xx", "stream": True}, "no language 'xx'"),
        ({"temperature": 1.5}, "temperature"),
        ({"response_format": "diarized_json"}, "response_format"),
        ({"timestamp_granularities": ["word"]}, "verbose_json"),
        ({"include": ["logprobs"]}, "include"),
    ],
)
def test_bad_transcriptions_are_refused(transcribe, options, reason):
    with pytest.raises(openai.BadRequestError, match=reason):
        transcribe(**options)


def test_an_upload_cannot_name_a_file(transcribe, tmp_path):
    clip = tmp_path / "private.wav"
    clip.write_bytes(encoded(speak(SENTENCE))[1])
    for text in (str(clip), f"ffconcat version 1.0\nfile '{clip}'\n", f"#EXTM3U\n#EXTINF:4,\n{clip}\n"):
        with pytest.raises(openai.BadRequestError, match="not audio"):
            transcribe((str(clip), text.encode()))


def test_transcriptions_wait_their_turn_and_end_when_the_client_leaves(real_server, transcribe):
    before = real_server.metric("transcribed_seconds_total")
    long = transcribe(encoded(np.tile(speak(SENTENCE), 300)), stream=True)
    with ThreadPoolExecutor() as pool:
        short = pool.submit(transcribe)
        wait_until(lambda: real_server.metric("transcriptions_pending") == 2)
        long.close()
        assert HEARD in short.result().text
    assert real_server.metric("transcribed_seconds_total") - before == pytest.approx(
        len(speak(SENTENCE)) / RATE
    )
