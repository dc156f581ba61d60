// Matrices are the last two dimensions.
#pragma once

#include "compiler/pt2/arrays/host.h"
#include "compiler/pt2/arrays/products.h"
#include "compiler/pt2/ops/rows.h"

namespace ingot::pt2 {

// These keep the axis.
inline Array row_at(const Array& x, const Array& place) { return take(x, -2, flattened(place)); }
inline Array column_at(const Array& x, const Array& place) { return take(x, -1, flattened(place)); }
inline Array row_places(const Array& x) { return places_along(x, -2); }
inline Array column_places(const Array& x) { return places_along(x, -1); }
// Of x's shape.
inline Array identity_like(const Array& x) {
  return expand(as_real(equal(row_places(x), column_places(x))), x.shape);
}
inline Array upper_triangle(const Array& x) { return where(at_most(row_places(x), column_places(x)), x, 0); }

// A singular matrix gives numbers that are not finite.
Array inverted(const Array& x);

}  // namespace ingot::pt2
