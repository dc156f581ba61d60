// The definition of a random draw, which every device follows so that a seed means the same on each: the
// token is the kept id with the greatest logit / temperature + gumbel_noise(sampling_key(seed, step), id).
#pragma once

#include <cmath>
#include <cstdint>

namespace ingot {

// `step` counts generated tokens from 0. This is SplitMix64, with the seed mixed first so that the streams of
// different seeds do not overlap.
constexpr uint32_t sampling_key(uint64_t seed, uint32_t step) {
  const auto mix = [](uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  };
  return static_cast<uint32_t>(mix(mix(seed) + (uint64_t{step} + 1) * 0x9e3779b97f4a7c15) >> 32);
}

// 23 uniform bits, from operations that every shading language has.
constexpr uint32_t gumbel_bits(uint32_t key, uint32_t id) {
  uint32_t h = (id * 0x9e3779b1U) ^ key;
  h = (h ^ (h >> 16)) * 0x85ebca6bU;
  h = (h ^ (h >> 13)) * 0xc2b2ae35U;
  return (h ^ (h >> 16)) >> 9;
}

// Grows with `bits`, from -2.82 to 16.64.
inline float gumbel_from_bits(uint32_t bits) {
  const float uniform = (static_cast<float>(bits) + 0.5F) * 0x1p-23F;
  return -std::log(-std::log(uniform));
}

inline float gumbel_noise(uint32_t key, uint32_t id) { return gumbel_from_bits(gumbel_bits(key, id)); }

}  // namespace ingot
