#include "base/parallel.h"
#include "compiler/passes/passes.h"

namespace ingot {
namespace {

class Borrower {
 public:
  explicit Borrower(std::span<const Path> checkpoint) : checkpoint_(checkpoint) {}

  // Empty unless every row lies in a file of the checkpoint.
  std::vector<RowRun<LentPlace>> runs_of(const TensorSource& source) {
    const size_t known = files_.size();
    std::vector<RowRun<LentPlace>> runs;
    for (int64_t row = 0; row < source.rows(); ++row) {
      const std::optional<LentPlace> place = place_of(source, row);
      if (!place) {
        files_.resize(known);
        return {};
      }
      if (runs.empty() || !extend(runs.back(), row, *place)) runs.push_back({row, {*place, *place}, 0});
    }
    return runs;
  }

  // Reads the files whole.
  std::vector<Lender> lenders() const {
    std::vector<Lender> lenders(files_.size());
    parallel_for(std::ssize(files_), 1,
                 [&](int64_t index, int64_t /*last*/) { lenders[index] = Lender::describe(*files_[index]); });
    return lenders;
  }

 private:
  static bool extend(RowRun<LentPlace>& run, int64_t row, LentPlace place) {
    const int64_t within = row - run.first_row;
    LentPlace& start = run.starts[within % 2];
    if (within == 1) start = place;
    if (place.lender != start.lender || place.offset < start.offset) return false;
    const auto distance = static_cast<int64_t>(place.offset - start.offset);
    if (within == 2) run.stride = distance;
    return distance == within / 2 * run.stride;
  }

  std::optional<LentPlace> place_of(const TensorSource& source, int64_t row) {
    const std::optional<TensorSource::Place> place = source.place_of(row);
    if (!place || place->offset % 2 != 0) return std::nullopt;
    const auto lender = static_cast<uint64_t>(std::ranges::find(files_, place->file) - files_.begin());
    if (lender == files_.size()) {
      // What was unpacked from an archive will not last.
      if (std::ranges::count(checkpoint_, place->file->path()) == 0) return std::nullopt;
      files_.push_back(place->file);
    }
    return LentPlace{lender, static_cast<uint64_t>(place->offset)};
  }

  std::span<const Path> checkpoint_;
  std::vector<const MappedFile*> files_;
};

}  // namespace

Loans borrow_matrices(Draft& draft, std::span<const Path> checkpoint) {
  Borrower borrower(checkpoint);
  Loans loans;
  for (size_t index = 0; index < draft.sources.size(); ++index) {
    std::optional<Packing>& packing = draft.module.weights[index].packing;
    if (!packing || !can_be_borrowed(*packing)) continue;
    std::vector<RowRun<LentPlace>> runs = borrower.runs_of(*draft.sources[index]);
    if (runs.empty()) continue;
    packing->layout = Layout::kBorrowed;
    loans.runs.emplace(index, std::move(runs));
  }
  loans.lenders = borrower.lenders();
  return loans;
}

}  // namespace ingot
