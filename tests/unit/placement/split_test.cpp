#include <gtest/gtest.h>

#include "conformance/builder.h"
#include "quant/packing.h"
#include "runtime/split/cut.h"

namespace ingot {
namespace {

std::vector<float> row_of(const Weight& weight, Bytes bytes, int64_t index) {
  const Packing packing = weight.packing.value_or(Packing{});
  PackedRow row(packing);
  get_row({packing, bytes.data()}, index, row);
  std::vector<float> values(packing.columns);
  decode_row(row, packing.format, values);
  return values;
}

// Each number of ways cuts at another place: between super-blocks, groups, blocks, and within those.
TEST(Split, EveryFormatKeepsItsNumbersInEveryShare) {
  constexpr int64_t kRows = 37, kColumns = 1536;
  for (const char* name : {"f32", "f16", "bf16", "int4/32", "int3/64+offset", "int6/16+f32",
                           "int4/256+offset", "fp8/128+e8m0", "int4/32+table+e8m0", "int4/128+zero",
                           "int4/32+offset+factors", "int6/16+factors", "int2/16+offset+factors"}) {
    conformance::Builder b(name);
    b.begin_function();
    b.matrix({conformance::format_named(name), Layout::kRows, kRows, kColumns});
    const Weight& whole = b.scenario.module.weights[0];
    for (const int ways : {2, 4, 16, 64}) {
      const Cut cut{Cut::Kind::kColumns, {{kColumns, ways}}};
      const Weight share = describe_share(whole, cut);
      EXPECT_TRUE(share.packing.value_or(Packing{}).format.is_valid()) << name;
      std::vector<float> joined;
      for (int way = 0; way < ways; ++way) {
        const std::vector<float> own =
            row_of(share, make_share(whole, b.scenario.weights[0], cut, way, ways), kRows - 1);
        joined.insert(joined.end(), own.begin(), own.end());
      }
      EXPECT_EQ(joined, row_of(whole, b.scenario.weights[0], kRows - 1)) << name << " in " << ways;
    }
  }
}

}  // namespace
}  // namespace ingot
