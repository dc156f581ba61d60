#pragma once

#include <deque>

#include "runtime/backend.h"
#include "runtime/split/cut.h"

namespace ingot {

// Several devices as one. Each has its own copy of every buffer and runs every plan, and they differ only in
// their weights. What is written goes to all, and what is read comes from the first.
class SplitBackend : public Backend {
 public:
  explicit SplitBackend(std::vector<std::unique_ptr<Backend>> ways) : ways_(std::move(ways)) {}

  int ways() const { return static_cast<int>(ways_.size()); }
  // Give each way its share of a weight.
  std::unique_ptr<LoadedMatrix> load_shares(const Weight& whole, Bytes bytes, const Cut& cut,
                                            const MatrixReaders& readers);
  void write_shares(Region to, const Weight& whole, Bytes bytes, const Cut& cut);

  std::string description() const override;
  bool supports(std::string_view op) const override;
  int64_t largest_binding() const override;
  std::unique_ptr<Buffer> allocate(int64_t bytes) override;
  void expect_allocations(int64_t bytes) override;
  std::unique_ptr<LoadedMatrix> load_matrix(const PackedMatrix& matrix,
                                            const MatrixReaders& readers) override;

  std::unique_ptr<Program> prepare(const Plan& plan) override;
  void run(Program& program) override { play(program, nullptr); }
  std::vector<KernelTime> profile(Program& program) override;

  void write(Region to, Bytes from) override;
  void read(Region from, std::span<std::byte> to) override;
  void copy(Region from, Region to) override;

  bool is_asynchronous() const override;
  Ticket submit() override;
  void wait(Ticket ticket) override;
  double measure_bandwidth() override;

 private:
  // Bytes that one way gives to all others.
  struct Message {
    size_t way;
    Region from, to;
  };

  // Times the first way's kernels, if there is somewhere to put that.
  void play(Program& program, std::vector<KernelTime>* times);
  void exchange(std::span<const Message> messages);
  bool are_in_reach() const;
  void follow_each_other();

  std::vector<std::unique_ptr<Backend>> ways_;
  std::shared_ptr<Buffer> terms_;  // where each way gathers those of all
  int64_t terms_bytes_ = 0;
  std::vector<std::vector<std::byte>> on_host_;
  std::deque<std::vector<Ticket>> tickets_;  // of the submissions that have not been waited for
  Ticket finished_ = 0;
};

}  // namespace ingot
