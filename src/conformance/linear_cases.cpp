// Matrix products, alone and with the neighbours that fusion absorbs.
#include "conformance/builder.h"

namespace ingot::conformance {
namespace {

using op::Activation;

enum class NormKind : uint8_t { kNone, kRms, kLayer };

struct Neighbours {
  const char* name;
  NormKind norm = NormKind::kNone;
  bool bias = false;
  Activation activation = Activation::kNone;
  bool gated = false;
  bool residual = false;
};

constexpr Neighbours kPlain{.name = "plain"};
constexpr Neighbours kRms{.name = "rms", .norm = NormKind::kRms};
constexpr Neighbours kResidual{.name = "residual", .residual = true};
constexpr Neighbours kRmsGated{"rms_gated", NormKind::kRms, false, Activation::kSilu, true};
constexpr Neighbours kNeighbours[] = {
    kPlain,
    kRms,
    kResidual,
    kRmsGated,
    {.name = "bias", .bias = true},
    {"layer_bias_gelu", NormKind::kLayer, true, Activation::kGelu},
    {"bias_relu_residual", NormKind::kNone, true, Activation::kRelu, false, true},
    {"layer_bias_gated_residual", NormKind::kLayer, true, Activation::kGeluTanh, true, true},
    {.name = "silu", .activation = Activation::kSilu},
    {.name = "sigmoid", .activation = Activation::kSigmoid},
    {.name = "tanh", .activation = Activation::kTanh},
};

struct LinearSpec {
  const char* format;
  int64_t rows, width, outputs;
  Neighbours with = kPlain;
  Layout layout = Layout::kPanels;
  float magnitude = 1;
};

void linear(Builder& b, const LinearSpec& spec) {
  const Neighbours& with = spec.with;
  const Packing packing{format_named(spec.format), spec.layout, spec.outputs, spec.width};
  const int64_t result_width = with.gated ? spec.outputs / 2 : spec.outputs;
  const Dim rows = b.begin_function();
  ValueId x = b.input({rows, spec.width});
  if (with.norm != NormKind::kNone) {
    const bool layer = with.norm == NormKind::kLayer;
    x = b.add(op::Norm{.centred = layer}, {x, b.gain(spec.width), layer ? b.bias(spec.width) : kAbsent});
  }
  x = b.add(op::Linear{}, {x, b.matrix(packing), with.bias ? b.bias(spec.outputs) : kAbsent});
  if (with.gated) {
    x = b.add(op::Gated{with.activation}, {x});
  } else if (with.activation != Activation::kNone) {
    x = b.add(op::Unary{with.activation}, {x});
  }
  if (with.residual) x = b.add(op::Binary{}, {b.input({rows, result_width}), x});
  b.output(x);

  // A norm that is skipped must show.
  const float size = spec.magnitude * (with.norm == NormKind::kNone ? 1.0F : 3.0F);
  std::vector<Blob> arguments = {blob(b.uneven(spec.rows, spec.width, size))};
  if (with.residual) arguments.push_back(blob(b.uneven(spec.rows, result_width, spec.magnitude)));
  b.call(spec.rows, std::move(arguments));
  // What is decoded to floats loses nothing more, but for matrix units, which take many rows as f16.
  const bool is_decoded = packing.format.is_quantized() && !packing.format.has_integer_levels();
  b.scenario.tolerance = !is_decoded      ? tolerance_for(packing.format.encoding)
                         : spec.rows == 1 ? kFloatTolerance
                                          : kHalfTolerance;
  b.scenario.typical_value = with.norm == NormKind::kNone ? spec.magnitude : 1;
}

// Every code and every activation at its limit, where narrow integer sums would overflow, and a row of zeros,
// which has no scale.
void saturating(Builder& b, Format format, int64_t rows) {
  const Packing packing{format, Layout::kPanels, 32, 512};
  std::vector<float> weights, x;
  for (int64_t i = 0; i < packing.rows * packing.columns; ++i) {
    const float sign = i / packing.columns % 2 == 0 ? 1 : -1;
    weights.push_back(i % format.group == 0 ? -sign : sign);
  }
  for (int64_t row = 0; row < rows; ++row)
    x.insert(x.end(), packing.columns, std::array{1.0F, 0.0F, -1.0F}[row % 3]);
  b.output(b.add(op::Linear{}, {b.input({b.begin_function(), packing.columns}), b.matrix(packing, weights)}));
  b.call(rows, {blob(x)});
  b.scenario.tolerance = kIntegerTolerance;
}

// Weights of this size, and inputs that bring the product back to 1.
void scaled_weights(Builder& b, Format format, float size) {
  const Packing packing{format, Layout::kPanels, 66, 576};
  constexpr int64_t kRows = 33;
  std::vector<float> weights = b.uniform(packing.rows * packing.columns, -size, size);
  b.output(b.add(op::Linear{}, {b.input({b.begin_function(), packing.columns}), b.matrix(packing, weights)}));
  b.call(kRows, {blob(b.uniform(kRows * packing.columns, -0.125F / size, 0.125F / size))});
  b.scenario.tolerance = tolerance_for(format.encoding);
}

void add(std::vector<Case>& cases, const LinearSpec& spec) {
  constexpr std::array kLayouts = {"rows", "panels", "borrowed"};
  const std::string name = str("linear/{}/{}/{}x{}x{}/{}{}", label(format_named(spec.format)),
                               kLayouts.at(static_cast<size_t>(spec.layout)), spec.rows, spec.width,
                               spec.outputs, spec.with.name, spec.magnitude > 1 ? "_huge" : "");
  if (std::ranges::find(cases, name, &Case::name) != cases.end()) return;
  cases.push_back({name, [=](Builder& b) { linear(b, spec); }});
}

// The lists turn like gears, so that a few dozen cases pair most sizes, formats and neighbours.
void add_mixtures(std::vector<Case>& cases) {
  constexpr int64_t kWidths[] = {576, 3, 2048, 40, 4304, 172, 8192, 96};
  constexpr int64_t kOutputs[] = {66, 3, 384, 10, 130};
  constexpr int64_t kMostProducts = 30'000'000;
  size_t turn = 0;
  const auto add_next = [&](const char* format, int64_t rows) {
    LinearSpec spec{format,
                    rows,
                    kWidths[turn % std::size(kWidths)],
                    kOutputs[turn % std::size(kOutputs)],
                    kNeighbours[turn % std::size(kNeighbours)],
                    turn % 3 == 2 ? Layout::kRows : Layout::kPanels};
    // The error of a gated element grows with both its halves, so it takes a long row to average out. And
    // centring three numbers may leave little but their rounding errors.
    if (spec.with.gated) spec.outputs = std::max<int64_t>(spec.outputs, 66);
    if (spec.with.norm == NormKind::kLayer) spec.width = std::max<int64_t>(spec.width, 40);
    if (rows * spec.width * spec.outputs > kMostProducts) spec.outputs = 66;
    add(cases, spec);
    ++turn;
  };
  for (const char* format : {"f32", "f16", "bf16", "int4/32", "int8/32", "int4/128+offset"}) {
    for (const int64_t rows : {1, 2, 3, 8, 9, 33, 130}) add_next(format, rows);
  }
  for (const char* format : {"int4/32+offset", "int4/64", "int4/128", "int4/256+offset", "int8/32+offset",
                             "int8/64", "int8/128+offset", "int8/256"}) {
    for (const int64_t rows : {1, 3, 33}) add_next(format, rows);
  }
  for (const char* format : {"int6/32", "int6/128", "int6/64+offset"}) {
    for (const int64_t rows : {1, 2, 9, 33}) add_next(format, rows);
  }
  for (const char* format : {"int5/32", "int5/64+offset"}) {
    for (const int64_t rows : {1, 3, 33}) add_next(format, rows);
  }
}

}  // namespace

void add_linear_cases(std::vector<Case>& cases) {
  add_mixtures(cases);
  // Float32 shows the smallest slips in a prologue or an epilogue.
  for (const Neighbours& with : kNeighbours) {
    for (const int64_t rows : {1, 21}) add(cases, {"f32", rows, 172, 66, with});
  }
  // The steps of a quantized decoder.
  for (const int64_t rows : {1, 4, 130}) {
    add(cases, {"int4/32", rows, 576, 384, kRms});
    add(cases, {"int4/32", rows, 2048, 256, kRmsGated});
    add(cases, {"int4/32", rows, 8192, 66, kResidual});
  }
  // A batch of sequences, whose columns several teams share unevenly.
  for (const char* format : {"bf16", "int4/32", "int6/32", "int8/64+offset", "fp8/128+f32"}) {
    add(cases, {format, 13, 1408, 130, kRmsGated});
    add(cases, {format, 61, 640, 67, kResidual});
  }
  // Rows that a processor takes in several bands, and so many that each thread takes bands of its own.
  for (const char* format : {"f16", "bf16", "int4/32+offset", "int3/16", "int4/32+table+e8m0", "fp8/128+f32"})
    add(cases, {format, 205, 556, 278, kRmsGated});
  for (const char* format : {"bf16", "int8/32"}) add(cases, {format, 2311, 130, 34, kResidual});
  // Matrices that lie in a checkpoint.
  for (const int64_t rows : {1, 2, 5, 7, 29, 205})
    add(cases, {"bf16", rows, 608, 278, kRmsGated, Layout::kBorrowed});
  for (const int64_t rows : {1, 2311}) add(cases, {"bf16", rows, 160, 35, kResidual, Layout::kBorrowed});
  // More rows than a work group's memory holds at once.
  for (const int64_t rows : {3, 5}) add(cases, {"int4/32", rows, 14336, 34, kResidual});
  // One row and many panels, of which the last is partial.
  for (const char* format : {"f32", "f16", "bf16", "int4/64+offset", "int8/32", "int8/64+offset"}) {
    add(cases, {format, 1, 172, 1038, kRmsGated});
  }
  // Every width of code and type of scale, with rows of scales that end within a word.
  for (const char* format :
       {"int2/32", "int3/64+offset", "int7/32", "int2/16+offset", "int3/16", "int6/16+f32", "int8/16+bf16",
        "int4/64+offset+bf16", "int5/128+offset+f32", "int4/32+table", "int4/32+table+e8m0",
        "int2/16+table+f32", "fp8/128+f32", "fp8/32+e8m0"}) {
    add(cases, {format, 1, 332, 518, kResidual});
    add(cases, {format, 19, 332, 67, kRms, Layout::kRows});
  }
  // What GGUF's K-quants, GPTQ, AWQ, MLX and MXFP4 become.
  for (const char* format : {"int2/16+offset+factors", "int3/16+factors", "int4/32+offset+factors",
                             "int5/32+offset+factors", "int6/16+factors", "int4/32+table+factors",
                             "int4/128+zero", "int8/32+zero+bf16", "int4/32+table+e8m0"}) {
    add(cases, {format, 1, 768, 518, kRmsGated});
    add(cases, {format, 3, 700, 67, kResidual, Layout::kRows});
    add(cases, {format, 37, 1280, 66, kRms});
  }
  // An output head, and a speech encoder.
  add(cases, {"int4/32", 1, 64, 70001, kRms});
  add(cases, {"int6/32", 1, 96, 4101, kRms});
  add(cases, {"int8/32", 2, 256, 4100, kRms});
  add(cases, {"f16", 700, 96, 200, kResidual});
  add(cases, {"int8/32", 700, 96, 200, kResidual});
  // Real models have activations beyond the range of f16.
  for (const char* format : {"f16", "bf16", "int4/32", "int8/32"}) {
    for (const int64_t rows : {1, 33}) add(cases, {format, rows, 576, 66, kResidual, Layout::kPanels, 1e6F});
  }
  for (const int64_t columns : {576, 640})
    add(cases, {"int4/32", 33, columns, 66, kRms, Layout::kPanels, 1e6F});
  // And a few have weights beyond it, or ones that rounding takes there.
  for (const auto& [name, size] :
       {std::pair("bf16", 1e6F), {"bf16", 1e-8F}, {"int4/32", 65500.0F}, {"int8/32", 65500.0F}}) {
    cases.push_back(
        {str("linear/{}/{}_weights", label(format_named(name)), size > 1 ? "huge" : "tiny"),
         [name = name, size = size](Builder& b) { scaled_weights(b, format_named(name), size); }});
  }
  for (const char* name :
       {"int4/32", "int4/256+offset", "int5/32", "int6/32", "int8/32", "int8/256+offset"}) {
    for (const int64_t rows : {1, 33}) {
      const Format format = format_named(name);
      cases.push_back({str("linear/{}/saturating/{}", label(format), rows),
                       [=](Builder& b) { saturating(b, format, rows); }});
    }
  }
}

}  // namespace ingot::conformance
