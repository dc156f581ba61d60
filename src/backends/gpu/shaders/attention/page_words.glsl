// Reads narrow pages eight features at a time. `pages` and `page_pairs` must be declared first, on the same
// memory. A word holds eight halves, or if QUANTIZED eight codes and then their scale.

// `at` is where the head starts, as key_at() gives it.
uvec4 load_word(uint at, uint word) {
  if (!QUANTIZED) return pages[at / 8 + word];
  uint start = at / HEAD_SIZE * QUANTIZED_WORDS / 2;
  return uvec4(page_pairs[start + word], page_pairs[start + HEAD_SIZE / 8]);
}

// Its first or second four features.
vec4 widen(uvec4 word, uint part) {
  if (QUANTIZED) return dequantize(word[part], word.z);
  return vec4(unpackHalf2x16(word[2 * part]), unpackHalf2x16(word[2 * part + 1]));
}

uvec4 as_halves(uvec4 word) {
  if (!QUANTIZED) return word;
  vec4 low = widen(word, 0), high = widen(word, 1);
  return uvec4(packHalf2x16(low.xy), packHalf2x16(low.zw), packHalf2x16(high.xy), packHalf2x16(high.zw));
}
