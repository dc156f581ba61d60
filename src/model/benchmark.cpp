#include "model/benchmark.h"

#include <random>

#include "backends/registry.h"
#include "ir/ops/attention.h"
#include "ir/ops/linear.h"
#include "ir/ops/mixture.h"

namespace ingot {

Benchmark::Benchmark(const std::string& name, OpenOptions options, const BenchmarkSizes& sizes,
                     const SamplingOverrides& sampling)
    : sizes_(sizes), sampling_(overridden({.temperature = 0}, sampling)) {
  const int64_t context = int64_t{sizes.depth} + std::max<int64_t>(sizes.prefill, sizes.decode + int64_t{1});
  options.use = Use::kText;
  options.on_read = [&](const Model& model, EngineOptions& engine) {
    const LanguageModel& language = model.language();
    if (context > language.context_limit()) {
      refuse(
          "these sizes need a context of {} tokens, and {} was made for {}. Lower --depth, --prefill or "
          "--decode",
          context, language.name(), language.context_limit());
    }
    engine.context = std::min(context + 1, language.context_limit());  // the last token counts too
    engine.batch = sizes.batch;
    engine.reuse_prefixes = false;
  };
  model_ = open_model(name, options);
  std::minstd_rand random;
  tokens_.resize(context);
  for (Token& token : tokens_) token = static_cast<Token>(random() % model_->language().vocabulary());
  model_->engine().run(
      [&](DecoderSession& session) { sequences_.assign(sizes.batch, session.decoder().new_sequence()); });
}

std::vector<double> Benchmark::repeated(const std::function<double()>& measure) const {
  measure();  // touches the weights and plans every step
  std::vector<double> rates(sizes_.repeat);
  std::ranges::generate(rates, measure);
  return rates;
}

std::vector<double> Benchmark::prefill_rates() {
  return repeated([&] { return sizes_.prefill / answer(1, sizes_.prefill, 0)[0].prefill_seconds; });
}

// The first token is drawn by the prompt's step, which is not timed.
std::vector<double> Benchmark::decode_rates() {
  return repeated([&] {
    double tokens = 0, seconds = 0;
    for (const Generation& each : answer(sizes_.batch, 1, sizes_.decode + int64_t{1})) {
      tokens += static_cast<double>(each.decode_steps);
      seconds = std::max(seconds, each.decode_seconds);
    }
    return tokens / seconds;
  });
}

// Leaves exactly `depth` tokens in each of the first sequences.
void Benchmark::rewind(int64_t sequences) {
  Engine& engine = model_->engine();
  for (Sequence& sequence : std::span(sequences_).first(sequences)) {
    engine.run([&](DecoderSession& session) {
      SequencePool& pool = session.decoder().sequences();
      pool.truncate(sequence, sequence.can_rewind() && pool.holds(sequence, sizes_.depth) ? sizes_.depth : 0);
    });
    if (sequence.length() == sizes_.depth) continue;
    const Prompt prompt{{tokens_.begin(), tokens_.begin() + sizes_.depth}};
    engine.submit({.prompt = prompt, .max_new_tokens = 0, .sequence = &sequence}).finish();
  }
}

std::vector<Generation> Benchmark::answer(int64_t sequences, int64_t prompt_tokens, int64_t new_tokens) {
  rewind(sequences);
  std::vector<Request> requests;
  for (Sequence& sequence : std::span(sequences_).first(sequences)) {
    requests.push_back({.prompt = {{tokens_.end() - prompt_tokens, tokens_.end()}},
                        .sampling = sampling_,
                        .max_new_tokens = new_tokens,
                        .sequence = &sequence});
    requests.back().sampling.seed += requests.size();
  }
  std::vector<Generation> answers;
  for (Reply& reply : model_->engine().submit(std::move(requests))) answers.push_back(reply.finish());
  return answers;
}

std::vector<StepProfile> Benchmark::profile(int64_t sequences, int64_t rows) {
  rewind(sequences);
  const op::SampleSettings greedy{.limit = static_cast<int32_t>(model_->language().vocabulary())};
  std::vector<Feed> feeds;
  for (Sequence& sequence : std::span(sequences_).first(sequences))
    feeds.push_back({&sequence, std::span(tokens_).last(rows), {&greedy, 1}});
  std::vector<StepProfile> kernels;
  model_->engine().run([&](DecoderSession& session) { kernels = session.decoder().profile_step(feeds); });
  return kernels;
}

int64_t Benchmark::decode_bytes_per_token() const {
  const Module& module = model_->artifact().module();
  const Function& forward = *module.find(Decoder::kFunction);
  const int64_t mean_length = int64_t{sizes_.depth} + 1 + sizes_.decode / 2;
  const std::vector<State> states = states_for(module, {.int8_pages = model_->engine().options().int8_cache});
  int64_t matrices = 0;
  int64_t state = 0;
  for (const Node& node : forward.nodes) {
    const auto weight = [&](size_t input) {
      return module.weights[forward.values[node.inputs[input]].weight];
    };
    if (match<op::Linear>(&node)) matrices += weight(1).bytes();
    if (match<op::Mixture>(&node)) {
      const int64_t active = forward.values[node.inputs[op::Mixture::kExperts]].type.shape[1].fixed();
      matrices += op::Mixture::most_bytes(weight(op::Mixture::kUp).packing.value(),
                                          weight(op::Mixture::kDown).packing.value(), sizes_.batch * active);
    }
    if (node.state >= 0) state += 2 * states[node.state].slot_bytes();  // read, and written back
    if (const auto attention = match<op::Attention>(&node)) {
      const int64_t seen =
          attention->window > 0 ? std::min<int64_t>(attention->window, mean_length) : mean_length;
      state += states[node.state].page_bytes() / kPageTokens * seen;
    }
  }
  return matrices / sizes_.batch + state;
}

Bandwidth measure_bandwidth(const OpenOptions& options) {
  const std::unique_ptr<Backend> backend = open_backend({options.device, options.threads});
  return {backend->description(), backend->measure_bandwidth()};
}

}  // namespace ingot
