#include "conformance/conformance.h"

#include <cmath>
#include <deque>
#include <map>

#include "backends/reference/reference_backend.h"
#include "conformance/builder.h"
#include "ir/verifier.h"
#include "runtime/executable.h"

namespace ingot::conformance {
namespace {

constexpr int64_t kSlots = 4;  // more than any case with slot state has sequences

// One row of one result.
struct Row {
  std::string origin;
  int sequence = 0;
  DType dtype = DType::kF32;
  Blob bytes;
};

// Enough for every row, and a few that stay poisoned.
int64_t pages_for(const std::vector<Invocation>& calls) {
  std::map<int, int64_t> lengths;
  for (const Invocation& call : calls) {
    for (const Run& run : call.batch) lengths[run.sequence] += call.stores ? run.rows : 0;
  }
  int64_t pages = 2;
  for (const auto& [sequence, length] : lengths) pages += ceil_div(length, kPageTokens);
  return pages;
}

// Makes the pool hand its pages out in no order.
void shuffle(PagePool& pool) {
  PageTable all;
  INGOT_ASSERT(pool.reserve(all, pool.capacity() * kPageTokens));
  Builder random("pages");
  for (size_t left = all.pages.size(); left > 1; --left) {
    std::swap(all.pages[left - 1], all.pages[random.random_bits() % left]);
  }
  pool.truncate(all, 0);
}

// A scenario on one back end. Its states belong to one group, and any earlier groups stay empty.
class Player {
 public:
  Player(Backend& backend, const Scenario& scenario, const std::vector<Invocation>& calls)
      : scenario_(scenario),
        calls_(calls),
        group_(scenario.module.states.empty() ? 0 : scenario.module.states[0].group),
        instance_(backend, scenario.module,
                  std::vector<Bytes>(scenario.weights.begin(), scenario.weights.end()),
                  {.pages = std::vector(group_ + 1, pages_for(calls)),
                   .slots = kSlots,
                   .guarded = scenario.guarded}) {
    shuffle(instance_.pool(group_));
    for (const Function& function : scenario.module.functions) executables_.emplace_back(instance_, function);
  }

  // Returns the rows of every result, sequence by sequence, and adds the variants used, even if it throws.
  std::vector<Row> play(std::set<std::string>& variants) {
    rewind();
    for (size_t index = 0; index < calls_.size(); ++index) {
      const Invocation& call = calls_[index];
      Executable& executable = executables_[call.function];
      const std::vector<Tensor>& results =
          executable.run({call.symbols, {call.arguments.begin(), call.arguments.end()}, make_batch(call)});
      variants.insert(executable.variants().begin(), executable.variants().end());
      for (size_t result = 0; result < results.size(); ++result) collect(index, result, results[result]);
      advance(call);
    }
    std::ranges::stable_sort(rows_, {}, &Row::sequence);
    return std::exchange(rows_, {});
  }

  void check_guards(Result& result) {
    if (!instance_.guards_intact()) result.failure = "a kernel wrote outside its tensor";
  }

 private:
  // Spoils the last play's results, so that a kernel which fails to write them does not pass.
  void rewind() {
    for (auto& [sequence, table] : tables_) instance_.pool(group_).truncate(table, 0);
    tables_.clear();
    for (const Region& region : std::exchange(collected_, {}))
      instance_.backend().write(region, Blob(region.size, std::byte{0xff}));
  }

  Batch make_batch(const Invocation& call) {
    Batch batch;
    for (const Run& run : call.batch) {
      PageTable& table = tables_[run.sequence];
      if (call.stores) INGOT_ASSERT(instance_.pool(group_).reserve(table, run.rows));
      batch.push_back({run.rows, std::vector<const PageTable*>(group_, &unused_table_)});
      batch.back().tables.push_back(&table);
    }
    return batch;
  }

  void advance(const Invocation& call) {
    if (!call.stores) return;
    for (const Run& run : call.batch) {
      PageTable& table = tables_[run.sequence];
      table.length += run.rows;
      if (scenario_.window > 0)
        instance_.pool(group_).forget_before(table, table.length - scenario_.window + 1);
    }
  }

  void collect(size_t call, size_t result, const Tensor& tensor) {
    Blob bytes(tensor.elements() * kElementBytes);
    if (bytes.empty()) return;
    instance_.backend().read(tensor.region, bytes);
    instance_.backend().finish();
    collected_.push_back(tensor.region.part(0, std::ssize(bytes)));

    const Function& function = scenario_.module.functions[calls_[call].function];
    const DType dtype = function.values[function.outputs[result]].type.dtype;
    const int64_t row_bytes = (dtype == DType::kI32 ? 1 : tensor.width()) * kElementBytes;
    std::vector<int> sequences;
    for (const Run& run : calls_[call].batch) sequences.insert(sequences.end(), run.rows, run.sequence);
    sequences.resize(bytes.size() / row_bytes);
    for (int64_t row = 0; row < std::ssize(sequences); ++row) {
      const auto start = bytes.begin() + row * row_bytes;
      rows_.push_back({str("call {}, result {}, row {}", call, result, row),
                       sequences[row],
                       dtype,
                       {start, start + row_bytes}});
    }
  }

