// An op::Window over x, which is [batch, height, width, channels].
layout(push_constant) uniform Parameters {
  uint count, height, width, channels, down, across, taps, taps_across;
  uint stride_down, stride_across, dilation_down, dilation_across, above, left;
};
INPUT(0, float, x);

const uint PADDING = 0xffffffffu;

// Where a tap's pixel starts. Places before the image wrap around, and so lie after it.
uint pixel_of(uint window, uint tap) {
  uint row = window / across % down * stride_down + tap / taps_across * dilation_down - above;
  uint column = window % across * stride_across + tap % taps_across * dilation_across - left;
  return row < height && column < width ? ((window / across / down * height + row) * width + column) * channels : PADDING;
}
