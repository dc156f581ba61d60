"""The Python package, and through it the C API, against PyTorch and transformers."""

import ctypes
import json
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import numpy as np
import pydantic
import pytest
import soundfile
import soxr
import torch
import transformers
from safetensors.torch import load_file

from clips import spoken, write_clip
from embedded import ROOT, import_package, run
from exported import Function
from inputs.synthetic_speech import speak
from scripted_model import ANSWER
from stages import END_TOKEN
from test_assistant import TEMPLATES
from test_voxtral_prompts import with_tekken
from writers import nemo_layout

api = import_package()
QUICK = {"device": "cpu", "threads": 1}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("INGOT_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def talker(scripted):
    return api.Model(scripted, context=100_000, **QUICK)


def tokens_of(segments):
    return [token for segment in segments for token in segment.tokens]


def test_its_structs_are_those_of_the_header(tmp_path):
    checks = ["#include <ingot/ingot.h>"]
    for name, struct in vars(api._structs).items():
        if isinstance(struct, type) and hasattr(struct, "_fields_"):
            c_name = "ingot" + "".join(
                f"_{letter.lower()}" if letter.isupper() else letter for letter in name
            )
            checks.append(f'_Static_assert(sizeof({c_name}) == {ctypes.sizeof(struct)}, "");')
            for field, _ in struct._fields_:
                checks.append(
                    f'_Static_assert(offsetof({c_name}, {field}) == {getattr(struct, field).offset}, "");'
                )
    assert len(checks) > 80
    run("cc", "-fsyntax-only", "-I", ROOT / "include", "-x", "c", "-", text="\n".join(checks))


def test_ids_continue_as_in_transformers(tiny, device):
    golden = load_file(tiny("llama31") / "golden.safetensors")
    prompt, expected = golden["input_ids"][0].numpy(), golden["greedy"][0].tolist()
    with api.Model(tiny("llama31"), device=device, context=256, batch=2) as model:

        def extend(_):
            return model.generate(
                prompt, max_new_tokens=len(expected) - len(prompt), temperature=0, ignore_eos=True
            )

        with ThreadPoolExecutor(3) as pool:
            answers = list(pool.map(extend, range(3)))
    assert [answer.prompt_tokens + answer.tokens for answer in answers] == [expected] * 3
    assert answers[0].finish_reason == "length"
    with pytest.raises(api.InputError, match="closed"):
        model.generate(prompt)


def test_prompts_and_sampling_are_those_of_the_command_line(chat_model, ingot, caplog):
    model = api.Model(chat_model, quant="int8", **QUICK)
    assert "Exporting" in caplog.text
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Why?"}]
    template = transformers.AutoTokenizer.from_pretrained(chat_model).apply_chat_template
    expected = template(messages, add_generation_prompt=True)["input_ids"]
    assert model.generate(messages, max_new_tokens=0).prompt_tokens == expected
    for raw in [], ["--raw"]:
        flags = [
            "--quant",
            "int8",
            "--prompt",
            "Why?",
            "-n",
            9,
            "--top-k",
            20,
            "--seed",
            7,
            "--device",
            "cpu",
            *raw,
        ]
        report = ingot.json("run", chat_model, *flags)
        answer = model.generate("Why?", max_new_tokens=9, top_k=20, seed=7, raw=bool(raw))
        assert [answer.prompt_tokens, answer.tokens, answer.text] == [
            report[key] for key in ("prompt_tokens", "tokens", "text")
        ]


def test_pieces_make_up_the_answer(talker):
    pieces = list(talker.stream("Hi"))
    assert "".join(piece.reasoning for piece in pieces) == ANSWER[1]
    assert "".join(piece.text for piece in pieces) == ANSWER[3]
    assert tokens_of(pieces) == talker.generate("Hi").tokens
    stopped = talker.generate("Hi", stop="é")
    assert (stopped.text, stopped.finish_reason) == ("Caf", "stop")


def test_an_answer_follows_a_schema(talker):
    schema = {
        "type": "object",
        "properties": {"ok": {"enum": [1, 2]}},
        "required": ["ok"],
        "additionalProperties": False,
    }
    form = {"type": "json_schema", "json_schema": {"name": "verdict", "schema": schema}}
    answer = talker.generate(
        [{"role": "user", "content": "Hi"}], chat={"response_format": form}, max_new_tokens=200
    )
    assert json.loads(answer.text) in ({"ok": 1}, {"ok": 2})


@pytest.mark.parametrize("way", ["event", "ctrl-c", "callback", "close"])
def test_an_endless_answer_can_be_stopped(talker, way):
    """The model answers one at a time, so the next answer shows that this one has ended."""
    cancel = threading.Event()
    if way == "event":
        threading.Timer(0.05, cancel.set).start()
        with pytest.raises(api.CancelledError):
            talker.generate("forever", cancel=cancel)
    elif way == "ctrl-c":
        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            talker.generate("forever")
        signal.signal(signal.SIGINT, previous)
    elif way == "callback":
        with pytest.raises(ZeroDivisionError):
            talker.generate("forever", on_piece=lambda _: 1 / 0)
    else:
        assert next(talker.stream("forever")).text == "<again>"
    deadline = threading.Event()
    threading.Timer(2, deadline.set).start()
    assert talker.generate("Hi", cancel=deadline).text == ANSWER[3]


def test_mistakes_are_named(talker, tiny, tmp_path):
    for mistake, part in [
        (lambda: api.Model(tmp_path / "absent.ingot"), "no such file"),
        (lambda: api.Model(tiny("llama31"), quant="int9"), "no format int9"),
        (lambda: api.Model(tiny("llama31"), target="tpu"), "no target tpu"),
        (lambda: api.Model(tiny("llama31"), device="abacus"), "abacus"),
        (lambda: api.Model(tmp_path / "absent", device="abacus"), "abacus"),
        (lambda: api.Model(tiny("llama31"), context=-1), "context"),
        (lambda: api.export_checkpoint(tiny("llama31"), ""), "output is empty"),
        (lambda: talker.generate([1, 2**32 + 1]), "token ids"),
        (lambda: talker.generate([1, 9999]), "9999"),
        (lambda: talker.generate([]), "empty"),
        (lambda: talker.generate("a\0b"), "zero byte"),
        (lambda: talker.generate("Hi", top_p=2), "top.p"),
        (lambda: talker.generate("Hi", max_new_tokens=2**32), "max_new_tokens"),
        (lambda: talker.generate([{"role": "user", "content": "Hi"}], chat={"seed": 1}), "seed"),
        (lambda: talker.transcribe(np.zeros(9)), "cannot transcribe"),
        (lambda: talker.call(), "cannot be called"),
    ]:
        with pytest.raises(api.InputError, match=part):
            mistake()
    with pytest.raises(TypeError, match="max_new_tokens"):
        talker.generate("Hi", max_tokens=3)


def test_an_endless_call_is_cancelled(tmp_path, device):
    def body(self, x):
        self.calls.add_(1)
        return torch.while_loop(lambda y: y.sum() > 0, lambda y: (y * 1,), (x,))[0], self.calls * 1

    path = api.export(Function(body, calls=torch.zeros(())), (-torch.ones(2),), tmp_path / "loop.ingot")
    model, cancel = api.Model(path, device=device), threading.Event()
    threading.Timer(0.2, cancel.set).start()
    with pytest.raises(api.CancelledError):
        model.call(torch.ones(2).numpy(), cancel=cancel)
    assert model.output_names == ["output_0", "output_1"]
    assert model.call(-torch.ones(2).numpy())[1] == 1, "a cancelled call changes no buffer"


def test_a_module_is_exported_and_called(tmp_path, device):
    def body(self, x, ids):
        self.total.add_(x.sum())
        y = self.linear(x) + self.table[ids]
        return y, y.argmax(-1), y > 0, (x * 2).to(torch.bfloat16), self.total * 1

    torch.manual_seed(0)
    module = Function(body, linear=torch.nn.Linear(4, 3), table=torch.randn(9, 3), total=torch.zeros(()))
    rows = {0: torch.export.Dim("rows")}
    example = (torch.randn(2, 4), torch.tensor([1, 2]))
    path = api.export(module, example, tmp_path / "module.ingot", dynamic_shapes=((rows, rows),))
    model = api.Model(path, device=device)
    x, ids = torch.randint(-8, 8, (4, 5)).float().T, torch.tensor([8, 0, 3, 3, 1])
    for _ in range(2):
        outputs = model.call(x.numpy(), **{model.input_names[1]: ids.tolist()})
        for found, wanted in zip(outputs, module(x, ids), strict=True):
            wanted = wanted.detach().float() if wanted.is_floating_point() else wanted
            torch.testing.assert_close(torch.from_numpy(found), wanted, atol=1e-4, rtol=1e-4)
    model.reset()
    assert model.call(x, ids)[-1] == x.sum().item() != 0
    for inputs in [x], [x, ids, ids], [x[:, :3], ids], [x.numpy().astype(complex), ids]:
        with pytest.raises(api.InputError):
            model.call(*inputs)


def test_importing_it_leaves_torch_alone():
    variables = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    assert (
        run(sys.executable, "-c", "import ingot, sys; print('torch' in sys.modules)", env=variables)
        == "False\n"
    )


def test_whisper_hears_files_and_samples_at_any_rate(ingot, tmp_path):
    sentence = "The weather is very nice today, and we are going to the park."
    model = api.Model("openai/whisper-tiny", device="cpu")
    segments = []
    path = write_clip(tmp_path / "clip.wav", speak(sentence))
    heard = model.transcribe(path, word_timestamps=True, on_segment=segments.append)
    assert "we are going to the park" in heard.text and heard.language == "en" and heard.segments == segments
    assert "".join(word.text for segment in segments for word in segment.words).strip() == heard.text
    report = ingot.json("transcribe", "openai/whisper-tiny", path, "--word-timestamps", "--device", "cpu")
    assert (heard.text, tokens_of(segments)) == (report["text"], report["tokens"])
    flags = ["--format", "vtt", "--max-line-width", 20, "--device", "cpu"]
    subtitles = ingot.call("transcribe", "openai/whisper-tiny", path, *flags).stdout
    assert model.transcribe(path, subtitles="vtt", max_line_width=20).subtitles == subtitles
    assert "-->" in subtitles and heard.subtitles == ""
    for wrong in ({"subtitles": "ass"}, {"subtitles": "srt", "max_cue_seconds": float("nan")}):
        with pytest.raises(api.InputError, match=list(wrong)[-1]):
            model.transcribe(path, **wrong)
    cancel = threading.Event()
    cancel.set()
    with pytest.raises(api.CancelledError):
        model.transcribe(path, cancel=cancel)
    listener = model.listen(language="en")
    early = listener.feed(np.concatenate([speak(sentence), np.zeros(16000, "f")]))
    assert "going to the park" in model.transcribe(path, beam_size=2, hotwords="park").text
    assert "going to the park" in listener.finish().text == "".join(each.text for each in early).strip()
    soundfile.write(call := tmp_path / "call.wav", speak(sentence)[:, None] * [0, 1], 16000)
    apart = model.transcribe(call, separate_channels=True)
    assert {each.channel for each in apart.segments} == {2} and apart.skipped_seconds == apart.audio_seconds
    assert 0 < heard.segments[0].words[0].confidence < 1 and 0 < heard.segments[0].confidence < 1
    resampled = model.transcribe(soxr.resample(speak(sentence), 16000, 44100), rate=44100, language="en")
    assert "we are going to the park" in resampled.text
    assert resampled.audio_seconds == pytest.approx(heard.audio_seconds, abs=1e-3)


def test_voxtral_answers_about_audio_and_transcribes_with_one_handle(ingot, copy_of):
    folder = copy_of("voxtral")
    with_tekken(folder, {"chunk_length_s": 30.0})
    path, clip = ingot.export(folder), write_clip(ingot.folder / "clip.wav", spoken(2))
    flags = ["--prompt", "Who speaks?", "-n", 6, "--temperature", 0, "--device", "cpu"]
    expected = ingot.json("run", path, "--audio", clip, *flags)
    model = api.Model(path, context=512, **QUICK)
    for audio in (clip, spoken(2), [(spoken(2), 16000)]):
        assert (
            model.generate("Who speaks?", audio=audio, max_new_tokens=6, temperature=0).tokens
            == expected["tokens"]
        )
    assert (
        tokens_of(model.transcribe(clip, max_new_tokens=6).segments)
        == ingot.json("transcribe", path, clip, "-n", 6, "--device", "cpu")["tokens"]
    )
    with pytest.raises(api.InputError, match="lasts over the 30 s"):
        model.generate("Who speaks?", audio=spoken(45))


def test_live_audio_gives_the_tokens_of_transformers(tiny):
    golden = load_file(tiny("voxtral_realtime") / "golden.safetensors")
    expected = golden["greedy"][0, golden["input_ids"].shape[1] :].tolist() + [END_TOKEN]
    model = api.Model(tiny("voxtral_realtime"), **QUICK)
    with model.listen() as abandoned:
        abandoned.feed(spoken(1))
        with pytest.raises(api.BusyError):
            model.transcribe(spoken(1))
    with pytest.raises(api.InputError, match="NaN"):
        model.listen().feed([0.0, np.nan])
    listener = model.listen()
    early = [
        segment for part in np.array_split(golden["waveform"].numpy(), 37) for segment in listener.feed(part)
    ]
    segments = listener.finish().segments
    assert early and segments[: len(early)] == early
    assert tokens_of(segments) == expected[: expected.index(END_TOKEN)]


def test_an_exception_from_another_library_is_caught(tiny, tmp_path):
    """yaml-cpp throws through the system's C++ library, and Ingot catches with its own."""
    path = nemo_layout.convert(tiny("parakeet_tdt"), tmp_path / "tiny.nemo", nemo_layout.train_pieces())
    assert api.Model(path, **QUICK).transcribe(spoken(4)).text
    path.write_bytes(path.read_bytes().replace(b"\nencoder:", b"\n]ncoder:"))
    with pytest.raises(api.InputError, match="not valid YAML"):
        api.Model(path)


def test_tokenize_and_log_probabilities_equal_those_of_transformers(chat_model):
    tokenizer = transformers.AutoTokenizer.from_pretrained(chat_model)
    reference = transformers.AutoModelForCausalLM.from_pretrained(chat_model, dtype=torch.float32)
    with api.Model(chat_model, quant="f32", **QUICK) as model:
        ids = model.tokenize("Why is the sky blue? 😀")
        assert ids == tokenizer("Why is the sky blue? 😀", add_special_tokens=False).input_ids
        assert model.detokenize([1, *ids]) == tokenizer.decode([1, *ids])
        expected = reference(torch.tensor([ids])).logits[0].detach()
        for _ in range(2):  # the second finds the prompt remembered
            pieces = []
            options = {
                "logprobs": True,
                "prompt_logprobs": True,
                "top_logprobs": 3,
                "on_piece": pieces.append,
            }
            answer = model.generate(ids, max_new_tokens=1, temperature=0, ignore_eos=True, **options)
            for score, token, row in zip(
                answer.prompt_logprobs, ids[1:], expected.log_softmax(-1)[:-1], strict=True
            ):
                assert (score.token, score.logprob) == (token, pytest.approx(row[token].item(), abs=1e-4))
                assert list(score.top) == row.topk(3).indices.tolist()
            (score,) = answer.logprobs
            drawable = expected[-1, : len(tokenizer)].log_softmax(-1)
            assert score.logprob == pytest.approx(drawable.max().item(), abs=1e-4) and pieces[0].logprobs == [
                score
            ]


def test_pydantic_models_as_schemas_and_tools(scripted, tmp_path):
    class Weather(pydantic.BaseModel):
        """Tells the weather."""

        city: Literal["Oslo"]

    (tmp_path / "tools.jinja").write_text(TEMPLATES["tagged"])
    with api.Model(scripted, chat_template=tmp_path / "tools.jinja", **QUICK) as model:
        assert model.generate("Hi", schema=Weather, temperature=0).parsed == Weather(city="Oslo")
        assert model.generate("Hi", schema={"const": [1]}, temperature=0).parsed == [1]
        assert model.generate("Hi", schema=Weather, temperature=0, max_new_tokens=4).parsed is None
        one = {"tool_choice": "required", "parallel_tool_calls": False}
        answer = model.generate("Hi", tools=[Weather], chat=one, temperature=0)
        (call,) = answer.tool_calls
        assert (call.name, call.parsed) == ("Weather", Weather(city="Oslo"))
        later = model.generate(
            [answer.message, call.result({"rain": False})], tools=[Weather], max_new_tokens=0
        )
        assert '"Oslo"}}\n</tool_call><end>[tool]{"rain": false}' in model.detokenize(later.prompt_tokens)
