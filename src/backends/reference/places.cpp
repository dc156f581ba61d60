#include "backends/reference/places.h"

namespace ingot::reference {

int64_t offset_of(const Tensor& tensor, const Shape& place) {
  const size_t skipped = place.size() - tensor.shape.size();
  int64_t offset = 0;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis)
    offset = offset * tensor.shape[axis] + (tensor.shape[axis] == 1 ? 0 : place[skipped + axis]);
  return offset;
}

double element(const Tensor& tensor, const Shape& place) {
  const int64_t offset = offset_of(tensor, place);
  return tensor.dtype == DType::kF32 ? double{floats(tensor)[offset]} : integers(tensor)[offset];
}

void set_element(const Tensor& tensor, const Shape& place, double value) {
  if (tensor.dtype == DType::kF32) {
    floats(tensor)[offset_of(tensor, place)] = static_cast<float>(value);
  } else {
    integers(tensor)[offset_of(tensor, place)] = static_cast<int32_t>(static_cast<int64_t>(value));
  }
}

void for_places(const Shape& shape, const std::function<void(const Shape&)>& visit) {
  Shape place(shape.size());
  for (int64_t left = element_count(shape); left > 0; --left) {
    visit(place);
    for (size_t axis = shape.size(); axis-- > 0; place[axis] = 0) {
      if (++place[axis] < shape[axis]) break;
    }
  }
}

void fill_places(const Tensor& tensor, const std::function<double(const Shape&)>& value) {
  for_places(tensor.shape, [&](const Shape& place) { set_element(tensor, place, value(place)); });
}

}  // namespace ingot::reference
