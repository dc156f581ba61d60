#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "quant/quantize.h"

namespace ingot {
namespace {

constexpr const char* kFormats[] = {
    "f32",           "f16",     "bf16",    "int4/32",         "int4/32+offset",
    "int4/256",      "int8/32", "int8/64", "int8/128+offset", "int6/32",
    "int6/64+offset"};

Format named(std::string_view name) { return Format::parse(name).value(); }

std::vector<float> bell_curve(size_t count) {
  std::mt19937 generator(1);
  std::normal_distribution<float> distribution(0.002F, 0.02F);
  std::vector<float> values(count);
  for (float& value : values) value = distribution(generator);
  return values;
}

std::vector<float> round_trip(std::span<const float> values, Format format,
                              const Sensitivity* sensitivity = nullptr) {
  PackedRow row({format, Layout::kRows, 1, std::ssize(values)});
  EXPECT_TRUE(encode_row(values, format, row, sensitivity));
  std::vector<float> decoded(values.size());
  decode_row(row, format, decoded);
  return decoded;
}

// The textbook method: a grid that spans each group's extremes exactly.
std::vector<float> plain_rounding(std::vector<float> values, Format format) {
  const auto top = static_cast<float>((1 << format.bits()) - 1);
  const auto zero = static_cast<float>(format.zero_point());
  for (size_t first = 0; first < values.size(); first += format.group) {
    const std::span group = std::span(values).subspan(first, format.group);
    const auto [low, high] = std::ranges::minmax(group);
    const float scale = format.offsets ? (high - low) / top : (-low > high ? low : high) / -zero;
    const float offset = format.offsets ? low : -zero * scale;
    for (float& value : group)
      value = std::clamp(std::round((value - offset) / scale), 0.0F, top) * scale + offset;
  }
  return values;
}

double squared_error(const std::vector<float>& a, const std::vector<float>& b) {
  double sum = 0;
  for (size_t i = 0; i < a.size(); ++i) sum += std::pow(a[i] - b[i], 2);
  return sum;
}

TEST(Format, NamesRoundTrip) {
  for (const char* name : kFormats) EXPECT_EQ(named(name).name(), name);
  for (const char* name : {"", "int4", "int4/48", "f16/32", "int2/32"})
    EXPECT_FALSE(Format::parse(name)) << name;
}

TEST(Format, OnlyWhatGoesTogetherIsValid) {
  for (const char* name : {"int2/16+offset+f32", "int7/256+bf16", "int4/32+table+e8m0", "fp8/128+f32"})
    EXPECT_EQ(Format::described(name).value().name(), name);
  for (const char* name : {"int5/32+table", "int4/32+offset+table", "int4/32+offset+e8m0", "fp8/32+offset",
                           "fp8", "int4/8", "f16+table", "int4/32+e8m0+table"})
    EXPECT_FALSE(Format::described(name)) << name;
  EXPECT_FALSE(Format::described("int4/32+table", {NAN}));
}

// The examples of the OCP's specification of E4M3.
TEST(Format, Fp8Levels) {
  const Format fp8{Encoding::kFp8};
  for (const auto& [code, level] : {std::pair(0, 0.0F),
                                    {0x01, 0x1p-9F},
                                    {0x07, 0x7p-9F},
                                    {0x08, 0x1p-6F},
                                    {0x38, 1.0F},
                                    {0x7e, 448.0F},
                                    {0xfe, -448.0F}})
    EXPECT_EQ(fp8.level(code), level) << code;
}

TEST(Quantize, EveryKindOfFormatKeepsWeightsToItsPrecision) {
  const std::vector<float> values = bell_curve(1000);
  const double size = squared_error(values, std::vector<float>(values.size()));
  for (const auto& [name, error] : {std::pair("int2/16+offset", 0.4),
                                    {"int3/32", 0.2},
                                    {"int5/16+bf16", 0.05},
                                    {"int7/64+offset+f32", 0.015},
                                    {"int8/32+e8m0", 0.012},
                                    {"fp8/128+f32", 0.03}})
    EXPECT_LT(squared_error(round_trip(values, Format::described(name).value()), values),
              error * error * size)
        << name;
}

TEST(Packing, LayoutsConvertWithoutLoss) {
  const std::vector<float> values = bell_curve(37 * 300);
  for (const char* name : kFormats) {
    const Packing rows{named(name), Layout::kRows, 37, 300}, panels{named(name), Layout::kPanels, 37, 300};
    const std::vector<std::byte> original = encode_matrix(values, rows);
    std::vector<std::byte> there(panels.bytes()), back(rows.bytes());
    repack({rows, original.data()}, Layout::kPanels, there.data());
    EXPECT_TRUE(there == encode_matrix(values, panels)) << name;
    repack({panels, there.data()}, Layout::kRows, back.data());
    EXPECT_TRUE(back == original) << name;
  }
}

TEST(Packing, PanelsInterleaveFourBytesOfSixteenRows) {
  const Packing packing{named("int4/32"), Layout::kPanels, 32, 32};
  std::vector<std::byte> data(packing.bytes());
  // Row 18, byte 6: the second panel, its second line, the third row's unit, the third byte.
  data[256 + 64 + 2 * 4 + 2] = std::byte{0xf9};
  store(&data[packing.scales_at() + 18 * 2], to_f16(0.5F));
  PackedRow row(packing);
  get_row({packing, data.data()}, 18, row);
  std::vector<float> found(32), expected(32, -4);
  decode_row(row, packing.format, found);
  expected[6] = 0.5F;
  expected[22] = 3.5F;
  EXPECT_EQ(found, expected);
}

TEST(Quantize, FloatsRoundToNearestEven) {
  const std::vector<float> values = {1 + 0x1p-11F, 1 + 0x3p-11F, 1 + 0x3p-8F, 0x1p-24F};
  EXPECT_EQ(round_trip(values, named("f32")), values);
  EXPECT_EQ(round_trip(values, named("f16")), (std::vector{1.0F, 1 + 0x1p-9F, 1 + 0x3p-8F, 0x1p-24F}));
  EXPECT_EQ(round_trip(values, named("bf16")), (std::vector{1.0F, 1.0F, 1 + 0x1p-6F, 0x1p-24F}));
}

TEST(Quantize, LosesLessThanPlainRounding) {
  const std::vector<float> values = bell_curve(1 << 15);
  for (const char* name : kFormats) {
    const Format format = named(name);
    if (!format.is_integer()) continue;
    const double ratio = squared_error(round_trip(values, format), values) /
                         squared_error(plain_rounding(values, format), values);
    EXPECT_LT(ratio, format.bits() == 4 ? 0.93 : 1) << name;
  }
}

// Rows whose columns differ in size, and move together along a few directions.
std::vector<float> correlated_inputs(size_t rows, size_t columns, unsigned seed) {
  constexpr size_t kFactors = 6;
  const std::vector<float> loadings = bell_curve(kFactors * columns);
  std::mt19937 generator(seed);
  std::normal_distribution<float> normal;
  std::vector<float> inputs;
  for (size_t row = 0; row < rows; ++row) {
    std::array<float, kFactors> factors{};
    for (float& factor : factors) factor = 50 * normal(generator);
    for (size_t i = 0; i < columns; ++i) {
      const float shared = std::inner_product(factors.begin(), factors.end(), &loadings[i * kFactors], 0.0F);
      inputs.push_back((shared + normal(generator)) * (i % 37 == 0 ? 5.0F : 1.0F));
    }
  }
  return inputs;
}

TEST(Quantize, SensitivityKeepsProductsOfUnseenInputs) {
  constexpr size_t kColumns = 1000, kRows = 20;
  const std::vector<float> seen = correlated_inputs(500, kColumns, 2),
                           unseen = correlated_inputs(50, kColumns, 3);
  const std::vector<float> weights = bell_curve((kRows + 6) * kColumns);
  for (const char* name : {"int4/32", "int4/128+offset", "int6/32"}) {
    const Format format = named(name);
    const auto product_error = [&](const Sensitivity* sensitivity) {
      double sum = 0;
      for (size_t index = 6; index < kRows + 6; ++index) {
        const std::span exact = std::span(weights).subspan(index * kColumns, kColumns);
        std::vector<float> errors = round_trip(exact, format, sensitivity);
        for (size_t i = 0; i < kColumns; ++i) errors[i] -= exact[i];
        for (size_t first = 0; first < unseen.size(); first += kColumns) {
          sum += std::pow(std::inner_product(errors.begin(), errors.end(), &unseen[first], 0.0), 2);
        }
      }
      return sum;
    };
    const auto measured = Sensitivity::measure(seen, kColumns, format.group);
    EXPECT_LT(product_error(measured.get()), 0.4 * product_error(nullptr)) << name;
  }
}

TEST(Quantize, SensitivityNeedsUsableInputs) {
  EXPECT_FALSE(Sensitivity::measure(std::vector<float>(128), 64, 32));
  EXPECT_FALSE(Sensitivity::measure(std::vector<float>(128, NAN), 64, 32));
  // One row, nearly all zero, says next to nothing and must do no harm.
  std::vector<float> lonely(64);
  lonely[40] = 1;
  const std::vector<float> values = bell_curve(64);
  const auto measured = Sensitivity::measure(lonely, 64, 32);
  EXPECT_LT(squared_error(round_trip(values, named("int4/32"), measured.get()), values), 64 * 1e-5);
}

TEST(Quantize, KeepsConstantRows) {
  for (const char* name : kFormats) {
    for (const float value : {0.0F, 0.25F, -3.0F}) {
      const std::vector<float> values(256, value);
      for (const float found : round_trip(values, named(name)))
        ASSERT_NEAR(found, value, std::abs(value) * 1e-3) << name;
    }
  }
}

TEST(Quantize, RejectsWhatTheFormatCannotHold) {
  for (const char* name : kFormats) {
    const Format format = named(name);
    PackedRow row({format, Layout::kRows, 1, 2});
    EXPECT_FALSE(encode_row(std::vector{1.0F, NAN}, format, row)) << name;
    EXPECT_FALSE(encode_row(std::vector{-INFINITY, 1.0F}, format, row)) << name;
    const bool wide = format.encoding == Encoding::kF32 || format.encoding == Encoding::kBF16;
    EXPECT_EQ(encode_row(std::vector{1.0F, 1e5F}, format, row), wide) << name;
  }
}

}  // namespace
}  // namespace ingot
