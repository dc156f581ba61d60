// Reads narrow pages, of keys and values of one size, eight features at a time. The buffers `pages` of uvec4 and
// `page_pairs` of uvec2 must be declared first. A word holds eight halves, or if QUANTIZED eight codes and then their scale.

PAGE_LOADER(uvec4, pages)
PAGE_LOADER(uvec2, page_pairs)

// `key` is as head_at() gives it.
uvec4 load_word(uint kind, uvec2 key, uint word) {
  uint start = key.x + (kind == VALUES ? VALUES_AFTER : 0);
  if (!QUANTIZED) return load_pages(key.y, start / 4 + word);
  return uvec4(load_page_pairs(key.y, start / 2 + word), load_page_pairs(key.y, start / 2 + HEAD_SIZE / 8));
}

// Its first or second four features, short of scale_of(word).
vec4 widen(uvec4 word, uint part) {
  return QUANTIZED ? levels_of(word[part]) : vec4(unpackHalf2x16(word[2 * part]), unpackHalf2x16(word[2 * part + 1]));
}

float scale_of(uvec4 word) { return QUANTIZED ? uintBitsToFloat(word.z) : 1.0; }

uvec4 as_halves(uvec4 word) {
  if (!QUANTIZED) return word;
  vec4 low = dequantize(word.x, word.z), high = dequantize(word.y, word.z);
  return uvec4(packHalf2x16(low.xy), packHalf2x16(low.zw), packHalf2x16(high.xy), packHalf2x16(high.zw));
}
