// The scales and offsets of a panel's groups, from any format. quant/packing.h has their order.
#pragma once

#include "backends/cpu/kernels/simd.h"

namespace ingot::cpu {
namespace {

// weight = code * scale + offset, for each row of a panel.
struct PanelGrids {
  Floats scales[kPanelVectors];
  Floats offsets[kPanelVectors];
};

// One vector of a plane's units, from number `index` on.
template <typename Stored>
HWY_INLINE Integers load_units(const std::byte* plane, int64_t index) {
  const hn::Rebind<Stored, decltype(kI32)> narrow;
  return hn::PromoteTo(kI32, hn::LoadU(narrow, reinterpret_cast<const Stored*>(plane) + index));
}

HWY_INLINE void for_parts(int64_t first_unit, auto body) {
  INGOT_UNROLL
  for (int part = 0; part < kPanelVectors; ++part) body(part, first_unit * kPanelRows + part * kLanes);
}

HWY_INLINE void load_scales(const std::byte* plane, ScaleType type, int64_t unit, Floats* to) {
  if (type == ScaleType::kF16) {
    for_parts(unit, [&](int part, int64_t at) { to[part] = load_halves(plane + at * 2); });
  } else if (type == ScaleType::kBF16) {
    for_parts(unit, [&](int part, int64_t at) {
      to[part] = hn::BitCast(kF32, hn::ShiftLeft<16>(load_units<uint16_t>(plane, at)));
    });
  } else if (type == ScaleType::kE8M0) {
    for_parts(unit, [&](int part, int64_t at) {
      to[part] = hn::BitCast(kF32, hn::ShiftLeft<23>(load_units<uint8_t>(plane, at)));
    });
  } else {
    for_parts(unit, [&](int part, int64_t at) {
      to[part] = load_floats(reinterpret_cast<const float*>(plane) + at);
    });
  }
}

// A unit of two bytes holds both factors of one group of 32 with offsets, and otherwise those of two groups.
template <bool kHalves>
HWY_INLINE void load_factored(const Product& product, int64_t first_unit, int64_t group, PanelGrids& grids) {
  constexpr int kGroups = kHalves ? 16 : 8;
  const int64_t super_block = group >> (kHalves ? 4 : 3), own = group & (kGroups - 1);
  const std::byte* plane = product.scales;
  const auto floats = [](Integers factors) { return hn::ConvertTo(kF32, factors); };
  if (product.offsets == nullptr) {
    const Floats zero_point = splat(static_cast<float>(-product.zero_point));
    return for_parts(first_unit + super_block * (1 + kGroups / 2), [&](int part, int64_t at) {
      const Integers pair = load_units<int16_t>(plane, at + (1 + own / 2) * kPanelRows);
      const Integers factor =
          own % 2 == 0 ? hn::ShiftRight<24>(hn::ShiftLeft<24>(pair)) : hn::ShiftRight<8>(pair);
      grids.scales[part] = load_halves(plane + at * 2) * floats(factor);
      grids.offsets[part] = grids.scales[part] * zero_point;
    });
  }
  for_parts(first_unit + super_block * 10, [&](int part, int64_t at) {
    constexpr int kBits = kHalves ? 4 : 8;
    Integers both = load_units<uint16_t>(plane, at + (2 + (kHalves ? own / 2 : own)) * kPanelRows);
    if constexpr (kHalves) both = own % 2 == 0 ? hn::And(both, hn::Set(kI32, 255)) : hn::ShiftRight<8>(both);
    grids.scales[part] = load_halves(plane + at * 2) * floats(hn::And(both, hn::Set(kI32, (1 << kBits) - 1)));
    grids.offsets[part] = load_halves(plane + (at + kPanelRows) * 2) * floats(hn::ShiftRight<kBits>(both));
  });
}

// `kHalves` says whether groups are of 16. The zero point, if there is one, goes into the offsets.
template <bool kHalves>
HWY_INLINE void load_grids(const Product& product, int64_t panel, int64_t group, PanelGrids& grids) {
  const int64_t first_unit = panel * product.scale_units, unit = first_unit + group;
  if (product.scale_type == ScaleType::kFactors)
    return load_factored<kHalves>(product, first_unit, group, grids);
  load_scales(product.scales, product.scale_type, unit, grids.scales);
  if (product.offsets == nullptr) {
    for_parts(0, [&](int part, int64_t /*at*/) {
      grids.offsets[part] = grids.scales[part] * splat(static_cast<float>(-product.zero_point));
    });
  } else if (product.zero_points) {
    for_parts(unit, [&](int part, int64_t at) {
      grids.offsets[part] =
          grids.scales[part] * hn::ConvertTo(kF32, hn::Neg(load_units<uint8_t>(product.offsets, at)));
    });
  } else {
    load_scales(product.offsets, product.scale_type, unit, grids.offsets);
  }
}

}  // namespace
}  // namespace ingot::cpu
