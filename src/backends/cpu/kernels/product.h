// What surrounds the panel kernels: staging the rows before them, and the epilogue after.
#pragma once

#include "backends/cpu/kernels/band.h"
#include "backends/cpu/kernels/rows.h"

namespace ingot::cpu {
namespace {

HWY_INLINE std::byte* staged_tile(const Product& product, int64_t first_row) {
  return product.staged + first_row * product.blocks * product.staged_block_bytes;
}

template <typename OwnUnits>
void stage_row(const Product& product, int64_t row, float* scratch) {
  const float* x = product.x + row * product.width;
  if (product.norm.gain != nullptr) {
    normalize(x, product.width, product.norm, scratch);
    x = scratch;
  }
  const int64_t first_row = row - row % product.tile_rows;
  const int64_t stride = smaller(product.tile_rows, product.rows - first_row) * product.staged_block_bytes;
  const float sum_factor = product.method != Method::kPlain ? 1 : -static_cast<float>(product.zero_point);
  std::byte* to = staged_tile(product, first_row) + (row - first_row) * product.staged_block_bytes;
  if (product.pairs != Pairs::kNone)
    return OwnUnits::with(product.pairs, [&]<typename Unit> { Unit::stage(x, product.width, to, stride); });
  const auto stage = [&](const float* block) {
    if (product.method == Method::kHalves) {
      quantize_halves(block, *reinterpret_cast<QuantizedHalves*>(to));
    } else if (product.method >= Method::kPlain) {
      quantize_block(block, sum_factor, *reinterpret_cast<QuantizedBlock*>(to));
    } else {
      __builtin_memcpy(to, block, kBlock * sizeof(float));
    }
    to += stride;
  };
  int64_t at = 0;
  for (; at + kBlock <= product.width; at += kBlock) stage(x + at);
  if (at < product.width) {
    float padded[kBlock] = {};
    __builtin_memcpy(padded, x + at, (product.width - at) * sizeof(float));
    stage(padded);
  }
}

// All of a product's rows, which are one tile.
template <typename OwnUnits>
void stage_tile(const Product& tile, float* scratch) {
  if (tile.method >= Method::kPlain || tile.pairs != Pairs::kNone || tile.norm.gain != nullptr) {
    for (int64_t row = 0; row < tile.rows; ++row) stage_row<OwnUnits>(tile, row, scratch);
    return;
  }
  const int64_t rows = tile.rows, width = tile.width;
  for (int64_t at = 0; at < tile.blocks * kBlock; at += kLanes) {
    const float* from = tile.x + at;
    float* to = reinterpret_cast<float*>(tile.staged) + at / kBlock * rows * kBlock + at % kBlock;
    const PartialVector vector{static_cast<size_t>(larger(width - at, 0))};
    for (int64_t row = 0; row < rows; ++row) {
      __builtin_prefetch(from + (row + 2 * rows) * width);  // the processor cannot foresee this order
      store_floats(vector.load(from + row * width), to + row * kBlock);
    }
  }
}

// `totals` has `count` columns of each row, `stride` apart.
HWY_NOINLINE inline void finish_rows(const Product& product, Range rows, int64_t column, int64_t count,
                                     float* totals, int64_t stride) {
  using enum op::Activation;
  const float* bias = product.bias != nullptr ? product.bias + column : nullptr;
  const int halved = product.gated ? 1 : 0;
  for (int64_t row = 0; product.gated && row < rows.last - rows.first; ++row) {
    if (bias != nullptr) add_scaled(bias, count, 1, totals + row * stride);
    gated(totals + row * stride, count / 2, product.activation, totals + row * stride);
  }
  if (product.gated) bias = nullptr;
  const auto finish = [=, residual = product.residual, result = product.result,
                       outputs = product.outputs](auto activated) {
    for (int64_t row = rows.first; row < rows.last; ++row) {
      const int64_t start = (row * outputs + column) >> halved;
      for_vectors(count >> halved, [&](int64_t at, auto vector) __attribute__((always_inline)) {
        Floats total = vector.load(totals + (row - rows.first) * stride + at);
        total = activated(bias != nullptr ? total + vector.load(bias + at) : total);
        vector.store(residual != nullptr ? total + vector.load(residual + start + at) : total,
                     result + start + at);
      });
    }
  };
  with_activation(product.gated ? kNone : product.activation, finish);
  for (int64_t row = rows.first; product.after != kNone && row < rows.last; ++row) {
    float* result = product.result + ((row * product.outputs + column) >> halved);
    unary(result, count >> halved, {.activation = product.after}, result);
  }
}

inline void finish_row(const Product& product, int64_t row, int64_t column, int64_t count, float* totals) {
  finish_rows(product, {row, row + 1}, column, count, totals, 0);
}

// The results of a tall product are too many for the caches, so their lines are fetched while they are
// summed.
HWY_INLINE void prefetch_results(const Product& product, Range rows, int64_t column, int64_t count) {
  const int halved = product.gated ? 1 : 0;
  for (int64_t row = rows.first; row < rows.last; ++row) {
    const int64_t start = (row * product.outputs + column) >> halved;
    for (int64_t at = start; at < start + (count >> halved); at += kCacheLine / sizeof(float)) {
      __builtin_prefetch(product.result + at, 1);
      if (product.residual != nullptr) __builtin_prefetch(product.residual + at);
    }
  }
}

template <typename Panel>
PanelKernel integer_kernel(int64_t rows) {
  constexpr int kFew = Panel::kRowsAtOnce;
  PanelKernel kernel = Panel::many_rows;
  if (rows <= kFew) with_constant<kFew>(rows, [&]<int kRows> { kernel = Panel::template few_rows<kRows>; });
  return kernel;
}

// Gives choose.operator()<Panel>(), for the IntegerPanel of a product whose rows are rounded.
template <typename Dot>
auto with_integer_panel(const Product& product, auto choose) {
  using enum Method;
  const auto chosen = [&]<Method kMethod, int... kWidths> {
    decltype(choose.template operator()<IntegerPanel<Dot, 4, kPlain>>()) kernel = nullptr;
    ((kernel = product.bits == kWidths ? choose.template operator()<IntegerPanel<Dot, kWidths, kMethod>>()
                                       : kernel),
     ...);
    return kernel;
  };
  switch (product.method) {
    case kPlain: return chosen.template operator()<kPlain, 4, 5, 6, 8>();
    case kHalves: return chosen.template operator()<kHalves, 2, 3, 6>();
    case kTable: return chosen.template operator()<kTable, 4>();
    default: return chosen.template operator()<kGrids, 2, 3, 4, 5, 6, 8>();
  }
}

template <typename Dot>
PanelKernel panel_kernel(const Product& product, int64_t rows) {
  if (product.method >= Method::kPlain)
    return with_integer_panel<Dot>(product, [&]<typename Panel> { return integer_kernel<Panel>(rows); });
  if (product.method == Method::kDecoded) return decoded_panel;
  if (product.borrowed != nullptr) return borrowed_panel;
  switch (product.encoding) {
    case Encoding::kF16: return float_kernel<Encoding::kF16>(rows);
    case Encoding::kBF16: return float_kernel<Encoding::kBF16>(rows);
    default: return float_kernel<Encoding::kF32>(rows);
  }
}

template <typename Dot>
void multiply(const Product& product, Range rows, Range panels) {
  // The epilogue takes several panels at once, to fill its vectors even after gating has halved them.
  constexpr int kSpan = 4;
  constexpr int kStride = kSpan * kPanelRows;
  static_assert(kFloatTileRows <= kIntegerTileRows);
  alignas(kCacheLine) float totals[kIntegerTileRows * kStride];

  for (int64_t first_row = rows.first; first_row < rows.last; first_row += product.tile_rows) {
    const int64_t count = smaller(product.tile_rows, product.rows - first_row);
    const PanelKernel kernel = panel_kernel<Dot>(product, count), pair = pair_kernel(product, count);
    for (int64_t first = panels.first; first < panels.last; first += kSpan) {
      const int64_t last = smaller(first + kSpan, panels.last);
      const int64_t columns = smaller(last * kPanelRows, product.outputs) - first * kPanelRows;
      if (product.rows > product.tile_rows)
        prefetch_results(product, {first_row, first_row + count}, first * kPanelRows, columns);
      for (int64_t panel = first; panel < last;) {
        const bool is_paired = pair != nullptr && panel + 1 < last;
        (is_paired ? pair : kernel)(product, panel, staged_tile(product, first_row), count,
                                    totals + (panel - first) * kPanelRows, kStride);
        panel += is_paired ? 2 : 1;
      }
      finish_rows(product, {first_row, first_row + count}, first * kPanelRows, columns, totals, kStride);
    }
  }
}

template <typename OwnUnits>
void multiply_band(const Product& product, Range rows, Range panels, float* totals) {
  OwnUnits::with(product.pairs, [&]<typename Unit> {
    [[maybe_unused]] const Unit in_use;
    multiply_runs<Unit>(product, rows, panels, totals);
  });
  const int64_t column = panels.first * kPanelRows,
                columns = smaller(panels.last * kPanelRows, product.outputs) - column;
  for (int64_t row = rows.first; row < rows.last; ++row) {
    prefetch_results(product, {row + 2, smaller(row + 3, rows.last)}, column, columns);
    finish_row(product, row, column, columns, totals + (row - rows.first) * kBandStride);
  }
}

template <typename Dot>
auto stripe_kernel(const Product& product) {
  if (product.method >= Method::kPlain)
    return with_integer_panel<Dot>(product, []<typename Panel> { return &Panel::stripe; });
  if (product.method == Method::kDecoded) return decoded_stripe;
  if (product.borrowed != nullptr) return borrowed_stripe;
  switch (product.encoding) {
    case Encoding::kF16: return float_stripe<Encoding::kF16>;
    case Encoding::kBF16: return float_stripe<Encoding::kBF16>;
    default: return float_stripe<Encoding::kF32>;
  }
}

template <typename Dot>
void multiply_stripes(const Product& product, Range stripes) {
  const auto kernel = stripe_kernel<Dot>(product);
  alignas(kCacheLine) float totals[kStreams * kPanelRows];
  // With fewer streams, a stripe is read in several turns.
  const int streams = product.fetching.streams;
  const int64_t turns = kStreams / streams, apart = product.stripes * turns;
  for (int64_t first = stripes.first * turns; first < smaller(stripes.last * turns, product.panels);
       ++first) {
    // A stream that has run out repeats the last panel.
    int64_t panels[kStreams];
    for (int stream = 0; stream < streams; ++stream)
      panels[stream] = smaller(first + stream * apart, product.panels - 1);
    kernel(product, panels, totals, kPanelRows);
    for (int stream = 0; stream < streams && first + stream * apart < product.panels; ++stream) {
      const int64_t column = panels[stream] * kPanelRows;
      finish_row(product, 0, column, smaller(kPanelRows, product.outputs - column),
                 totals + stream * kPanelRows);
    }
  }
}

}  // namespace
}  // namespace ingot::cpu
