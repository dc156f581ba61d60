"""Files, paths and locales as people have them: each gives the clean one's result, or names the cause."""

import json
import os
import shutil

import pytest

from mock_hub import Hub

SAVED_AS = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "UTF-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "a mark and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
}
TEMPLATE = "{% for message in messages %}\né {{ message.content }}\n{% endfor %}\n"
PROMPT = "The quick fox\njumps: é日本😀\n"


def answer(ingot, model, *prompt):
    flags = ["-n", 8, "--temperature", 0.5, "--seed", 1, "--ignore-eos", "--device", "cpu"]
    report = ingot.json("run", model, *(prompt or ["--prompt", PROMPT]), *flags)
    return report["prompt_tokens"], report["tokens"], report["text"]


@pytest.mark.parametrize("form", SAVED_AS)
def test_settings_templates_and_prompts_as_editors_save_them(ingot, chat_model, form):
    (chat_model / "chat_template.jinja").write_text(TEMPLATE, encoding="utf-8")
    expected = answer(ingot, chat_model)
    for path in [*chat_model.glob("*.json"), chat_model / "chat_template.jinja"]:
        path.write_bytes(SAVED_AS[form](path.read_text(encoding="utf-8")))
    (ingot.folder / "prompt").write_bytes(SAVED_AS[form](PROMPT))
    assert answer(ingot, chat_model, "--prompt-file", ingot.folder / "prompt") == expected


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_other_encodings_are_refused_by_name(ingot, chat_model, encoding):
    (chat_model / "chat_template.jinja").write_text(TEMPLATE, encoding=encoding)
    message = ingot.refusal("inspect", chat_model)
    assert "chat_template.jinja" in message and "as UTF-8, not as UTF-16" in message


@pytest.mark.parametrize("name", ["Mes modèles (2) {0} %s", "e\u0301 " + "日本語" * 25])
def test_any_name_for_a_folder_and_a_cache_behind_a_link(ingot, chat_model, name):
    expected = answer(ingot, chat_model)
    folder = shutil.copytree(chat_model, ingot.folder / name)
    (folder / "real cache").mkdir()
    ingot.cache = ingot.folder / "cache lié"
    ingot.cache.symlink_to(folder / "real cache")
    assert answer(ingot, folder) == expected
    assert len(ingot.json("cache", "clear")["files"]) == 1 and ingot.cache.is_symlink()


def test_a_folder_named_in_latin_1_still_gives_valid_json(ingot, tiny):
    folder = shutil.copytree(tiny("qwen2"), ingot.folder / os.fsdecode(b"caf\xe9"))
    report = ingot.call("inspect", folder, "--json", errors="surrogateescape").stdout
    assert json.loads(report)["task"]["name"] == "caf\ufffd"


def test_the_longest_name_that_a_file_can_have(ingot, tiny):
    output = ingot.folder / ("n" * 249 + ".ingot")
    ingot.call("export", tiny("qwen2"), "-o", output)
    ingot.call("inspect", output, "--verify")


@pytest.mark.parametrize("linked", [".", "models--acme--tiny/blobs", "models--acme--tiny/snapshots"])
def test_a_download_into_folders_that_are_links(ingot, chat_model, monkeypatch, linked):
    link, target = ingot.folder / "mon hub" / linked, ingot.folder / "autre disque" / "é"
    target.mkdir(parents=True)
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(target)
    with Hub({path.name: path.read_bytes() for path in chat_model.iterdir()}) as hub:
        for variable in ("HF_TOKEN", "HF_HUB_OFFLINE", "HTTP_PROXY", "http_proxy"):
            monkeypatch.delenv(variable, raising=False)
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("HF_HOME", str(ingot.folder))
        monkeypatch.setenv("HF_HUB_CACHE", str(ingot.folder / "mon hub"))
        assert answer(ingot, "acme/tiny") == answer(ingot, chat_model)


def test_the_locale_changes_nothing(ingot, chat_model, monkeypatch):
    """German has a decimal comma and Turkish another capital I. Those not installed count as misspelt."""
    expected = answer(ingot, chat_model), ingot.export(chat_model).read_bytes()
    for locale in ("C", "de_DE.UTF-8", "tr_TR.ISO-8859-9", "nonsense"):
        monkeypatch.setenv("LC_ALL", locale)
        assert (answer(ingot, chat_model), ingot.export(chat_model).read_bytes()) == expected
