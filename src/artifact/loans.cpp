#include "artifact/loans.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "artifact/hash.h"
#include "base/error.h"

namespace ingot {
namespace {

uint64_t hash_of_whole(const MappedFile& file) {
  constexpr size_t kPieceBytes = 8 << 20;
  Hasher hasher;
  for (Bytes left = file.bytes(); !left.empty();) {
    const Bytes piece = left.first(std::min(left.size(), kPieceBytes));
    hasher.add(piece);
    file.release(piece);
    left = left.subspan(piece.size());
  }
  return hasher.finish();
}

// Joins those of one lender that overlap or touch.
std::vector<Bytes> joined(std::vector<std::pair<uint64_t, Bytes>> extents) {
  std::ranges::sort(extents, {}, [](const auto& each) { return std::pair(each.first, each.second.data()); });
  std::vector<Bytes> all;
  for (size_t index = 0; index < extents.size(); ++index) {
    const auto& [lender, next] = extents[index];
    if (index > 0 && lender == extents[index - 1].first && next.data() <= std::to_address(all.back().end())) {
      all.back() = {all.back().data(),
                    std::max(std::to_address(all.back().end()), std::to_address(next.end()))};
    } else {
      all.push_back(next);
    }
  }
  return all;
}

}  // namespace

// The ends of a file are for file systems that keep no true times. They also keep a forged header from
// borrowing a file that its maker has never read.
uint64_t fingerprint_of(const Path& path) {
  constexpr int64_t kEndBytes = 16 << 10;
  try {
    const os::File file(path, os::File::Mode::kRead);
    const os::FileStatus status = file.status();
    Hasher hasher;
    hasher.add(as_bytes(str("{} {} {}", status.size, status.modified, status.changed)));
    std::string end(std::min(status.size, kEndBytes), '\0');
    for (const int64_t offset : {int64_t{0}, status.size - std::ssize(end)}) {
      file.read_at(offset, end);
      hasher.add(as_bytes(end));
    }
    return std::max<uint64_t>(hasher.finish(), 1);
  } catch (const std::system_error&) {
    return 0;
  }
}

Lender Lender::describe(const MappedFile& file) {
  return {std::filesystem::canonical(file.path()), fingerprint_of(file.path()), hash_of_whole(file)};
}

bool Lenders::Mapped::is_damaged() const { return hash_of_whole(file) != lender.hash; }

Lenders::Lenders(const std::vector<Lender>& lenders) {
  for (const Lender& lender : lenders) {
    // In this order, so that any later write shows in the watch.
    std::error_code absent;
    const bool exists = lender.fingerprint != 0 && is_regular_file(lender.path, absent);
    if (exists) files_.emplace_back(new Mapped{lender});
    if (!exists || fingerprint_of(lender.path) != lender.fingerprint) {
      refuse("its weights lie in {:.300}, which {}", lender.path.string(),
             exists ? "has changed" : "is gone");
    }
  }
}

Bytes Lenders::borrow(const Packing& packing, std::span<const RowRun<LentPlace>> runs) {
  const auto expect = [](bool holds) {
    if (!holds) refuse("its borrowed rows lie outside their matrix or their file");
  };
  expect(can_be_borrowed(packing) && !runs.empty() && runs[0].first_row == 0);
  auto matrix = std::make_unique<Matrix>();
  std::vector<std::pair<uint64_t, Bytes>> extents;
  const auto row_bytes = static_cast<uint64_t>(packing.row_bytes());
  for (size_t index = 0; index < runs.size(); ++index) {
    const RowRun<LentPlace>& run = runs[index];
    const int64_t end = index + 1 < runs.size() ? runs[index + 1].first_row : packing.rows;
    expect(run.first_row < end && run.stride >= 0 && run.stride % 2 == 0);
    auto& found = matrix->runs.emplace_back(RowRun<const std::byte*>{run.first_row, {}, run.stride});
    for (int64_t turn = 0; turn < std::min<int64_t>(2, end - run.first_row); ++turn) {
      const auto [lender, offset] = run.starts[turn];
      expect(lender < files_.size());
      const Bytes whole = files_[lender]->file.bytes();
      expect(offset % 2 == 0 && row_bytes <= whole.size() && offset <= whole.size() - row_bytes);
      const auto strides = static_cast<uint64_t>(end - run.first_row - 1 - turn) / 2;
      expect(strides == 0 || std::cmp_less_equal(run.stride, (whole.size() - row_bytes - offset) / strides));
      found.starts[turn] = &whole[offset];
      extents.emplace_back(lender, whole.subspan(offset, strides * run.stride + row_bytes));
    }
  }
  matrix->rows = {matrix->runs.data(), std::ssize(runs), packing.rows};
  matrix->extents = joined(std::move(extents));
  const Bytes data = std::as_bytes(std::span(&matrix->rows, 1));
  matrices_.emplace(data.data(), std::move(matrix));
  return data;
}

std::span<const Bytes> Lenders::extents_of(Bytes matrix) const {
  const auto found = matrices_.find(matrix.data());
  return found == matrices_.end() ? std::span<const Bytes>() : found->second->extents;
}

void Lenders::release(Bytes extent) const {
  for (const auto& mapped : files_) {
    const Bytes whole = mapped->file.bytes();
    if (std::less_equal()(whole.data(), extent.data()) &&
        std::less()(extent.data(), std::to_address(whole.end())))
      mapped->file.release(extent);
  }
}

std::optional<Path> Lenders::find_damaged() const {
  for (const auto& mapped : files_) {
    if (mapped->is_damaged()) return mapped->lender.path;
  }
  return std::nullopt;
}

std::optional<Path> Lenders::find_overwritten() const {
  for (const auto& mapped : files_) {
    if (mapped->watch.was_overwritten([&] { return mapped->is_damaged(); })) return mapped->lender.path;
  }
  return std::nullopt;
}

}  // namespace ingot
