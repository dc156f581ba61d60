"""Parakeet from a NeMo archive: a tar file of YAML, a pickle and a SentencePiece model."""

import os
import tarfile

import pytest
import sentencepiece
from safetensors.torch import load_file
from transformers.convert_slow_tokenizer import ParakeetConverter

from clips import speechlike
from stages import distance, transcribe
from writers import nemo_layout


@pytest.fixture(scope="module")
def pieces():
    return nemo_layout.train_pieces()


@pytest.fixture
def nemo(tiny, tmp_path, pieces):
    return lambda **changes: nemo_layout.convert(
        tiny("parakeet_tdt"), tmp_path / "tiny.nemo", pieces, **changes
    )


def test_it_matches_transformers_and_sentencepiece(ingot, tiny, nemo, pieces):
    golden = load_file(tiny("parakeet_tdt") / "golden.safetensors")
    report, stages = transcribe(ingot, nemo(), golden["waveform"], "--word-timestamps")
    assert distance(stages["logits"], golden["logits"]) < 5e-3
    spoken = [token for token in golden["greedy"][0].tolist() if token != 0]  # 0 is <unk>
    assert report["tokens"] == spoken
    expected = sentencepiece.SentencePieceProcessor(model_proto=pieces).decode(spoken)
    assert report["text"].split() == expected.split()
    words = [word for segment in report["segments"] for word in segment["words"]]
    assert words and all(0 <= word["start"] < word["end"] <= 4 for word in words)


def test_the_tokenizer_that_transformers_converts_gives_the_same_text(ingot, copy_of, pieces):
    folder = copy_of("parakeet_tdt")
    (ingot.folder / "pieces.model").write_bytes(pieces)
    converted = ParakeetConverter(str(ingot.folder / "pieces.model")).converted()
    converted.add_tokens(["<blank>"])
    converted.save(str(folder / "tokenizer.json"))
    report = transcribe(ingot, folder, speechlike(4))[0]
    assert len(report["text"]) > 10
    assert report["text"].split() == converted.decode(report["tokens"]).split()
    assert (
        ingot.json("tokenize", folder, "--prompt", "the ｒain")
        == converted.encode("the ｒain", add_special_tokens=False).ids
    )


def test_a_pickle_runs_nothing(ingot, nemo, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    message = ingot.refusal("export", nemo(extra={"hook": MakesFolder()}), "-o", tmp_path / "out.ingot")
    assert "mkdir" in message and "runs no code" in message
    assert not (tmp_path / "made").exists() and not (tmp_path / "out.ingot").exists()


def test_a_setting_that_would_change_the_result_is_refused(ingot, nemo, tmp_path):
    message = ingot.refusal(
        "export", nemo(encoder={"att_context_size": [70, 13]}), "-o", tmp_path / "out.ingot"
    )
    assert "encoder.att_context_size" in message


@pytest.mark.parametrize("kept", [0.001, 0.5, 0.95])
def test_a_truncated_archive_is_refused(ingot, nemo, tmp_path, kept):
    path = nemo()
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    assert "ownload it again" in ingot.refusal("export", path, "-o", tmp_path / "out.ingot")


def test_the_names_in_an_archive_are_never_paths(ingot, nemo, tmp_path):
    expected = ingot.export(nemo()).read_bytes()
    moved = tmp_path / "inner" / "tiny.nemo"
    moved.parent.mkdir()
    with tarfile.open(nemo()) as source, tarfile.open(moved, "w") as archive:
        for member in source:
            archive.addfile(member.replace(name="../" + member.name), source.extractfile(member))
        link = tarfile.TarInfo("model_config.yaml")
        link.type, link.linkname = tarfile.SYMTYPE, "../tiny.nemo"
        archive.addfile(link)
    before = set(tmp_path.rglob("*"))
    ingot.call("export", moved, "-o", "out.ingot", cwd=moved.parent)
    assert set(tmp_path.rglob("*")) - before == {moved.parent / "out.ingot"}
    assert (moved.parent / "out.ingot").read_bytes() == expected
