// The ops of PT2E and torchao. Integer weights keep their codes: see graph/quantized.h.
#include <cfloat>

#include "compiler/pt2/archive/archive.h"
#include "compiler/pt2/arrays/integers.h"
#include "compiler/pt2/arrays/products.h"
#include "compiler/pt2/ops/rows.h"

namespace ingot::pt2 {
namespace {

// A tensor, reshaped so that its scales and zeros broadcast against it.
struct Grouped {
  Array x;
  Sizes grid;  // their shape
};

Grouped grouped(const OpCall& call) {
  const Array x = call.self();
  const std::string_view name = call.name();
  if (call.has("axis"))
    return {x, with_size(Sizes(x.rank(), 1), call.integer("axis"), x.size(call.integer("axis")))};
  if (name.find("per_token") != std::string_view::npos) return {x, with_size(x.shape, -1, 1)};
  Sizes blocks = call.sizes("block_size"), apart, grid;
  if (name.ends_with("_group"))
    blocks = with_size(Sizes(x.rank(), 1), -1, smaller(call.size("group_size", 128), x.size(-1)));
  if (blocks.empty()) return {x, Sizes(x.rank(), 1)};
  if (std::ssize(blocks) != x.rank()) refuse("expected a block of {} dimensions", x.rank());
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Formula count = blocks[axis] == x.size(axis) ? 1 : floor_divide(x.size(axis), blocks[axis]);
    if (count != 1 && blocks[axis] != 1) {
      apart.insert(apart.end(), {count, blocks[axis]});
      grid.insert(grid.end(), {count, 1});
    } else {
      apart.push_back(x.size(axis));
      grid.push_back(count);
    }
  }
  return {reshape(x, apart), grid};
}

// The scales or the zeros, whose name may be in the plural.
Array grid_part(const OpCall& call, const std::string& name, const Sizes& grid) {
  const Array given = as_real(call.tensor(call.has(name) ? name : name + "s", 0));
  return product(given.shape) == 0   ? real_number(call.graph(), 0)
         : product(given.shape) == 1 ? reshape(given, {})
                                     : reshape(given, grid);
}

Bounds code_bounds(const OpCall& call, ElementType type) {
  if (is_real(type)) refuse("quantizes to floats. Use integers, or export the plain model and use --quant");
  return {call.number("quant_min", bounds_of(type).least), call.number("quant_max", bounds_of(type).most)};
}

ElementType type_named(const OpCall& call, std::string_view name) {
  return element_type_numbered(Json(call.integer(name)));
}

// As floats. PyTorch's own ops differ in whether they round before they add the zero.
Array codes_of(const OpCall& call, const Array& x, const Array& scale, const Array& zero, Bounds bounds) {
  const Array levels = x * (1 / scale);
  return clamp(call.has("scales") && !call.has("axis") ? round(levels + zero) : round(levels) + zero,
               bounds.least, bounds.most);
}

// A constant whose groups lie side by side within its rows becomes a weight that knows its codes.
Array dequantized(const Array& codes, const Array& scale, const Array& zero, const Sizes& grid,
                  Bounds bounds) {
  Graph& graph = *codes.graph;
  int64_t end = codes.rank();  // of the dimensions along which the grid varies
  while (end > 1 && grid[end - 1] == 1) --end;
  const bool is_weight = codes.rank() > 1 && !codes.is_real() && !codes.is_wide() && codes.is_constant() &&
                         scale.is_constant() && zero.is_constant() && product(codes.shape).is_constant() &&
                         std::equal(grid.begin() + 1, grid.begin() + end, codes.shape.begin() + 1);
  if (!is_weight) return (as_real(codes) - zero) * scale;
  const auto by_rows = [&](const Array& x) { return dense(joined_axes(x, 1, x.rank())); };
  const Sizes each_row = with_size(grid, 0, codes.size(0));
  const ValueId id = graph.dequantized(by_rows(codes), by_rows(expand(scale, each_row)),
                                       by_rows(expand(zero, each_row)), bounds);
  return reshape(whole(graph, id, ElementType::kF32), codes.shape);
}

Results quantize(const OpCall& call) {
  const auto [x, grid] = grouped(call);
  const Bounds bounds = code_bounds(call, call.type());
  Array codes = saturated(
      codes_of(call, x, grid_part(call, "scale", grid), grid_part(call, "zero_point", grid), bounds));
  codes.id = call.graph().with_bounds(codes.id, bounds);
  return codes;
}

Results dequantize(const OpCall& call) {
  const auto [x, grid] = grouped(call);
  return dequantized(x, grid_part(call, "scale", grid), grid_part(call, "zero_point", grid), grid,
                     code_bounds(call, x.type));
}

Results quantize_and_back(const OpCall& call) {
  const auto [x, grid] = grouped(call);
  const Array scale = grid_part(call, "scale", grid), zero = grid_part(call, "zero_point", grid);
  const Bounds bounds =
      code_bounds(call, call.has("quant_min") ? ElementType::kI32 : type_named(call, "output_dtype"));
  if (x.is_constant())
    return dequantized(saturated(codes_of(call, x, scale, zero, bounds)), scale, zero, grid, bounds);
  return fake_quantize(x, scale, zero, bounds);
}

// The scales and the zeros that cover each group, and 0.
Results choose_grid(const OpCall& call) {
  const auto [x, grid] = grouped(call);
  Shape axes = all_axes(x);
  std::erase_if(axes, [&](int64_t axis) { return grid[axis] != 1; });
  const Array low = minimum(smallest(x, axes), 0), high = maximum(largest(x, axes), 0),
              size = maximum(low * -1, high);
  const auto centred = [&](const Array& scale, double zero) {
    return std::vector{scale, filled(call.graph(), grid, zero, ElementType::kI32)};
  };
  if (call.name() == "choose_qparams_per_token") return centred(maximum(size, 1e-5) / 127, 0);

  const ElementType type = type_named(call, call.has("dtype") ? "dtype" : "target_dtype");
  const auto [least, most] = code_bounds(call, type);
  const bool is_per_token = call.name().find("per_token") != std::string_view::npos;
  const double tiniest = call.number("eps", is_per_token ? FLT_EPSILON : FLT_MIN),
               middle = std::trunc((least + most + 1) / 2);
  const std::string mapping = call.text("mapping_type", "ASYMMETRIC");
  if (call.name() == "choose_qparams_symmetric" || mapping == "SYMMETRIC") {
    const double zero = call.has("mapping_type") ? middle : type == ElementType::kU8 ? 128 : 0;
    return centred(maximum(size / ((most - least) / 2), tiniest), zero);
  }
  if (mapping != "ASYMMETRIC") return centred(maximum(maximum(low / least, high / most), tiniest), middle);
  const Array scale = maximum((high - low) / (most - least), tiniest);
  const Array from_low = least - low / scale, from_high = most - high / scale;
  // From the end at which less is lost.
  const Array zero =
      is_per_token ? round(where(less(0, least + low / scale + (most + high / scale)), from_low, from_high))
                   : least - round(low / scale);
  return std::vector{scale, saturated(clamp(zero, least, most))};
}

// Of bytes. Unsigned ones are centred first, since integer kernels round their inputs to signed ones.
Results integer_product(const OpCall& call) {
  const Array a = call.self(), b = as_real(call.other());
  if (!b.is_constant()) return matmul(as_int32(a), as_int32(call.other()));
  const double centre = a.type == ElementType::kU8 ? 128 : 0;
  return saturated(round(matmul(as_real(a) - centre, b))) + as_int32(sum(call.other(), {0})) * centre;
}

constexpr Lowering kQuantizedOps[] = {
    {"quantize_per_tensor quantize_per_channel quantize_per_token quantize_per_channel_group quantize_affine",
     quantize},
    {"dequantize_per_tensor dequantize_per_channel dequantize_per_token dequantize_per_channel_group "
     "dequantize_affine",
     dequantize},
    {"fake_quantize_per_tensor fake_quantize_per_channel fake_quantize_per_token "
     "fake_quantize_per_channel_group "
     "fake_quantize_affine fake_quant_per_channel fake_quantize_per_tensor_affine "
     "fake_quantize_per_channel_affine "
     "fake_quantize_per_tensor_affine_cachemask fake_quantize_per_channel_affine_cachemask",
     quantize_and_back},
    {"choose_qparams choose_qparams_symmetric choose_qparams_per_token choose_qparams_per_token_asymmetric "
     "_choose_qparams_per_token_asymmetric_impl choose_qparams_affine",
     choose_grid},
    {"_int_mm", integer_product},
    {"_weight_int8pack_mm",
     of<[](C call) { return linear(call.self(), as_real(call.other())) * call.tensor("scales"); }>},
};

}  // namespace

Lowerings quantized_ops() { return kQuantizedOps; }

}  // namespace ingot::pt2
