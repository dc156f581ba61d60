#include "engine/images/prompt_images.h"

namespace ingot {

std::vector<Argument> ImageInputs::arguments() const {
  std::vector<Argument> all;
  for (const Bytes each : {std::as_bytes(std::span(embeddings)), std::as_bytes(std::span(ahead)),
                           std::as_bytes(std::span(places))}) {
    if (!each.empty()) all.emplace_back(each);
  }
  return all;
}

const Prompt::Tile* PromptImages::tile_from(int64_t position) const {
  const auto found = std::ranges::upper_bound(tiles_, position, {}, &Prompt::Tile::end);
  return found == tiles_.end() ? nullptr : &*found;
}

void PromptImages::want(ImageEncoder& encoder, const Claim& claim, int64_t start) {
  encoder_ = &encoder;
  wanted_end_ = pictures_.size();
  const Prompt::Tile* first = tile_from(start);
  awaited_ = first != nullptr ? first->picture : wanted_end_;
  catch_up(claim);
}

void PromptImages::catch_up(const Claim& claim) {
  for (; is_waiting(); ++awaited_) {
    std::shared_ptr<const EncodedPicture>& encoded = encoded_[awaited_];
    if (!encoded) encoded = encoder_->request(pictures_[awaited_], claim);
    if (!encoded->is_over) return;
    if (encoded->error) std::rethrow_exception(encoded->error);
  }
}

int64_t PromptImages::whole_rows(int64_t start, int64_t rows) const {
  const Prompt::Tile* tile = rows > 0 ? tile_from(start + rows) : nullptr;
  const bool is_cut =
      tile != nullptr && tile->position < start + rows && encoder_->vision().task().sees_ahead;
  return is_cut ? tile->end() - start : rows;
}

bool PromptImages::lies_in(int64_t start, int64_t rows) const {
  const Prompt::Tile* tile = tile_from(start);
  return tile != nullptr && tile->position < start + rows;
}

int64_t PromptImages::shift_at(int64_t position) const {
  if (tiles_.empty() || encoder_->vision().task().axes.empty()) return 0;
  int64_t shift = 0;
  for (const Prompt::Tile& tile : tiles_) {
    if (tile.end() <= position) shift += std::max(tile.tokens.width, tile.tokens.height) - tile.tokens.area();
  }
  return shift;
}

void PromptImages::append_rows(const Vision& vision, int64_t start, int64_t rows, ImageInputs& inputs) const {
  const ImageTask& task = vision.task();
  const int64_t width = vision.width();
  for (int64_t position = start; position < start + rows; ++position) {
    std::array<int64_t, 3> by_axis{};
    int64_t first = position, later = 0;
    if (lies_in(position, 1)) {
      const Prompt::Tile& tile = *tile_from(position);
      const int64_t index = position - tile.position;
      const float* row =
          &encoded_[tile.picture]->embeddings[(tile.number * tile.tokens.area() + index) * width];
      inputs.embeddings.insert(inputs.embeddings.end(), row, row + width);
      first = tile.position;
      later = tile.end() - position - 1;
      by_axis = {0, index / tile.tokens.width, index % tile.tokens.width};
    } else {
      inputs.embeddings.resize(inputs.embeddings.size() + width);
    }
    if (task.sees_ahead) inputs.ahead.push_back(static_cast<float>(later));
    first += shift_at(first);
    for (const ImageTask::Axis axis : task.axes)
      inputs.places.push_back(static_cast<int32_t>(first + by_axis[static_cast<size_t>(axis)]));
  }
}

}  // namespace ingot
