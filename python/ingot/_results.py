"""What models give, copied out of the library's memory. Fields go by name only, so that more can come."""

import ctypes
import json
import secrets
from dataclasses import dataclass, field
from typing import Any, Literal

FINISH_LENGTH = 2


@dataclass(frozen=True, kw_only=True)
class TokenScore:
    """Log-probabilities are the model's own, before temperature, penalties and schemas."""

    token: int
    logprob: float
    top: dict[int, float]  # the likeliest tokens in its place, from the top


@dataclass(frozen=True, kw_only=True)
class Piece:
    """What a token adds to an answer."""

    text: str
    reasoning: str
    tokens: list[int]
    logprobs: list[TokenScore] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class ToolCall:
    name: str
    arguments: str  # JSON
    id: str = field(default_factory=lambda: f"call_{secrets.token_hex(12)}", compare=False)
    # The arguments as a dict, or as an instance of the tool if that is a pydantic model and they are valid.
    parsed: Any = field(default=None, compare=False)

    def result(self, content: object) -> dict[str, Any]:
        """The message that answers this call."""
        text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
        return {"role": "tool", "tool_call_id": self.id, "content": text}


@dataclass(frozen=True, kw_only=True)
class Answer:
    text: str
    reasoning: str
    tool_calls: list[ToolCall]
    tokens: list[int]
    prompt_tokens: list[int]
    finish_reason: Literal["stop", "length"]
    reused_tokens: int  # of the prompt, which an earlier call had computed
    prefill_seconds: float
    decode_seconds: float
    logprobs: list[TokenScore] = field(default_factory=list)
    prompt_logprobs: list[TokenScore] = field(default_factory=list)  # of all its tokens but the first
    parsed: Any = None  # with a schema, unless the answer was cut or is a call

    @property
    def message(self) -> dict[str, Any]:
        """The answer as the conversation's next message."""
        calls = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in self.tool_calls
        ]
        more = {"reasoning_content": self.reasoning, "tool_calls": calls}
        return {"role": "assistant", "content": self.text} | {
            key: value for key, value in more.items() if value
        }


@dataclass(frozen=True, kw_only=True)
class Word:
    start: float
    end: float
    text: str
    confidence: float


@dataclass(frozen=True, kw_only=True)
class Segment:
    """Times are in seconds. Text keeps its leading space, so that segments concatenate."""

    start: float
    end: float
    text: str
    tokens: list[int]
    words: list[Word]
    confidence: float  # the geometric mean of its tokens' probabilities
    channel: int | None  # from 1, with separate_channels


@dataclass(frozen=True, kw_only=True)
class Transcript:
    text: str
    language: str | None
    audio_seconds: float
    skipped_seconds: float  # in which no speech was found
    segments: list[Segment]
    subtitles: str = ""  # a whole file, if the options ask for them


def read_text(text: Any) -> str:
    return ctypes.string_at(text.data, text.length).decode(errors="replace")


def read_scores(scores: Any) -> list[TokenScore]:
    return [
        TokenScore(
            token=score.token,
            logprob=score.log_probability,
            top={other.token: other.log_probability for other in score.likeliest[: score.likeliest_count]},
        )
        for score in scores
    ]


def read_piece(piece: Any) -> Piece:
    return Piece(
        text=read_text(piece.text),
        reasoning=read_text(piece.reasoning),
        tokens=piece.tokens[: piece.token_count],
        logprobs=read_scores(piece.scores[: piece.score_count]),
    )


def read_answer(answer: Any) -> Answer:
    return Answer(
        text=read_text(answer.text),
        reasoning=read_text(answer.reasoning),
        tool_calls=[
            ToolCall(name=call["name"], arguments=call["arguments"], parsed=json.loads(call["arguments"]))
            for call in json.loads(read_text(answer.tool_calls))
        ],
        tokens=answer.tokens[: answer.token_count],
        prompt_tokens=answer.prompt_tokens[: answer.prompt_token_count],
        finish_reason="length" if answer.finish == FINISH_LENGTH else "stop",
        reused_tokens=answer.reused_tokens,
        prefill_seconds=answer.prefill_seconds,
        decode_seconds=answer.decode_seconds,
        logprobs=read_scores(answer.scores[: answer.score_count]),
        prompt_logprobs=read_scores(answer.prompt_scores[: answer.prompt_score_count]),
    )


def read_word(word: Any) -> Word:
    return Word(start=word.start, end=word.end, text=read_text(word.text), confidence=word.confidence)


def read_segment(segment: Any) -> Segment:
    return Segment(
        start=segment.start,
        end=segment.end,
        text=read_text(segment.text),
        tokens=segment.tokens[: segment.token_count],
        words=[read_word(word.contents) for word in segment.words[: segment.word_count]],
        confidence=segment.confidence,
        channel=segment.channel or None,
    )


def read_transcript(transcript: Any) -> Transcript:
    return Transcript(
        text=read_text(transcript.text),
        language=transcript.language.decode() or None,
        audio_seconds=transcript.audio_seconds,
        skipped_seconds=transcript.skipped_seconds,
        subtitles=read_text(transcript.subtitles),
        segments=[
            read_segment(segment.contents) for segment in transcript.segments[: transcript.segment_count]
        ],
    )
