#pragma once

#include "tasks/language_model.h"

namespace ingot {

// kGrouped has a layer without a window, and a state group for each of two windows.
enum class TinyKind : uint8_t { kAttention, kWindowed, kHybrid, kGrouped };
inline constexpr int kTinyVocabulary = 24;

// A seeded model in f32 whose every token depends on the whole context. `noise` moves its head's weights,
// which makes a draft that is often right.
LanguageModel tiny_model(TinyKind kind, float noise = 0);

}  // namespace ingot
