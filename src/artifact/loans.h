// An export in the cache leaves a checkpoint's bf16 matrices where they lie, and only says where that is.
#pragma once

#include <map>
#include <memory>

#include "base/file_watch.h"
#include "quant/borrowed_rows.h"

namespace ingot {

// Differs once a file has been written or replaced. It reads little, since hashing a whole checkpoint would
// take longer than loading it. 0 if the file cannot be read.
uint64_t fingerprint_of(const Path& path);

// A file that holds borrowed rows, as it was at the export.
struct Lender {
  static Lender describe(const MappedFile& file);

  Path path;
  uint64_t fingerprint = 0;
  uint64_t hash = 0;
};

struct LentPlace {
  uint64_t lender = 0;
  uint64_t offset = 0;
};

// As a header has them.
struct Loans {
  std::vector<Lender> lenders;
  std::map<size_t, std::vector<RowRun<LentPlace>>> runs;  // by the index of the weight
};

// The lenders of an open file, mapped.
class Lenders {
 public:
  // Refuses one that is gone, or that has changed since the export.
  explicit Lenders(const std::vector<Lender>& lenders);

  // The data of such a matrix, which lasts as long as this. Refuses runs that leave their files.
  Bytes borrow(const Packing& packing, std::span<const RowRun<LentPlace>> runs);
  // The mapped bytes behind a result of borrow(). Nothing for other bytes.
  std::span<const Bytes> extents_of(Bytes matrix) const;
  void release(Bytes extent) const;

  // The first file that differs from its hash.
  std::optional<Path> find_damaged() const;
  // The first that has been overwritten since it was opened.
  std::optional<Path> find_overwritten() const;

 private:
  struct Mapped {
    Lender lender;
    MappedFile file{lender.path};
    FileWatch watch{file};

    bool is_damaged() const;
  };
  struct Matrix {
    BorrowedRows rows{};
    std::vector<RowRun<const std::byte*>> runs;
    std::vector<Bytes> extents;
  };

  std::vector<std::unique_ptr<const Mapped>> files_;
  std::map<const void*, std::unique_ptr<const Matrix>> matrices_;  // by the address of their `rows`
};

}  // namespace ingot
