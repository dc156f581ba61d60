"""The loader hides a driver such as MoltenVK from a program that does not ask for portability drivers."""

import json
import os
from pathlib import Path


def test_a_portability_driver_is_found(ingot, monkeypatch, tmp_path):
    original = Path(os.environ["VK_DRIVER_FILES"])
    driver = json.loads(original.read_text())["ICD"]
    if "/" in driver["library_path"]:
        driver["library_path"] = str(original.parent / driver["library_path"])
    manifest = tmp_path / "portability.json"
    manifest.write_text(
        json.dumps({"file_format_version": "1.0.1", "ICD": driver | {"is_portability_driver": True}})
    )
    monkeypatch.setenv("VK_DRIVER_FILES", str(manifest))
    table = ingot.json("doctor", "--full", "--device", "vulkan", "--filter", "rope/")["table"]
    assert table["runs"] > 0 and table["failures"] == []
