// A runtime/walk.h Walk, innermost axis first. The includer's parameters start with
//   uint spans[AXES], strides[AXES * its number of tensors];
// where a span counts the places of an axis and all those inside it. Negative strides wrap around.
layout(constant_id = 2) const uint RANK = 1;

uint walk_places() { return spans[RANK - 1]; }

uint walk_position(uint tensor, uint index) {
  uint position = 0, inside = 1;
  UNROLLED(axis, RANK) {
    position += (axis + 1 == RANK ? index : index % spans[axis]) / inside * strides[tensor * AXES + axis];
    inside = spans[axis];
  }
  return position;
}
