// Products with a weight matrix, for `fused_linear` and for the experts of `mixture`.
#pragma once

#include "backends/gpu/kernels/kernels.h"

namespace ingot::gpu {

// Up to here a product is bound by reading the weights, and a matrix-vector kernel does that best.
inline constexpr int64_t kMostVectorTokens = 8;

// The shared memory of weights.glsl, and the weights that it loads at once.
inline constexpr int kTableBytes = 2 * sizeof(LevelTable);
inline int unit_columns(const Format& format) { return format.bits() < 8 ? kBlock : 128 / format.bits(); }

// Sends each tile of a product's rows to one expert's share of the matrix.
struct Routing {
  Region table;  // the expert of each tile, then for tiles of several rows the source of each row
  int64_t tiles = 0;
  int64_t tile_rows = 1;      // one, or what expert_tile_rows() asks for
  int64_t expert_rows = 0;    // of the matrix; zero if the product is not routed
  int64_t source_rows = 0;    // if positive, the input has this many rows, and each row reads its source
  int64_t source_routes = 0;  // if positive, the table has no sources, and this many rows in turn share one
};

// The windows over an image.
struct Image {
  op::Window window;
  Shape shape, result;

  int64_t channels() const { return shape[3]; }
  // Those of window.glsl.
  std::vector<Word> parameters() const;
};

// The bindings, constants and parameters of linear.glsl.
struct Product {
  op::FusedLinear options;
  const Matrix::Part* part = nullptr;
  int64_t tokens = 0;
  int64_t first_row = 0;  // of the matrix, for the result's first column
  int64_t y_width = 0;
  int64_t splits = 1;
  Region x, row_factors, bias, residual, gain, shift, y;
  Routing routing;
  const Image* image = nullptr;  // if there is one, x is that, and the tokens are its patches
  op::Activation after = op::Activation::kNone;

  int64_t channels() const { return image != nullptr ? image->channels() : 0; }
  bool is_routed() const { return routing.expert_rows > 0; }
  int64_t paired() const { return options.gated ? 2 : 1; }
  // The rows of the matrix that one token meets in this part, and the results that they give.
  int64_t features() const { return is_routed() ? routing.expert_rows : part->packing.rows; }
  int64_t outputs() const { return features() / paired(); }

  Launch launch(std::string_view shader, int threads, std::initializer_list<Word> more_constants = {}) const;
};

// Of a `fused_linear`.
Product product_of(const Step& step, const op::FusedLinear& options);
inline Product product_of(const Step& step) { return product_of(step, step.options<op::FusedLinear>()); }

// Picks the kernels and launches them for each part of the matrix.
void multiply(Planner& planner, const Matrix& matrix, Product product);

// Too few tiles leave compute units idle; splitting the columns makes more, at the cost of a second pass.
void launch_in_splits(Planner& planner, const Product& product, int64_t splits,
                      const std::function<Launch(const Product&)>& describe);

// The tile that suits experts with about this many rows each: a power of two.
int64_t expert_tile_rows(const Planner& planner, const Matrix& matrix, int64_t rows);

}  // namespace ingot::gpu
