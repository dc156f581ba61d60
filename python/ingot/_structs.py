"""The structs of ingot.h. Each has that header's name in CamelCase, without the prefix."""

from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_char_p,
    c_double,
    c_float,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_void_p,
)
from typing import Any


def fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


def array(kind: Any, name: str, count: str) -> list[tuple[str, Any]]:
    return [(name, POINTER(kind)), (count, c_size_t)]


SIZE = fields(c_size_t, "size")
TOKENS = array(c_int32, "tokens", "token_count")


class Text(Structure):
    _fields_ = [("data", c_void_p), ("length", c_size_t)]


class ExportOptions(Structure):
    _fields_ = [
        *SIZE,
        *fields(c_char_p, "quant embedding_quant encoder_quant tokenizer params target"),
        *fields(c_int32, "group_size embedding_group_size encoder_group_size offsets uniform"),
        ("chat_template", c_char_p),
    ]


class LoadOptions(Structure):
    _fields_ = [
        *SIZE,
        ("device", c_char_p),
        ("export_options", POINTER(ExportOptions)),
        *fields(c_int32, "threads context batch int8_cache"),
        ("split", c_char_p),
    ]


class ModelInfo(Structure):
    _fields_ = [
        *SIZE,
        ("device", c_char_p),
        *fields(c_int32, "abilities context"),
        *array(c_char_p, "input_names", "input_count"),
        *array(c_char_p, "output_names", "output_count"),
    ]


class Tensor(Structure):
    _fields_ = [
        *fields(c_int32, "type rank"),
        ("shape", POINTER(c_int64)),
        ("data", c_void_p),
        ("bytes", c_size_t),
    ]


class Outputs(Structure):
    _fields_ = [*SIZE, *array(Tensor, "tensors", "count")]


class ScoredToken(Structure):
    _fields_ = [("token", c_int32), ("log_probability", c_float)]


class TokenScore(Structure):
    _fields_ = [
        ("token", c_int32),
        ("log_probability", c_float),
        *array(ScoredToken, "likeliest", "likeliest_count"),
    ]


SCORES = array(TokenScore, "scores", "score_count")


class Piece(Structure):
    _fields_ = [*SIZE, *fields(Text, "text reasoning"), *TOKENS, *SCORES]


PieceHandler = CFUNCTYPE(c_int, POINTER(Piece), c_void_p)


class Image(Structure):
    _fields_ = [("data", c_char_p), ("bytes", c_size_t), *fields(c_int32, "width height")]


class Audio(Structure):
    _fields_ = [("path", c_char_p), ("samples", c_void_p), ("count", c_size_t), ("rate", c_int32)]


class GenerateOptions(Structure):
    _fields_ = [
        *SIZE,
        ("on_piece", PieceHandler),
        *fields(c_void_p, "user_data cancellation"),
        *array(c_char_p, "stops", "stop_count"),
        *fields(c_double, "temperature top_p min_p repetition_penalty presence_penalty frequency_penalty"),
        ("seed", c_int64),
        *fields(c_int32, "top_k max_new_tokens raw ignore_eos"),
        *array(Image, "images", "image_count"),
        ("low_detail", c_int32),
        *array(Audio, "audio", "audio_count"),
        *fields(c_int32, "logprobs prompt_logprobs top_logprobs"),
    ]


class Answer(Structure):
    _fields_ = [
        *SIZE,
        *fields(Text, "text reasoning tool_calls"),
        *TOKENS,
        *array(c_int32, "prompt_tokens", "prompt_token_count"),
        *fields(c_double, "prefill_seconds decode_seconds"),
        *fields(c_int32, "finish reused_tokens"),
        *SCORES,
        *array(TokenScore, "prompt_scores", "prompt_score_count"),
    ]


class EmbedOptions(Structure):
    _fields_ = [
        *SIZE,
        ("cancellation", c_void_p),
        *fields(c_char_p, "prompt_name prefix"),
        *fields(c_int32, "dimensions truncate"),
    ]


class Embeddings(Structure):
    _fields_ = [*SIZE, ("values", c_void_p), *fields(c_size_t, "count dimensions token_count")]


class Word(Structure):
    _fields_ = [*SIZE, *fields(c_double, "start end"), ("text", Text), ("confidence", c_double)]


class Segment(Structure):
    _fields_ = [
        *SIZE,
        *fields(c_double, "start end"),
        ("text", Text),
        *TOKENS,
        *array(POINTER(Word), "words", "word_count"),
        ("confidence", c_double),
        ("channel", c_int32),
    ]


SegmentHandler = CFUNCTYPE(c_int, POINTER(Segment), c_void_p)


class TranscribeOptions(Structure):
    _fields_ = [
        *SIZE,
        ("on_segment", SegmentHandler),
        *fields(c_void_p, "user_data cancellation"),
        *fields(c_char_p, "language prompt"),
        *fields(c_int32, "translate word_timestamps delay_ms max_new_tokens"),
        ("hotwords", c_char_p),
        *fields(c_int32, "beam_size no_vad separate_channels"),
        ("subtitles", c_char_p),
        *fields(c_int32, "max_line_width max_line_count"),
        ("max_cue_seconds", c_double),
    ]


class Transcript(Structure):
    _fields_ = [
        *SIZE,
        ("text", Text),
        ("language", c_char_p),
        ("audio_seconds", c_double),
        *array(POINTER(Segment), "segments", "segment_count"),
        ("skipped_seconds", c_double),
        ("subtitles", Text),
    ]


NoticeHandler = CFUNCTYPE(None, c_char_p, c_void_p)
