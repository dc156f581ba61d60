#include <cmath>
#include <numeric>

#include "random_graphs/generator.h"

namespace ingot::conformance {
namespace {

// A larger value is cut down before anything else is done with it.
constexpr int64_t kMostElements = 3000;

int64_t any_size(Generator& g) { return g.one_of({1, 1, 2, 3, 4, 5, 7, 8, 17, 33}); }

Shape shape_of(const Generator& g, Term x) {
  Shape shape;
  for (const Dim& dim : g.type(x).shape) shape.push_back(dim.fixed());
  return shape;
}

int64_t any_axis(Generator& g, Term x) { return g.between(0, std::ssize(g.type(x).shape) - 1); }

Term like(Generator& g, const Shape& shape, DType dtype = DType::kF32) {
  return g.like(checked_type(dtype, {shape.begin(), shape.end()}));
}

// A shape that broadcasts to this one.
Shape thinned(Generator& g, Shape shape, bool keeps_rank = false) {
  for (int64_t& size : shape) size = g.one_in(3) ? 1 : size;
  if (!keeps_rank) shape.erase(shape.begin(), shape.begin() + g.between(0, std::ssize(shape) - 1));
  return shape;
}

// The same elements with this many axes.
Term viewed(Generator& g, Term x, int64_t rank) {
  Shape shape(rank, 1);
  for (int64_t left = element_count(shape_of(g, x)), factor = 2; left > 1; left /= factor) {
    while (left % factor != 0) ++factor;
    shape[g.between(0, rank - 1)] *= factor;
  }
  return g.moved(op::View{shape}, x);
}

// What an op that takes its elements from both gives, with the first as its first input.
Term mixed(Term x, Term y) { return {x.id, std::max(x.size, y.size), x.exact && y.exact}; }

op::Narrow any_narrow(Generator& g, Term x, int64_t axis) {
  const int64_t size = shape_of(g, x)[axis], start = g.between(0, size - 1),
                step = g.one_of({1, 1, 2, 3, -1, -2});
  return {axis, start, g.between(1, (step > 0 ? size - 1 - start : start) / std::abs(step) + 1), step};
}

// Steps for either type.

void view(Generator& g, Term x) { viewed(g, x, g.between(1, 6)); }

void transpose(Generator& g, Term x) {
  Shape order(shape_of(g, x).size());
  std::iota(order.begin(), order.end(), 0);
  for (int64_t last = std::ssize(order) - 1; last > 0; --last)
    std::swap(order[last], order[g.between(0, last)]);
  g.moved(op::Transpose{order}, x);
}

void narrow(Generator& g, Term x) { g.moved(any_narrow(g, x, any_axis(g, x)), x); }

void overwrite(Generator& g, Term x) {
  const op::Narrow place = any_narrow(g, x, any_axis(g, x));
  Shape shape = shape_of(g, x);
  shape[place.axis] = place.count;
  const Term part = like(g, shape, g.type(x).dtype);
  g.moved(op::Overwrite{place.axis, place.start, place.step}, mixed(x, part), {part.id});
}

void expand(Generator& g, Term x) {
  Shape shape = shape_of(g, x);
  if (shape.size() < 4 && g.one_in(2)) shape.insert(shape.begin(), 1);
  for (int64_t& size : shape) size = size == 1 ? g.between(1, 3) : size;
  g.moved(op::Expand{shape}, x);
}

void concat(Generator& g, Term x) {
  const int64_t axis = any_axis(g, x);
  Shape shape = shape_of(g, x);
  std::vector<ValueId> others;
  for (int64_t left = g.between(1, 3); left > 0; --left) {
    if (g.one_in(2)) shape[axis] = g.between(1, 5);
    const Term other = like(g, shape, g.type(x).dtype);
    others.push_back(other.id);
    x = mixed(x, other);
  }
  g.moved(op::Concat{axis}, x, others);
}

void gather_or_scatter(Generator& g, Term x) {
  x = viewed(g, x, 3);
  const Shape shape = shape_of(g, x);
  const int64_t count = g.between(1, 9);
  const auto size = static_cast<int32_t>(shape[1]);
  const Term indices =
      g.integers({g.one_in(2) ? 1 : shape[0], count, g.one_in(2) ? 1 : shape[2]}, -size, size - 1);
  if (g.one_in(2)) {
    g.moved(op::Gather{}, x, {indices.id});
    return;
  }
  const Term updates = like(g, {shape[0], count, shape[2]}, g.type(x).dtype);
  const bool accumulate = g.one_in(2);
  const Term result =
      accumulate ? Term{x.id, x.size + static_cast<float>(count) * updates.size} : mixed(x, updates);
  g.moved(op::Scatter{accumulate}, result, {indices.id, updates.id});
}

void where(Generator& g, Term x) {
  const Shape shape = thinned(g, shape_of(g, x));
  const Term condition = g.integers({shape.begin(), shape.end()}, -1, 1);
  const Term y = like(g, thinned(g, shape_of(g, x)), g.type(x).dtype);
  g.moved(op::Where{}, mixed({condition.id, x.size, x.exact}, y), {x.id, y.id});
}

void reduce(Generator& g, Term x) {
  using enum op::Reduction;
  const int64_t axis = any_axis(g, x);
  const float sum = x.size * static_cast<float>(shape_of(g, x)[axis]);
  if (g.one_in(4)) {
    g.rounded(op::Cumulate{axis}, {x.id}, sum);
  } else if (g.one_in(3)) {
    g.rounded(op::Reduce{kSum, axis}, {x.id}, sum);
  } else if (x.exact && g.one_in(2)) {
    g.moved(op::Reduce{g.one_of({kArgMaximum, kArgMinimum}), axis}, x);
  } else if (g.type(x).dtype == DType::kF32 && g.one_in(2)) {
    g.rounded(op::Reduce{kMean, axis}, {x.id}, x.size);
  } else {
    g.moved(op::Reduce{g.one_of({kMaximum, kMinimum}), axis}, x);
  }
}

// Steps for integers.

void integer_binary(Generator& g, Term x) {
  using enum op::Arithmetic;
  const Term y = like(g, thinned(g, shape_of(g, x)), DType::kI32);
  g.moved(op::Binary{g.one_of({kAdd, kSubtract, kMultiply, kDivide, kMaximum, kMinimum, kRemainder, kEqual,
                               kLess, kLessOrEqual, kAnd, kOr, kXor})},
          x, {y.id});
}

void to_float(Generator& g, Term x) {
  const ValueId seven = g.b.add(op::Iota{.start = 7}, {});
  x = g.moved(op::Binary{op::Arithmetic::kRemainder}, x, {seven});
  g.moved(op::Math{op::MathFunction::kToFloat}, {x.id, 3, true});
}

// Steps for floats.

void unary(Generator& g, Term x) { g.unary(x); }

void binary(Generator& g, Term x) { g.arithmetic(x, like(g, thinned(g, shape_of(g, x)))); }

void math(Generator& g, Term x) {
  using enum op::MathFunction;
  if (g.one_in(2)) {
    g.rounded(op::Math{g.one_of({kSin, kCos, kErf, kAbs})}, {x.id}, x.size);
    return;
  }
  // From 1 to 2, where the slopes of the rest are moderate.
  x = g.rounded(op::Unary{.shift = 1}, {g.rounded(op::Unary{op::Activation::kSigmoid}, {x.id}).id}, 2);
  const op::MathFunction function = g.one_of({kExp, kExpMinusOne, kLog, kLogOnePlus, kSqrt, kInverseSqrt});
  g.rounded(op::Math{function}, {x.id}, function <= kExpMinusOne ? 7 : 1);
}

void jump(Generator& g, Term x) {
  using enum op::MathFunction;
  using enum op::Arithmetic;
  if (!x.exact) x = g.floats(g.type(x).shape);
  if (g.one_in(3)) {
    g.moved(op::TopK{g.between(1, std::min<int64_t>(g.width(x), 9))}, x);
  } else if (g.one_in(2)) {
    g.moved(op::Math{g.one_of({kFloor, kRound, kTruncate, kToInteger})}, x);
  } else {
    const Term y = g.floats({g.width(x)});
    g.moved(op::Binary{g.one_of({kEqual, kLess, kLessOrEqual})}, x, {y.id});
  }
}

void softmax(Generator& g, Term x) {
  const bool logarithm = g.one_in(2);
  g.rounded(op::Softmax{logarithm}, {x.id}, logarithm ? x.size + 4 : 1);
}

void norm(Generator& g, Term x) { g.norm(x, g.width(x)); }

void linear(Generator& g, Term x) { g.linear(x, any_size(g)); }

void matmul(Generator& g, Term x) {
  x = viewed(g, x, g.between(2, 5));
  Shape shape = thinned(g, shape_of(g, x), true);
  const bool transposed = g.one_in(2);
  shape.end()[transposed ? -1 : -2] = g.width(x);
  shape.end()[transposed ? -2 : -1] = any_size(g);
  const Term y = like(g, shape);
  g.rounded(op::Matmul{transposed}, {x.id, y.id},
            x.size * y.size * std::sqrt(static_cast<float>(g.width(x))));
}

void attend(Generator& g, Term q) {
  q = viewed(g, q, 4);
  const Shape shape = shape_of(g, q);
  const int64_t keys = any_size(g), kv_heads = g.one_in(2) ? 1 : shape[2];
  const Term k = like(g, {shape[0], keys, kv_heads, shape[3]});
  const Term v = like(g, {shape[0], keys, kv_heads, g.one_in(2) ? shape[3] : any_size(g)});
  const ValueId mask =
      g.one_in(2) ? like(g, thinned(g, {shape[0], shape[2], shape[1], keys}, true)).id : kAbsent;
  const float scale = 1 / (q.size * k.size * std::sqrt(static_cast<float>(shape[3])));
  g.rounded(op::Attend{scale, g.one_in(2)}, {q.id, k.id, v.id, mask}, v.size);
}

// Every window holds a pixel, so that its maximum is finite.
op::Window any_window(Generator& g, const Shape& image) {
  op::Window window;
  const bool is_usual = g.one_in(3);  // 3 by 3, which has kernels of its own
  for (const int64_t pixels : {image[1], image[2]}) {
    const int64_t size = is_usual ? 3 : g.between(1, 3);
    const int64_t dilation = is_usual || pixels == 1 ? 1 : g.between(1, 2), reach = (size - 1) * dilation;
    const int64_t before = g.between(0, reach);
    window.size.push_back(size);
    window.stride.push_back(is_usual ? 1 : g.between(1, 3));
    window.dilation.push_back(dilation);
    window.before.push_back(before);
    window.after.push_back(g.between(std::max<int64_t>(reach + 1 - pixels - before, 0), reach));
  }
  return window;
}

void convolve(Generator& g, Term x) {
  x = viewed(g, x, 4);
  if (g.one_in(3)) x = g.linear(x, g.one_of({16, 32}));
  g.linear(g.moved(op::Patches{any_window(g, shape_of(g, x))}, x), g.one_in(3) ? 32 : any_size(g));
}

void pool(Generator& g, Term x) {
  x = viewed(g, x, 4);
  const op::Window window = any_window(g, shape_of(g, x));
  if (g.one_in(3)) {
    g.moved(op::Pool{window, true}, x);
    return;
  }
  const Term taps = g.one_in(2) ? like(g, {window.size[0], window.size[1], g.width(x)}) : Term{};
  g.rounded(op::Pool{window}, {x.id, taps.id}, x.size * taps.size * static_cast<float>(window.taps()));
}

constexpr std::array kCommonSteps = {view,   transpose,         narrow, overwrite, expand,
                                     concat, gather_or_scatter, where,  reduce};
constexpr std::array kIntegerSteps = {integer_binary, to_float};
constexpr std::array kFloatSteps = {unary, binary, binary, math,   jump,     jump, softmax,
                                    norm,  linear, matmul, attend, convolve, pool};

Term cut_down(Generator& g, Term x) {
  for (Shape shape = shape_of(g, x); element_count(shape) > kMostElements; shape = shape_of(g, x)) {
    const auto longest = std::ranges::max_element(shape);
    x = g.moved(op::Narrow{.axis = longest - shape.begin(), .count = (*longest + 2) / 3}, x);
  }
  return x;
}

}  // namespace

void draw_tensor_graph(Builder& builder) {
  Generator g(builder);
  std::vector<Dim> shape(g.between(1, 4));
  for (Dim& dim : shape) dim = any_size(g);
  g.floats(shape);
  for (int64_t left = g.between(3, 12); left > 0; --left) {
    const Term x = cut_down(g, g.earlier());
    const auto take = [&](const auto& steps) { steps[g.between(0, std::ssize(steps) - 1)](g, x); };
    if (g.one_in(2)) {
      take(kCommonSteps);
    } else if (g.type(x).dtype == DType::kI32) {
      take(kIntegerSteps);
    } else {
      take(kFloatSteps);
    }
  }
  g.finish();
  g.call(0);
  g.call(0);
}

}  // namespace ingot::conformance
