"""The published whisper-tiny on recordings with music, noise and pauses, and the controls of `transcribe`.

INGOT_SPEECH_MODEL may name another model, such as a Parakeet, for the tests that hold for any.
"""

import json
import os
import re
import subprocess
import threading
import time

import numpy as np
import psutil
import pytest
import soundfile
import soxr

from inputs.recordings import RATE, Clip, joined, music, noise, talk, word_errors, words_of
from meetings import clips, cues_of, pcm16, say, share_of_good_starts, silence, timed_words
from program import PROGRAM, Ingot

MODEL = os.environ.get("INGOT_SPEECH_MODEL", "openai/whisper-tiny")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    if MODEL.endswith(".ingot"):
        yield MODEL
        return
    file = Ingot(tmp_path_factory.mktemp("speech")).export(MODEL, "--quant", "int8")
    yield file
    file.unlink()


@pytest.fixture
def run(ingot, model):
    def call(samples, *flags, **options):
        soundfile.write(path := ingot.folder / "talk.wav", samples, RATE, subtype="FLOAT")
        return ingot.call("transcribe", model, path, "--device", "cpu", *flags, **options)

    return call


@pytest.fixture
def hear(run):
    return lambda samples, *flags: json.loads(run(samples, "--json", *flags).stdout)


def assert_heard(recording, text):
    """A lost or invented sentence is beyond this, and whisper-tiny's slips are not."""
    assert word_errors(recording, text) <= 0.12 * len(recording.words) + 1, text


def test_a_meeting_with_music_noise_and_faint_speech(run, hear):
    recording = talk(clips(), 200, seed=1, eventful=True)
    result = run(recording.samples, "--json", "--word-timestamps")
    report = json.loads(result.stdout)
    assert report["language"] in ("en", None)
    assert_heard(recording, report["text"])
    assert share_of_good_starts(recording, report) >= 0.95
    for word in timed_words(report):
        assert any(
            each.start - 0.5 < word["start"] <= word["end"] < each.end + 0.5 for each in recording.utterances
        )
        assert 0 <= word["confidence"] <= 1
    spoken = sum(each.end - each.start for each in recording.utterances)
    assert 0.7 < report["skipped"] / (report["duration"] - spoken) < 1
    assert f"skipped {report['skipped']:.1f} s" in result.stderr and "--no-vad" in result.stderr

    # Without word times too, no segment lasts through a break.
    for segment in hear(recording.samples)["segments"]:
        within = sum(
            max(min(each.end, segment["end"]) - max(each.start, segment["start"]), 0)
            for each in recording.utterances
        )
        assert within > 0.6 * (segment["end"] - segment["start"]) and "words" not in segment


def test_a_batch_gives_the_words_of_one_window_after_another(hear):
    recording = talk(clips(), 80)
    together, in_turn = (hear(recording.samples, *flags)["text"] for flags in ([], ["--batch", 1]))
    assert_heard(recording, together)
    assert word_errors(recording, together) <= word_errors(recording, in_turn)


def test_a_clip_after_silence_starts_there(run, hear):
    samples = joined([silence(12), clips()[0], silence(3)]).samples
    assert cues_of(run(samples, "--format", "srt").stdout)[0][0] == pytest.approx(12, abs=0.2)
    assert hear(samples)["segments"][0]["start"] == pytest.approx(12, abs=0.2)


def test_long_pauses_lose_no_sentence(hear):
    recording = joined([part for clip in clips()[:4] for part in (clip, silence(7))])
    assert_heard(recording, hear(recording.samples)["text"])


def test_a_voice_46_db_below_another_is_heard(hear):
    first, second = clips()[:2]
    recording = joined([first, noise(40, 2e-5), Clip(0.005 * second.samples, second.text), silence(1)])
    assert hear(recording.samples)["segments"][-1]["end"] == pytest.approx(
        recording.utterances[1].end, abs=0.5
    )


def test_music_alone_gives_no_words_and_says_what_was_skipped(run):
    result = run(music(20))
    assert result.stdout == "\n" and "skipped 20.0 s" in result.stderr and "--no-vad" in result.stderr
    assert json.loads(run(music(3), "--no-vad", "--json").stdout)["skipped"] == 0


