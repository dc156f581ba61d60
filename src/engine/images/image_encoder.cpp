#include "engine/images/image_encoder.h"

#include <ranges>

namespace ingot {
namespace {

constexpr std::chrono::milliseconds kImageSlice{30};
constexpr size_t kKeptEmbeddingBytes = 256 << 20;
constexpr size_t kMostKeptPictures = 256;
// One is decoded while another is encoded. Each may take hundreds of megabytes meanwhile.
constexpr int kPicturesInHand = 2;

bool is_under_way(const std::future<std::vector<image::Pixels>>& cutting) {
  return cutting.valid() && cutting.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
}

}  // namespace

std::shared_ptr<const EncodedPicture> ImageEncoder::request(const Picture& picture, const Claim& claim) {
  const auto is_same = [&](const Entry& entry) {
    return remembers_ && entry.picture.hash == picture.hash && entry.picture.tokens() == picture.tokens() &&
           entry.client == claim.client && entry.scope == claim.scope;
  };
  if (const auto kept = std::ranges::find_if(kept_, is_same); kept != kept_.end()) {
    kept_.splice(kept_.begin(), kept_, kept);
    return kept->result;
  }
  if (const auto queued = std::ranges::find_if(queue_, is_same); queued != queue_.end())
    return queued->result;
  queue_.push_back({claim.client, std::string(claim.scope), picture});
  start_cutting();
  return queue_.back().result;
}

void ImageEncoder::start_cutting() {
  for (Entry& entry : queue_ | std::views::take(kPicturesInHand)) {
    if (entry.cutting.valid() || !entry.tiles.empty()) continue;
    entry.cutting =
        std::async(std::launch::async, [&processor = vision_.processor(), picture = entry.picture] {
          return processor.cut(*picture.image, picture.tiling);
        });
  }
}

bool ImageEncoder::work() {
  queue_.remove_if(
      [](const Entry& entry) { return entry.result.use_count() == 1 && !is_under_way(entry.cutting); });
  if (queue_.empty()) return false;
  Entry& entry = queue_.front();
  try {
    start_cutting();
    if (!tower_) tower_.emplace(vision_, backend_);
    if (is_under_way(entry.cutting)) return false;
    if (entry.cutting.valid()) entry.tiles = entry.cutting.get();
    const auto end = std::chrono::steady_clock::now() + kImageSlice;
    while (!advance(entry)) {
      if (std::chrono::steady_clock::now() >= end) return true;
    }
  } catch (const std::exception&) {
    // A bad file or a lack of memory ends its own requests alone. A lost device shows in the next step.
    finish_quietly(backend_);
    entry.result->error = std::current_exception();
  }
  retire_first();
  return true;
}

// True once all of it is encoded.
bool ImageEncoder::advance(Entry& entry) {
  const int64_t each = entry.picture.tile_tokens.area() * vision_.width(), all = std::ssize(entry.tiles);
  std::vector<float>& embeddings = entry.result->embeddings;
  if (entry.running_tiles == 0) {
    embeddings.resize(all * each);
    const int64_t left = all - entry.finished_tiles;
    entry.running_tiles = ceil_div(left, ceil_div(left, tower_->tiles_at_once(entry.picture.tiling.tile)));
    tower_->begin(std::span(entry.tiles).subspan(entry.finished_tiles, entry.running_tiles));
  } else if (tower_->advance(
                 std::span(embeddings).subspan(entry.finished_tiles * each, entry.running_tiles * each))) {
    entry.finished_tiles += std::exchange(entry.running_tiles, 0);
  }
  return entry.finished_tiles == all;
}

void ImageEncoder::retire_first() {
  Entry& entry = queue_.front();
  entry.result->is_over = true;
  encoded_ += entry.result->error ? 0 : 1;
  if (!remembers_ || entry.result->error) return queue_.pop_front();
  entry.picture.image.reset();
  entry.tiles.clear();
  kept_.splice(kept_.begin(), queue_, queue_.begin());
  size_t bytes = 0, count = 0;
  kept_.remove_if([&](const Entry& kept) {
    bytes += kept.result->embeddings.size() * sizeof(float);
    ++count;
    return count > kMostKeptPictures || (count > 1 && bytes > kKeptEmbeddingBytes);
  });
}

}  // namespace ingot
