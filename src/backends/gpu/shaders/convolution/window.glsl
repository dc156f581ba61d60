// An op::Window over an image, which is [batch, height, width, channels]. The includer's parameters have
//   uint height, width, down, across, taps_across, stride_down, stride_across, dilation_down, dilation_across, above, left;
const uint OUTSIDE_IMAGE = 0xffffffffu;

// The rows before a window's image, and the row and column of its first tap. Places before the image wrap around, and so
// lie after it.
uvec4 origin_of(uint window) {
  return uvec4(window / across / down * height, window / across % down * stride_down - above, window % across * stride_across - left, 0);
}

uint pixel_at(uvec4 origin, uint tap_row, uint tap_column) {
  uint row = origin.y + tap_row * dilation_down, column = origin.z + tap_column * dilation_across;
  return row < height && column < width ? (origin.x + row) * width + column : OUTSIDE_IMAGE;
}

uint pixel_of(uvec4 origin, uint tap) { return pixel_at(origin, tap / taps_across, tap % taps_across); }
