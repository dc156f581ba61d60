#include "compiler/draft_runner.h"

#include "backends/cpu/cpu_backend.h"
#include "compiler/weight_writer.h"
#include "runtime/decoder.h"
#include "runtime/fused_ops.h"
#include "runtime/host_backend.h"

namespace ingot {
namespace {

struct UnreadMatrix : LoadedMatrix {
  UnreadMatrix(int index, Source rows)
      : LoadedMatrix(rows->packing(Layout::kPanels)), weight(index), source(std::move(rows)) {}

  int weight;
  Source source;
};

const UnreadMatrix& unread(const Tensor& tensor) { return *static_cast<const UnreadMatrix*>(tensor.matrix); }

// Some rows of a matrix, on the CPU.
class ReadMatrix {
 public:
  ReadMatrix(Backend& cpu, const UnreadMatrix& matrix, int64_t start, int64_t rows)
      : packing_{matrix.packing().format, Layout::kPanels, rows, matrix.packing().columns},
        data_(packing_.bytes()) {
    read_rows(*matrix.source, start, packing_, data_.data());
    loaded_ = cpu.load_matrix({packing_, data_.data()}, {});
  }

  Tensor tensor() const { return {.shape = {packing_.rows, packing_.columns}, .matrix = loaded_.get()}; }

 private:
  Packing packing_;
  HostBuffer data_;
  std::unique_ptr<LoadedMatrix> loaded_;
};

struct KeptPlan : Program {
  Plan plan;
};

// Hands the CPU one step at a time, with the matrices of that step.
class StreamingBackend : public HostBackend {
 public:
  StreamingBackend(const Draft& draft, InputObserver observer)
      : draft_(draft), observer_(std::move(observer)) {}

  std::string description() const override { return cpu_->description(); }
  // Unfused, a product shows its very input.
  bool supports(std::string_view op) const override {
    return op == op::Linear::kName || (op != op::FusedLinear::kName && cpu_->supports(op));
  }

  // An instance loads the matrices in their order.
  std::unique_ptr<LoadedMatrix> load_matrix(const PackedMatrix& /*matrix*/,
                                            const MatrixReaders& /*readers*/) override {
    while (!draft_.module.weights[++last_loaded_].packing) continue;
    Source source = draft_.sources[last_loaded_];
    // Integer weights would have their inputs rounded.
    if (source->format().is_quantized())
      source = converted(source, {}, draft_.module.weights[last_loaded_].name);
    return std::make_unique<UnreadMatrix>(last_loaded_, std::move(source));
  }

  std::unique_ptr<Program> prepare(const Plan& plan) override {
    auto program = std::make_unique<KeptPlan>();
    program->plan = plan;
    return program;
  }

  void run(Program& program) override {
    const Plan& plan = static_cast<KeptPlan&>(program).plan;
    for (const Step& step : plan.steps) {
      const bool is_linear = step.node->op == op::Linear::kName;
      if (observer_ && (is_linear || step.node->op == op::Mixture::kName)) {
        const Tensor &x = step.inputs[0], &matrix = step.inputs[is_linear ? 1 : int{op::Mixture::kUp}];
        if (!observer_(unread(matrix).weight, std::span(floats(x), x.elements()))) return;
      }
      if (is_linear) {
        multiply(step);
      } else if (step.node->op == op::Embed::kName) {
        embed(step);
      } else {
        run_whole(step, plan);
      }
    }
  }

  std::vector<KernelTime> profile(Program& /*program*/) override { fail("a draft cannot be profiled"); }

 private:
  static void embed(const Step& step) {
    const TensorSource& source = *unread(step.inputs[1]).source;
    const std::span rows(floats(step.outputs[0]), step.outputs[0].elements());
    for (int64_t i = 0; i < step.inputs[0].elements(); ++i) {
      source.read_floats(integers(step.inputs[0])[i], rows.subspan(i * source.columns(), source.columns()));
    }
    source.release();
  }

  void multiply(const Step& step) {
    const Node node{.op = op::FusedLinear::kName, .attributes = to_attributes(op::FusedLinear{})};
    const UnreadMatrix& matrix = unread(step.inputs[1]);
    const Tensor &x = step.inputs[0], &y = step.outputs[0];
    const int64_t most = std::min(rows_at_once(*matrix.source), y.width());
    const int64_t part_bytes = x.rows() * most * kElementBytes;
    HostBuffer buffer(part_bytes);
    for (int64_t start = 0; start < y.width(); start += most) {
      const int64_t count = std::min(most, y.width() - start);
      const ReadMatrix rows(*cpu_, matrix, start, count);
      Tensor bias = step.input(2);
      if (bias) bias = {{count}, bias.region.part(start * kElementBytes, count * kElementBytes)};
      const Tensor part{{x.rows(), count}, {&buffer, 0, part_bytes}};
      Step product{&node, {x, rows.tensor(), bias}, {part}};
      product.inputs.resize(op::FusedLinear::kInputs);
      cpu_->run(*cpu_->prepare({.steps = {product}}));
      for (int64_t row = 0; row < x.rows(); ++row) {
        std::copy_n(floats(part) + row * count, count, floats(y) + row * y.width() + start);
      }
    }
  }

  void run_whole(Step step, const Plan& plan) {
    std::vector<std::unique_ptr<ReadMatrix>> matrices;
    for (Tensor& input : step.inputs) {
      if (input.matrix == nullptr) continue;
      input = matrices.emplace_back(std::make_unique<ReadMatrix>(*cpu_, unread(input), 0, input.shape[0]))
                  ->tensor();
    }
    cpu_->run(*cpu_->prepare({.steps = {step}, .batch_shape = plan.batch_shape, .batch = plan.batch}));
  }

  const Draft& draft_;
  InputObserver observer_;
  std::unique_ptr<Backend> cpu_ = make_cpu_backend(0);
  int last_loaded_ = -1;
};

// Feeds the tokens in one step, with logits for each, and then calls `finish`.
void run_draft(const Draft& draft, std::span<const Token> tokens, const InputObserver& observer,
               const std::function<void(const Decoder&)>& finish) {
  Module module = draft.module;
  if (!observer) {
    for (State& state : module.states) state.encoding = Encoding::kF32;
  }
  std::vector<std::vector<float>> dense(module.weights.size());
  std::vector<Bytes> contents;
  for (size_t index = 0; index < dense.size(); ++index) {
    // The instance is given no bytes for matrices, since the back end reads them for itself.
    if (!module.weights[index].packing) dense[index] = draft.sources[index]->all_floats();
    contents.push_back(std::as_bytes(std::span(dense[index])));
  }
  StreamingBackend backend(draft, observer);
  Instance instance(backend, module, contents, {.pages = {ceil_div(std::ssize(tokens), kPageTokens)}});
  Decoder decoder(instance);
  Sequence sequence = decoder.new_sequence();
  const std::vector<op::SampleSettings> outputs(tokens.size());
  decoder.step(std::array{Feed{&sequence, tokens, outputs}});
  finish(decoder);
}

}  // namespace

void observe_inputs(const Draft& draft, std::span<const Token> tokens, const InputObserver& observer) {
  run_draft(draft, tokens, observer, [](const Decoder& /*decoder*/) {});
}

std::vector<float> logits_of(const Draft& draft, std::span<const Token> tokens) {
  std::vector<float> logits;
  run_draft(draft, tokens, nullptr, [&](const Decoder& decoder) {
    logits.resize(tokens.size() * decoder.vocabulary());
    decoder.read_logits(logits);
  });
  return logits;
}

}  // namespace ingot
