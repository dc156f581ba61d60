#include "compiler/weight_writer.h"

#include <algorithm>

#include "base/parallel.h"
#include "base/progress.h"

namespace ingot {
namespace {

// The planes of a run of whole panels are runs of the matrix's planes. The codes go out at once; the scales
// and offsets, which follow them in the file and are far smaller, wait.
void write_matrix(const TensorSource& source, const Packing& packing,
                  const std::function<void(Bytes)>& write) {
  std::vector<std::byte> tail(packing.bytes() - packing.padded_rows() * packing.row_bytes());
  const int64_t tail_at = packing.bytes() - std::ssize(tail);
  const int64_t chunk_rows = rows_at_once(source);
  std::vector<std::byte> data;
  for (int64_t start = 0; start < packing.rows; start += chunk_rows) {
    Packing chunk = packing;
    chunk.rows = std::min(chunk_rows, packing.rows - start);
    data.assign(chunk.bytes(), std::byte{});
    read_rows(source, start, chunk, data.data());
    write(std::span(data).first(chunk.padded_rows() * chunk.row_bytes()));

    const auto keep_plane = [&](int64_t from, int64_t to, int64_t bytes_per_row) {
      std::copy_n(data.begin() + from, chunk.padded_rows() * bytes_per_row,
                  tail.begin() + (to - tail_at) + start * bytes_per_row);
    };
    keep_plane(chunk.scales_at(), packing.scales_at(), packing.scale_row_bytes());
    keep_plane(chunk.offsets_at(), packing.offsets_at(), packing.offset_row_bytes());
  }
  write(tail);
}

}  // namespace

int64_t rows_at_once(const TensorSource& source) {
  constexpr int64_t kChunkWeights = 8 << 20;
  return round_up(ceil_div(kChunkWeights, source.columns()), kPanelRows);
}

void read_rows(const TensorSource& source, int64_t start, const Packing& packing, std::byte* data) {
  parallel_for(packing.rows, kPanelRows, [&](int64_t first, int64_t last) {
    PackedRow packed(packing);
    for (int64_t row = first; row < last; ++row) {
      source.read(start + row, packed);
      put_row(packed, packing, row, data);
    }
  });
  source.release();
}

void write_weights(const Draft& draft, ArtifactWriter& writer, std::string progress_label) {
  const auto is_borrowed = [](const Weight& weight) {
    return weight.packing && weight.packing->layout == Layout::kBorrowed;
  };
  uint64_t total = 0;
  for (const Weight& weight : draft.module.weights) total += is_borrowed(weight) ? 0 : weight.bytes();
  Progress progress(std::move(progress_label), total);
  const auto write = [&](Bytes piece) {
    writer.append(piece);
    progress.advance(piece.size());
  };
  for (size_t index = 0; index < draft.sources.size(); ++index) {
    if (is_borrowed(draft.module.weights[index])) continue;
    const TensorSource& source = *draft.sources[index];
    if (const std::optional<Packing>& packing = draft.module.weights[index].packing) {
      write_matrix(source, *packing, write);
    } else {
      const std::vector<float> values = source.all_floats();
      source.release();
      write(std::as_bytes(std::span(values)));
    }
  }
}

}  // namespace ingot
