"""Keyword arguments, and their way into the structs of ingot.h. One that is left out keeps its default."""

import ctypes
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from . import _structs
from ._audio import as_audio
from ._images import as_images
from ._library import InputError, PathLike, c_string, c_strings, library


class ExportOptions(TypedDict, total=False):
    """As the flags of `ingot export`."""

    quant: str
    embedding_quant: str
    encoder_quant: str
    tokenizer: PathLike
    params: PathLike
    chat_template: PathLike
    target: str
    group_size: int
    embedding_group_size: int
    encoder_group_size: int
    offsets: bool
    uniform: bool


class GenerateOptions(TypedDict, total=False):
    """As the flags of `ingot run`."""

    max_new_tokens: int
    temperature: float
    top_k: int
    top_p: float
    min_p: float
    repetition_penalty: float
    presence_penalty: float
    frequency_penalty: float
    seed: int
    stop: str | Sequence[str]
    raw: bool
    ignore_eos: bool
    images: Any  # one or a list: paths, files' bytes, Pillow's images or arrays
    low_detail: bool
    audio: Any  # one or a list: paths, arrays of samples at 16 kHz, or pairs of such an array and its rate
    logprobs: bool
    prompt_logprobs: bool
    top_logprobs: int


class EmbedOptions(TypedDict, total=False):
    """As the flags of `ingot embed`."""

    prompt_name: str
    prefix: str
    dimensions: int
    truncate: bool


class TranscribeOptions(TypedDict, total=False):
    """As the flags of `ingot transcribe`."""

    language: str
    prompt: str
    translate: bool
    word_timestamps: bool
    hotwords: str
    beam_size: int
    subtitles: Literal["srt", "vtt"]
    max_line_width: int
    max_line_count: int
    max_cue_seconds: float
    no_vad: bool
    separate_channels: bool
    delay_ms: int
    max_new_tokens: int


def filled(struct: Any, values: Mapping[str, object], known: Mapping[str, object]) -> Any:
    options = struct()
    init = getattr(library, f"ingot_{struct.__name__.removesuffix('Options').lower()}_options_init")
    init(ctypes.byref(options), ctypes.sizeof(options))
    for name, value in values.items():
        if name not in known:
            raise TypeError(f"there is no option {name!r}. Choose from {', '.join(known)}")
        if value is None:
            continue
        setattr(options, name, c_string(value) if isinstance(value, str | os.PathLike) else value)
        # ctypes drops the bits that do not fit.
        if isinstance(value, int) and getattr(options, name) != value:
            raise InputError(f"{name} cannot be {value}. Give a smaller number")
    return options


def export_options(values: ExportOptions) -> Any:
    return filled(_structs.ExportOptions, values, ExportOptions.__annotations__)


def load_options(exporting: ExportOptions, **values: object) -> Any:
    options = filled(_structs.LoadOptions, values, values)
    options.export_options = ctypes.pointer(export_options(exporting))
    return options


def generate_options(values: GenerateOptions) -> Any:
    options = filled(
        _structs.GenerateOptions,
        {**values, "stop": None, "images": None, "audio": None},
        GenerateOptions.__annotations__,
    )
    stop = values.get("stop") or []
    options.stops, options.stop_count = c_strings([stop] if isinstance(stop, str) else stop)
    if values.get("images") is not None:
        images = as_images(values["images"])
        options.images, options.image_count = images, len(images)
    if values.get("audio") is not None:
        options.audio, options.audio_count, options.sounds = as_audio(values["audio"])
    return options


def embed_options(values: EmbedOptions) -> Any:
    return filled(_structs.EmbedOptions, values, EmbedOptions.__annotations__)


def transcribe_options(values: TranscribeOptions) -> Any:
    return filled(_structs.TranscribeOptions, values, TranscribeOptions.__annotations__)
