#pragma once

#include <array>

#include "ir/op.h"

namespace ingot::op {

// The shaders number these alike, in activation.glsl.
enum class Activation : uint8_t { kNone, kSilu, kGelu, kGeluTanh, kRelu, kSigmoid, kTanh };
constexpr auto names_of(Activation /*tag*/) {
  return std::array{"none", "silu", "gelu", "gelu_tanh", "relu", "sigmoid", "tanh"};
}

// unary(x) = activation(x * scale + shift)
struct Unary {
  static constexpr const char* kName = "unary";
  Activation activation = Activation::kNone;
  float scale = 1;
  float shift = 0;

  void fields(auto&& field) {
    field("activation", activation);
    field("scale", scale);
    field("shift", shift);
  }
  static Types infer(const Operands& in) {
    in.expect_at_most(1);
    return {in.tensor(0)};
  }
};

// gated(x)[..., i] = activation(x[..., 2i]) * x[..., 2i + 1]. Pairs lie side by side so that any tile of a
// matrix product holds both halves of each.
struct Gated {
  static constexpr const char* kName = "gated";
  Activation activation = Activation::kSilu;

  void fields(auto&& field) { field("activation", activation); }
  static Types infer(const Operands& in) {
    in.expect_at_most(1);
    if (in.width(0) % 2 != 0) refuse("expected an even width, found {}", in.width(0));
    return {with_width(in.tensor(0), in.width(0) / 2)};
  }
};

enum class Arithmetic : uint8_t { kAdd, kSubtract, kMultiply, kDivide };
constexpr auto names_of(Arithmetic /*tag*/) { return std::array{"add", "subtract", "multiply", "divide"}; }

// binary(a, b), broadcast as in PyTorch.
struct Binary {
  static constexpr const char* kName = "binary";
  static constexpr size_t kMaxRank = 4;
  Arithmetic arithmetic = Arithmetic::kAdd;

  void fields(auto&& field) { field("arithmetic", arithmetic); }
  static Types infer(const Operands& in) {
    in.expect_at_most(2);
    std::vector<Dim> shape = in.tensor(0).shape;
    std::vector<Dim> other = in.tensor(1).shape;
    if (shape.size() < other.size()) std::swap(shape, other);
    if (shape.size() > kMaxRank) refuse("expected at most {} dimensions, found {}", kMaxRank, shape.size());
    other.insert(other.begin(), shape.size() - other.size(), 1);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 1) shape[axis] = other[axis];
      if (other[axis] != 1 && other[axis] != shape[axis]) refuse("the sizes of axis {} differ", axis);
    }
    return {{DType::kF32, shape}};
  }
};

}  // namespace ingot::op
