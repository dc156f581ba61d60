"""What transformers gives for a tiny model, stage by stage."""

import numpy as np
import torch
import transformers as tf

from clips import speechlike

TWO_SECONDS, FOUR_SECONDS = speechlike(2.0), speechlike(4.0)


class PreciseParakeetExtractor(tf.ParakeetFeatureExtractor):
    """Pre-emphasis leaves so little in the lowest bins that in float32 they are 2e-4 from the true ones."""

    def _torch_extract_fbank_features(self, waveform, device="cpu"):
        self.mel_filters = self.mel_filters.double()
        usual = torch.get_default_dtype()
        torch.set_default_dtype(torch.float64)  # for the window
        try:
            return super()._torch_extract_fbank_features(waveform.double(), device)
        finally:
            torch.set_default_dtype(usual)


def parakeet_features(wave):
    batch = PreciseParakeetExtractor(feature_size=128)(wave, sampling_rate=16000, return_tensors="pt")
    # Drop the masked last frame: with eager attention a masked row turns the whole output into NaN.
    return batch["input_features"][:, : int(batch["attention_mask"].sum())].float()


def greedy(step, ids, count):
    for _ in range(count):
        ids = torch.cat([ids, step(ids)[:, -1:].argmax(-1)], 1)
    return ids


def golden_text(model):
    ids = torch.randint(3, 256, (1, 80), generator=torch.Generator().manual_seed(1))

    def step(x):
        return model(input_ids=x, use_cache=False).logits

    return {"input_ids": ids, "logits": step(ids), "greedy": greedy(step, ids, 12)}


def golden_whisper(model, wave=TWO_SECONDS):
    front = tf.WhisperFeatureExtractor(feature_size=model.config.num_mel_bins)
    mel = front(wave, sampling_rate=16000, return_tensors="pt").input_features
    shift = model.config.vocab_size - 51865
    ids = torch.tensor([[50258, 50259, 50359 + shift, 50363 + shift]])
    enc = model.model.encoder(mel)

    def step(x):
        return model(encoder_outputs=enc, decoder_input_ids=x, use_cache=False).logits

    return {
        "waveform": wave,
        "features": mel,
        "encoder": enc.last_hidden_state,
        "input_ids": ids,
        "logits": step(ids),
        "greedy": greedy(step, ids, 12),
    }  # greedy: no logit filters


def golden_voxtral(model, wave=TWO_SECONDS):
    mel = tf.WhisperFeatureExtractor(feature_size=model.config.audio_config.num_mel_bins)(
        wave, sampling_rate=16000, return_tensors="pt"
    ).input_features
    ids = torch.tensor([[1, 3, 25] + [24] * 375 + [4, 34]])
    out = model.generate(input_ids=ids, input_features=mel, max_new_tokens=12, do_sample=False)
    return {
        "waveform": wave,
        "features": mel,
        "input_ids": ids,
        "greedy": out,
        "audio_embeds": model.model.get_audio_features(mel).pooler_output,
        "logits": model(input_ids=ids, input_features=mel).logits,
    }


def golden_realtime(model, wave=TWO_SECONDS, delay=6):
    padded = np.pad(wave, (32 * 1280, -wave.size % 1280 + (delay + 11) * 1280))
    mel = tf.VoxtralRealtimeFeatureExtractor()(
        padded, sampling_rate=16000, return_tensors="pt"
    ).input_features
    ids = torch.tensor([[1] + [32] * (32 + delay)])
    out = model.generate(
        input_ids=ids,
        input_features=mel,
        num_delay_tokens=delay,
        do_sample=False,
        eos_token_id=None,
        max_length=mel.shape[-1] // 8,
    )
    logits = model(input_ids=out, input_features=mel, num_delay_tokens=delay).logits
    assert torch.equal(logits[0, ids.shape[1] - 1 : -1].argmax(-1), out[0, ids.shape[1] :])
    return {
        "waveform": wave,
        "features": mel,
        "input_ids": ids,
        "greedy": out,
        "logits": logits,
        "audio_embeds": model.get_audio_features(input_features=mel).pooler_output,
    }


def golden_parakeet(model, wave=FOUR_SECONDS):
    cfg = model.config
    mel = parakeet_features(wave)
    enc = model.get_audio_features(input_features=mel)
    frames = enc.pooler_output[0]
    blank = cfg.blank_token_id

    def predict(token, state):
        y, state = model.decoder.lstm(model.decoder.embedding(torch.tensor([[token]])), state)
        return model.decoder.decoder_projector(y)[0, 0], state

    (pred, state), t, stuck, steps, logits = predict(blank, None), 0, 0, [], []
    while t < len(frames):
        z = model.joint.head(torch.relu(frames[t] + pred))
        token, skip = int(z[: blank + 1].argmax()), cfg.durations[int(z[blank + 1 :].argmax())]
        if token != blank:
            pred, state = predict(token, state)
        stuck = stuck + 1 if skip == 0 else 0
        if skip == 0 and (token == blank or stuck >= cfg.max_symbols_per_step):
            skip, stuck = 1, 0
        steps.append((t, token, skip))
        logits.append(z)
        t += skip
    return {
        "waveform": wave,
        "features": mel,
        "encoder": enc.last_hidden_state,
        "logits": torch.stack(logits),
        "steps": torch.tensor(steps),
        "greedy": torch.tensor([[k for _, k, _ in steps if k != blank]]),
    }


def golden(model):
    speech = {
        "whisper": golden_whisper,
        "voxtral": golden_voxtral,
        "voxtral_realtime": golden_realtime,
        "parakeet_tdt": golden_parakeet,
    }
    return speech.get(model.config.model_type, golden_text)(model)
