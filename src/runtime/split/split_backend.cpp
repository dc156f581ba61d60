#include "runtime/split/split_backend.h"

#include "base/strings.h"
#include "runtime/fused_ops.h"

namespace ingot {
namespace {

struct SplitBuffer : Buffer {
  std::vector<std::unique_ptr<Buffer>> copies;
};

struct SplitMatrix : LoadedMatrix {
  using LoadedMatrix::LoadedMatrix;
  std::deque<std::vector<std::byte>> bytes;  // for the ways that compute on the host
  std::vector<std::unique_ptr<LoadedMatrix>> shares;
};

// The steps up to an `all_reduce`, whose sum is the first step of the next stage.
struct Stage {
  size_t first_step = 0;
  std::vector<std::unique_ptr<Program>> programs;
  Region term, terms;  // none in the last
};

struct SplitProgram : Program {
  std::vector<Stage> stages;
  std::vector<Region> choices;
  std::shared_ptr<Buffer> terms;
};

Region on_way(Region region, size_t way) {
  if (region.buffer != nullptr) region.buffer = static_cast<SplitBuffer*>(region.buffer)->copies[way].get();
  return region;
}

Plan on_way(Plan plan, size_t way) {
  const auto move = [way](std::vector<Tensor>& tensors) {
    for (Tensor& tensor : tensors) {
      tensor.region = on_way(tensor.region, way);
      if (tensor.matrix != nullptr)
        tensor.matrix = static_cast<const SplitMatrix*>(tensor.matrix)->shares[way].get();
    }
  };
  for (Step& step : plan.steps) {
    move(step.inputs);
    move(step.outputs);
    for (Region& buffer : step.pages.buffers) buffer = on_way(buffer, way);
  }
  move(plan.results);
  plan.batch = on_way(plan.batch, way);
  return plan;
}

bool reduces(const Step& step) { return step.node->op == op::AllReduce::kName; }

int64_t bytes_of(const Tensor& tensor) { return tensor.elements() * kElementBytes; }

}  // namespace

std::unique_ptr<LoadedMatrix> SplitBackend::load_shares(const Weight& whole, Bytes bytes, const Cut& cut,
                                                        const MatrixReaders& readers) {
  auto matrix = std::make_unique<SplitMatrix>(describe_share(whole, cut).packing.value());
  for (int way = 0; way < ways(); ++way) {
    const std::byte* share = matrix->bytes.emplace_back(make_share(whole, bytes, cut, way, ways())).data();
    matrix->shares.push_back(ways_[way]->load_matrix({matrix->packing(), share}, readers));
    if (ways_[way]->is_asynchronous()) matrix->bytes.pop_back();  // a GPU copies panels
  }
  return matrix;
}

void SplitBackend::write_shares(Region to, const Weight& whole, Bytes bytes, const Cut& cut) {
  for (int way = 0; way < ways(); ++way)
    ways_[way]->write(on_way(to, way), make_share(whole, bytes, cut, way, ways()));
}

std::string SplitBackend::description() const {
  std::vector<std::string> names(ways_.size());
  std::ranges::transform(ways_, names.begin(), &Backend::description);
  return join(names, " and ") + ", sharing tensors";
}

bool SplitBackend::supports(std::string_view op) const {
  return op == op::AllReduce::kName ||
         std::ranges::all_of(ways_, [&](const auto& way) { return way->supports(op); });
}

int64_t SplitBackend::largest_binding() const {
  return (*std::ranges::min_element(ways_, {}, &Backend::largest_binding))->largest_binding();
}

std::unique_ptr<Buffer> SplitBackend::allocate(int64_t bytes) {
  auto buffer = std::make_unique<SplitBuffer>();
  for (const auto& way : ways_) buffer->copies.push_back(way->allocate(bytes));
  return buffer;
}

void SplitBackend::expect_allocations(int64_t bytes) {
  for (const auto& way : ways_) way->expect_allocations(bytes);
}

std::unique_ptr<LoadedMatrix> SplitBackend::load_matrix(const PackedMatrix& matrix,
                                                        const MatrixReaders& readers) {
  auto loaded = std::make_unique<SplitMatrix>(matrix.packing);
  for (const auto& way : ways_) loaded->shares.push_back(way->load_matrix(matrix, readers));
  return loaded;
}

// Every way adds the same terms in the same order, so all go on with the same numbers.
std::unique_ptr<Program> SplitBackend::prepare(const Plan& plan) {
  static const Node kSum{op::Reduce::kName, {}, {}, to_attributes(op::Reduce{})};
  int64_t largest = 0;
  for (const Step& step : plan.steps)
    largest = std::max(largest, reduces(step) ? ways() * bytes_of(step.inputs[0]) : 0);
  // A way may send its next term while another still adds the last ones up, so two places take turns.
  largest = round_up(largest, kTensorAlignment);
  if (2 * largest > terms_bytes_) terms_ = allocate(terms_bytes_ = std::max(2 * largest, 2 * terms_bytes_));

  auto program = std::make_unique<SplitProgram>();
  program->terms = terms_;
  Plan summing = plan;
  program->stages.emplace_back();
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    if (!reduces(plan.steps[index])) continue;
    const Tensor &term = plan.steps[index].inputs[0], &sum = plan.steps[index].outputs[0];
    Stage& stage = program->stages.back();
    stage.term = term.region.part(0, bytes_of(term));
    stage.terms = {terms_.get(), std::ssize(program->stages) % 2 * largest, ways() * bytes_of(term)};
    summing.steps[index] = {
        &kSum, {{{ways(), term.elements()}, stage.terms}}, {{{1, term.elements()}, sum.region}}};
    program->stages.push_back({.first_step = index});
  }
  for (size_t index = 0; index < program->stages.size(); ++index) {
    Stage& stage = program->stages[index];
    const bool is_last = index + 1 == program->stages.size();
    const size_t end = is_last ? plan.steps.size() : program->stages[index + 1].first_step;
    const Plan piece = piece_of(summing, stage.first_step, end - stage.first_step);
    for (size_t way = 0; way < ways_.size(); ++way) {
      const Program& made = *stage.programs.emplace_back(ways_[way]->prepare(on_way(piece, way)));
      program->variants.insert(made.variants.begin(), made.variants.end());
    }
  }
  for (const Tensor& result : plan.results) {
    if (result.dtype == DType::kI32 && result.elements() > 0)
      program->choices.push_back(result.region.part(0, bytes_of(result)));
  }
  return program;
}

