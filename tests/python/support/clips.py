"""Sound for the tiny speech models."""

import numpy as np

from inputs.recordings import noise, trimmed


def speechlike(seconds):
    """A gliding tone with a slow envelope, plus a little noise."""
    t = np.arange(int(16000 * seconds)) / 16000
    tone = np.sin(2 * np.pi * (180 * t + 900 * np.sin(1.7 * t))) * (0.55 + 0.45 * np.sin(9 * t))
    return (0.3 * tone + 0.01 * np.random.RandomState(0).randn(t.size)).astype(np.float32)


def spoken(seconds):
    """Sentences without a pause, all of which the voice detector takes for speech."""
    from inputs.synthetic_speech import meeting  # here, since a GPU machine may lack eSpeak

    speech = np.concatenate([trimmed(clip.samples) for clip in meeting()[: int(seconds / 2) + 1]])
    return np.resize(speech, int(16000 * seconds)) + noise(seconds, 0.003)


def write_clip(path, samples):
    """A 16 kHz float32 WAV file."""
    data = np.asarray(samples, np.float32).tobytes()
    fields = np.array([16, 3 | 1 << 16, 16000, 64000, 4 | 32 << 16], np.uint32).tobytes()
    body = b"WAVEfmt " + fields + b"data" + len(data).to_bytes(4, "little") + data
    path.write_bytes(b"RIFF" + len(body).to_bytes(4, "little") + body)
    return path