@pytest.mark.parametrize(("width", "lines", "seconds"), [(42, 2, 7), (20, 1, 2)])
def test_subtitles_keep_their_limits_in_every_format_of_one_pass(ingot, run, width, lines, seconds):
    recording = joined([part for clip in clips()[:5] for part in (clip, silence(0.5))])
    limits = ["--max-line-width", width, "--max-line-count", lines, "--max-cue-seconds", seconds] * (
        width != 42
    )
    assert (
        run(recording.samples, "--format", "srt,vtt,text,json", "--output-dir", ingot.folder, *limits).stdout
        == ""
    )
    srt, vtt, text, report = (
        (ingot.folder / f"talk.{end}").read_text() for end in ("srt", "vtt", "txt", "json")
    )
    cues = cues_of(srt)
    assert cues == cues_of(vtt) and json.loads(report)["text"] == text.strip()
    assert " ".join(line for *_, own in cues for line in own).split() == text.split()
    assert all(end - start <= seconds + 1e-3 and len(own) <= lines for start, end, own in cues)
    assert max(len(line) for *_, own in cues for line in own) <= width
    assert (np.diff([time for cue in cues for time in cue[:2]]) >= 0).all()
    assert all(min(abs(start - each.start) for start, *_ in cues) <= 0.2 for each in recording.utterances)


def test_a_call_with_a_speaker_on_each_channel(run, hear):
    first, second, third = clips()[:3]
    left = joined([first, 0 * second.samples, third])
    # The answer starts before the question has ended.
    right = joined([0 * first.samples[:-RATE], second, silence(1), 0 * third.samples])
    samples = np.stack([left.samples, right.samples], 1)
    segments = hear(samples, "--channels", "separate")["segments"]
    for channel, recording in enumerate([left, right], 1):
        assert_heard(recording, "".join(each["text"] for each in segments if each["channel"] == channel))
    lines = run(samples, "--channels", "separate").stdout.splitlines()
    assert [line[:4] for line in lines] == ["[1] ", "[2] ", "[1] "]


def test_hotwords_decide_a_spelling(hear):
    samples = say("I sent the letter to Katherine and Steven this morning.")
    assert "Kathryn" not in hear(samples)["text"]
    assert "Kathryn" in hear(samples, "--hotwords", "Kathryn, Stephen")["text"]


def test_noise_lowers_the_confidence(hear):
    clean = clips()[1].samples
    noisy = clean + noise(len(clean) / RATE + 1, 0.7 * clean.std())[: len(clean)]
    sure, unsure = (hear(samples)["segments"][0]["confidence"] for samples in (clean, noisy))
    assert 0 < unsure < sure <= 1


def test_live_words_come_while_their_sentence_goes_on_and_never_change(model):
    longest = sorted(clips(), key=lambda clip: -len(clip.samples))
    recording = joined([silence(0.3), longest[0], silence(1), longest[-1]])
    data = pcm16(soxr.resample(recording.samples, RATE, 44100))
    command = [
        PROGRAM,
        "transcribe",
        model,
        "-",
        "--stream",
        "--raw-format",
        "s16le",
        "--rate",
        44100,
        "--device",
        "cpu",
    ]
    pipe, shown = subprocess.PIPE, []
    with subprocess.Popen(
        list(map(str, command)), stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0
    ) as process:
        reader = threading.Thread(target=lambda: shown.extend(iter(lambda: process.stdout.read(4096), b"")))
        reader.start()
        # Odd sizes split samples. However slow the model is, it catches up before the next.
        for at in range(0, len(data), 44101):
            process.stdin.write(data[at : at + 44101])
            await_idle(process)
        process.stdin.close()
        reader.join()
        assert process.wait() == 0, process.stderr.read()
    assert_heard(recording, b"".join(shown).decode())
    assert 0 < len(words_of(shown[0].decode())) < len(words_of(longest[0].text))


def await_idle(process):
    used = None
    while used != (used := psutil.Process(process.pid).cpu_times()[:2]):
        time.sleep(0.06)


def test_a_long_monologue_is_streamed_whole(run):
    recording = joined([Clip(clip.samples[: -RATE // 10], clip.text) for clip in clips()[:11]])
    text = run(recording.samples, "--stream", "--format", "vtt").stdout
    assert_heard(recording, " ".join(line for *_, own in cues_of(text) for line in own))
    assert not re.search(r"\w[.?!]\w", re.sub(r".*-->.*", "", text))
