import tempfile
from collections.abc import Mapping, Sequence
from ctypes import byref
from pathlib import Path
from typing import Any, Unpack

from ._job import Job
from ._library import InputError, PathLike, c_string, library
from ._options import ExportOptions, export_options


def export_checkpoint(source: PathLike, output: PathLike, **options: Unpack[ExportOptions]) -> Path:
    """Casts a checkpoint, a .pt2 archive or a hub name into an .ingot file, as `ingot export` does."""
    settings = export_options(options)
    Job[None]().run(lambda: library.ingot_export(c_string(source), c_string(output), byref(settings)))
    return Path(output)


def export(
    module: Any,
    example_inputs: Any,
    output: PathLike | None = None,
    *,
    example_kwargs: Mapping[str, Any] | None = None,
    dynamic_shapes: Any = None,
    **options: Unpack[ExportOptions],
) -> Path:
    """Captures a torch.nn.Module with torch.export, and casts it into an .ingot file.

    `example_inputs` is a tensor or a tuple of them. `output` defaults to the name of the module's class with
    .ingot, in the working folder. Sizes are fixed unless torch.export's `dynamic_shapes` frees them.
    """
    try:
        import torch
    except ImportError as error:
        raise ImportError("ingot.export() needs PyTorch. Install it with `pip install torch`") from error
    if not isinstance(module, torch.nn.Module):
        raise InputError(
            f"{module!r:.60} is no torch.nn.Module. For a checkpoint, use ingot.export_checkpoint()"
        )
    export_options(options)  # a misspelt option should not cost a trace
    name = type(module).__name__
    inputs = tuple(example_inputs) if isinstance(example_inputs, Sequence) else (example_inputs,)
    program = torch.export.export(module, inputs, dict(example_kwargs or {}), dynamic_shapes=dynamic_shapes)
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, f"{name}.pt2")
        torch.export.save(program, archive)
        return export_checkpoint(archive, f"{name}.ingot" if output is None else output, **options)
