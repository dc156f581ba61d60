#include "backends/cpu/loops.h"

namespace ingot::cpu {

Task for_runs(const TaskContext& context, const Walk& walk, std::function<void(const Run&)> body) {
  constexpr int64_t kLongestScatteredRun = 64;
  const size_t rank = walk.shape.size();
  const int64_t width = walk.shape.back(), height = rank > 1 ? walk.shape[rank - 2] : 1;
  const bool scattered = std::ranges::any_of(walk.strides, [](const Shape& each) { return each.back() > 1; });
  const int64_t tile_width = std::min(width, scattered ? kLongestScatteredRun : kLeastWorkToShare);
  const int64_t tile_height = std::min(height, kLeastWorkToShare / tile_width);
  const int64_t across = ceil_div(width, tile_width), down = ceil_div(height, tile_height);
  const int64_t tiles = element_count(walk.shape) / (width * height) * down * across;
  return for_rows(
      context, tiles, tile_width * tile_height, [=, body = std::move(body)](int64_t tile, int /*thread*/) {
        const int64_t column = tile % across * tile_width, first_row = tile / across % down * tile_height;
        Run run{(tile / across / down * height + first_row) * width + column,
                std::min(tile_width, width - column)};
        for (size_t tensor = 0; tensor < walk.strides.size(); ++tensor) {
          run.at[tensor] = walk.position(tensor, run.index);
          run.step[tensor] = walk.strides[tensor].back();
        }
        for (int64_t rows = std::min(tile_height, height - first_row);; run.index += width) {
          body(run);
          if (--rows == 0) return;
          for (size_t tensor = 0; tensor < walk.strides.size(); ++tensor)
            run.at[tensor] += walk.strides[tensor][rank - 2];
        }
      });
}

}  // namespace ingot::cpu