std::vector<KernelTime> SplitBackend::profile(Program& program) {
  std::vector<KernelTime> times;
  play(program, &times);
  return times;
}

void SplitBackend::play(Program& program, std::vector<KernelTime>* times) {
  const auto& own = static_cast<const SplitProgram&>(program);
  std::vector<Message> messages;
  for (const Stage& stage : own.stages) {
    for (size_t way = times != nullptr ? 1 : 0; way < ways_.size(); ++way)
      ways_[way]->run(*stage.programs[way]);
    for (KernelTime& time :
         times != nullptr ? ways_[0]->profile(*stage.programs[0]) : std::vector<KernelTime>())
      times->push_back({time.step + stage.first_step, std::move(time.kernel), time.seconds});
    if (stage.term.buffer == nullptr) break;
    messages.clear();
    for (size_t way = 0; way < ways_.size(); ++way) {
      messages.push_back(
          {way, stage.term, stage.terms.part(static_cast<int64_t>(way) * stage.term.size, stage.term.size)});
      ways_[way]->copy(on_way(stage.term, way), on_way(messages.back().to, way));
    }
    exchange(messages);
  }
  // Devices of different kinds round differently, and must not go on from different tokens.
  messages.clear();
  for (const Region& choice : own.choices) messages.push_back({0, choice, choice});
  if (are_in_reach()) follow_each_other();
  exchange(messages);
}

bool SplitBackend::are_in_reach() const {
  return std::ranges::all_of(ways_, [&](const auto& way) { return way->can_reach(*ways_[0]); });
}

void SplitBackend::follow_each_other() {
  for (const auto& way : ways_) way->mark();
  for (const auto& way : ways_) {
    for (const auto& other : ways_) {
      if (other != way) way->follow(*other);
    }
  }
}

void SplitBackend::exchange(std::span<const Message> messages) {
  if (messages.empty()) return;
  const auto deliver = [&](auto send) {
    for (size_t index = 0; index < messages.size(); ++index) {
      for (size_t way = 0; way < ways_.size(); ++way) {
        if (way != messages[index].way) send(index, *ways_[way], on_way(messages[index].to, way));
      }
    }
  };
  if (are_in_reach()) {
    deliver([&](size_t index, Backend& taker, Region to) {
      ways_[messages[index].way]->send(on_way(messages[index].from, messages[index].way), taker, to);
    });
    return follow_each_other();
  }
  on_host_.resize(std::max(on_host_.size(), messages.size()));
  for (size_t index = 0; index < messages.size(); ++index) {
    on_host_[index].resize(messages[index].from.size);
    ways_[messages[index].way]->read(on_way(messages[index].from, messages[index].way), on_host_[index]);
  }
  finish();
  deliver([&](size_t index, Backend& taker, Region to) { taker.write(to, on_host_[index]); });
}

void SplitBackend::write(Region to, Bytes from) {
  for (size_t way = 0; way < ways_.size(); ++way) ways_[way]->write(on_way(to, way), from);
}

void SplitBackend::read(Region from, std::span<std::byte> to) { ways_[0]->read(on_way(from, 0), to); }

void SplitBackend::copy(Region from, Region to) {
  for (size_t way = 0; way < ways_.size(); ++way) ways_[way]->copy(on_way(from, way), on_way(to, way));
}

bool SplitBackend::is_asynchronous() const { return std::ranges::all_of(ways_, &Backend::is_asynchronous); }

Ticket SplitBackend::submit() {
  std::vector<Ticket> tickets(ways_.size());
  std::ranges::transform(ways_, tickets.begin(), &Backend::submit);
  tickets_.push_back(std::move(tickets));
  return finished_ + tickets_.size();
}

void SplitBackend::wait(Ticket ticket) {
  for (; finished_ < ticket; ++finished_, tickets_.pop_front()) {
    for (size_t way = 0; way < ways_.size(); ++way) ways_[way]->wait(tickets_.front()[way]);
  }
}

double SplitBackend::measure_bandwidth() {
  double sum = 0;
  for (const auto& way : ways_) sum += way->measure_bandwidth();
  return sum;
}

}  // namespace ingot