  const Scenario& scenario_;
  const std::vector<Invocation>& calls_;
  int group_;
  Instance instance_;
  std::deque<Executable> executables_;
  std::map<int, PageTable> tables_;
  PageTable unused_table_;
  std::vector<Row> rows_;
  std::vector<Region> collected_;
};

// Infinite if either row holds a NaN.
double relative_error(const Row& found, const Row& expected, double typical_value) {
  if (expected.dtype == DType::kI32) return found.bytes == expected.bytes ? 0 : INFINITY;
  double difference = 0, size = 0, least_size = 0;
  for (size_t at = 0; at < expected.bytes.size(); at += kElementBytes) {
    const double wanted = load<float>(&expected.bytes[at]);
    const double miss = load<float>(&found.bytes[at]) - wanted;
    difference += miss * miss;
    size += wanted * wanted;
    least_size += typical_value * typical_value;
  }
  if (!std::isfinite(difference)) return INFINITY;
  return difference == 0 ? 0 : std::sqrt(difference / std::max(size, least_size));
}

std::string describe_miss(const Row& found, const Row& expected) {
  if (expected.dtype == DType::kI32) {
    return str("expected {}, found {}", load<int32_t>(expected.bytes.data()),
               load<int32_t>(found.bytes.data()));
  }
  const auto miss = [&](size_t at) {
    return std::abs(load<float>(&found.bytes[at]) - load<float>(&expected.bytes[at]));
  };
  size_t worst = 0;
  for (size_t at = 0; at < expected.bytes.size() && !std::isnan(miss(worst)); at += kElementBytes) {
    if (!(miss(at) <= miss(worst))) worst = at;
  }
  return str("expected {} in column {}, found {}", load<float>(&expected.bytes[worst]), worst / kElementBytes,
             load<float>(&found.bytes[worst]));
}

void compare(const std::vector<Row>& found, const std::vector<Row>& expected, const Scenario& scenario,
             std::string_view against, Result& result) {
  INGOT_ASSERT(!expected.empty() && found.size() == expected.size());
  for (size_t row = 0; row < found.size(); ++row) {
    const double error = relative_error(found[row], expected[row], scenario.typical_value);
    if (error <= result.error) continue;
    result.error = error;
    if (error <= scenario.tolerance) continue;
    result.failure = str("{} differs from {} by {:.2g}, where {:.2g} is allowed: {}", found[row].origin,
                         against, error, scenario.tolerance, describe_miss(found[row], expected[row]));
  }
}

}  // namespace

const std::vector<Case>& all_cases() {
  static const std::vector<Case> kCases = [] {
    std::vector<Case> cases;
    add_small_cases(cases);
    add_tensor_cases(cases);
    add_linear_cases(cases);
    add_attention_cases(cases);
    add_conformer_cases(cases);
    add_hybrid_cases(cases);
    add_sample_cases(cases);
    add_decoder_cases(cases);
    add_executorch_cases(cases);
    return cases;
  }();
  return kCases;
}

struct Trial::Prepared {
  Scenario scenario;
  std::vector<Row> expected;
};

Trial::Trial(const Case& test) {
  Builder builder(test.name);
  test.build(builder);
  const Scenario& scenario = builder.scenario;
  verify(scenario.module);
  std::set<std::string> no_variants;
  std::vector<Row> expected = Player(*make_reference_backend(), scenario, scenario.calls).play(no_variants);
  prepared_ = std::make_shared<Prepared>(Prepared{std::move(builder.scenario), std::move(expected)});
}

Result Trial::run(Backend& backend, int repeats) const {
  const Scenario& scenario = prepared_->scenario;
  Result result{.tolerance = scenario.tolerance};
  try {
    Player player(backend, scenario, scenario.calls);
    std::vector<Row> found;
    for (int repeat = 0; repeat < repeats && result.passed(); ++repeat) {
      found = player.play(result.variants);
      compare(found, prepared_->expected, scenario, "the reference", result);
    }
    player.check_guards(result);
    if (!scenario.regrouped_calls.empty()) {
      Player regrouped(backend, scenario, scenario.regrouped_calls);
      compare(found, regrouped.play(result.variants), scenario, "the same row in other batches", result);
      regrouped.check_guards(result);
    }
  } catch (const std::exception& error) {
    result.failure = error.what();
    result.interrupted = true;
  }
  return result;
}

std::vector<Result> check(Backend& backend, const Case& test) {
  const Trial trial(test);
  const std::set<std::string> rejected_before = backend.rejected_variants;
  std::vector<Result> results;
  for (bool more = true; more;) {
    Result& result = results.emplace_back(trial.run(backend));
    more = !result.variants.empty();
    for (const std::string& variant : result.variants) {
      if (backend.rejected_variants.insert(variant).second) continue;
      result.failure = str("the rejected variant {} was used", variant);
      more = false;
    }
  }
  backend.rejected_variants = rejected_before;
  return results;
}

}  // namespace ingot::conformance
