#include <chrono>
#include <random>

#include "cli/flags/device_flags.h"
#include "cli/flags/model_argument.h"
#include "cli/render/output.h"
#include "cli/render/profile_table.h"
#include "ir/ops/attention.h"
#include "ir/ops/linear.h"
#include "ir/ops/mixture.h"

namespace ingot::cli {
namespace {

constexpr int kFewestProfileRuns = 5;

// Runs the steps that `ingot run` would, on arbitrary tokens after `depth` others.
class Bench {
 public:
  Bench(LanguageSession& session, const BenchCommand& command, int64_t context)
      : command_(command),
        decoder_(session.decoder()),
        backend_(session.backend()),
        options_{.sampling = {.temperature = 0}, .prefill_chunk = session.prefill_chunk()},
        greedy_{.limit = static_cast<int32_t>(decoder_.vocabulary())},
        tokens_(context),
        sequences_(command.batch, decoder_.new_sequence()) {
    std::minstd_rand random;
    for (Token& token : tokens_) token = static_cast<Token>(random() % decoder_.vocabulary());
  }

  double prefill_rate() {
    return median_rate(command_.prefill, [&] { return continue_first(command_.prefill, 0).prefill_seconds; });
  }

  double decode_rate() {
    return median_rate(int64_t{command_.decode} * command_.batch, [&] {
      // The first token is drawn by the prompt's step, which is not timed.
      return command_.batch == 1 ? continue_first(1, command_.decode + int64_t{1}).decode_seconds
                                 : time_batch();
    });
  }

  ProfileTable profile(size_t sequences, int64_t rows) {
    std::vector<std::vector<StepProfile>> runs(1 + std::max(command_.repeat, kFewestProfileRuns));
    for (auto& run : runs) run = decoder_.profile_step(start_feeds(sequences, rows));
    runs.erase(runs.begin());  // the warm-up
    return ProfileTable(runs);
  }

 private:
  double median_rate(int64_t tokens, const std::function<double()>& time_once) const {
    if (tokens == 0) return 0;
    time_once();  // touches the weights and plans every step
    std::vector<double> seconds(command_.repeat);
    std::ranges::generate(seconds, time_once);
    return per_second(static_cast<double>(tokens), median(seconds));
  }

  // Leaves exactly `depth` tokens in the sequence.
  void rewind(Sequence& sequence) {
    const bool has_forgotten = sequence.tables[0].first_page > 0 || !sequence.can_rewind();
    if (!has_forgotten && sequence.length() >= command_.depth) {
      decoder_.truncate(sequence, command_.depth);
      return;
    }
    decoder_.truncate(sequence, 0);
    if (command_.depth > 0) generate(decoder_, sequence, std::span(tokens_).first(command_.depth), options_);
  }

  Generation continue_first(int64_t prompt_tokens, int64_t new_tokens) {
    rewind(sequences_[0]);
    GenerateOptions options = options_;
    options.max_new_tokens = new_tokens;
    return generate(decoder_, sequences_[0], std::span(tokens_).last(prompt_tokens), options);
  }

  std::vector<Feed> start_feeds(size_t sequences, int64_t rows) {
    std::vector<Feed> feeds;
    for (Sequence& sequence : std::span(sequences_).first(sequences)) {
      rewind(sequence);
      feeds.push_back({&sequence, std::span(tokens_).last(rows), {&greedy_, 1}});
    }
    return feeds;
  }

  // Two steps are in flight, and the tokens of each are read back.
  double time_batch() {
    std::vector<Feed> feeds = start_feeds(sequences_.size(), 1);
    decoder_.step(feeds);
    backend_.finish();
    for (Feed& feed : feeds) feed.tokens = {};
    for (auto& samples : samples_) samples.resize(feeds.size());

    const auto start = std::chrono::steady_clock::now();
    std::optional<Ticket> earlier;
    for (int step = 0; step < command_.decode; ++step) {
      decoder_.step(feeds);
      decoder_.read_samples(samples_[step % samples_.size()]);
      const Ticket ticket = backend_.submit();
      if (earlier) backend_.wait(*earlier);
      earlier = ticket;
    }
    backend_.finish();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  const BenchCommand& command_;
  Decoder& decoder_;
  Backend& backend_;
  GenerateOptions options_;
  op::SampleSettings greedy_;
  std::vector<Token> tokens_;
  std::vector<Sequence> sequences_;
  std::array<std::vector<Token>, 2> samples_;
};

// The least that must be read for a token: its share of the matrices, and the keys and values that it sees.
int64_t decode_bytes_per_token(const Module& module, const BenchCommand& command) {
  const Function& forward = *module.find(Decoder::kFunction);
  const int64_t mean_length = int64_t{command.depth} + 1 + command.decode / 2;
  const std::vector<State> states = states_for(module, {.int8_pages = command.int8_cache});
  int64_t matrices = 0;
  int64_t state = 0;
  for (const Node& node : forward.nodes) {
    const auto weight = [&](size_t input) {
      return module.weights[forward.values[node.inputs[input]].weight];
    };
    if (match<op::Linear>(&node)) matrices += weight(1).bytes();
    if (const auto mixture = match<op::Mixture>(&node)) {
      const int64_t experts = forward.values[node.inputs[op::Mixture::kLogits]].type.shape[1].offset;
      const int64_t all = weight(op::Mixture::kUp).bytes() + weight(op::Mixture::kDown).bytes();
      matrices += all / experts * mixture->most_used(command.batch, experts);
    }
    if (node.state >= 0) state += 2 * states[node.state].slot_bytes();  // read, and written back
    if (const auto attention = match<op::Attention>(&node)) {
      const int64_t seen =
          attention->window > 0 ? std::min<int64_t>(attention->window, mean_length) : mean_length;
      state += states[node.state].page_bytes() / kPageTokens * seen;
    }
  }
  return matrices / command.batch + state;
}

void measure_limits(const BenchCommand& command) {
  const std::unique_ptr<Backend> backend = open_device(command.device);
  const double bandwidth = backend->measure_bandwidth();
  if (command.json) {
    print_line(
        "{}", Json(Json::Object{{"device", backend->description()}, {"bytes_per_second", bandwidth}}).dump());
  } else {
    print_line("Memory bandwidth: {:.1f} GB/s", bandwidth / 1e9);
  }
}

void add_profiles(Bench& bench, const BenchCommand& command, int64_t prefill_chunk, Json& report) {
  const auto add = [&](std::string_view phase, size_t sequences, int64_t rows) {
    const ProfileTable table = bench.profile(sequences, rows);
    report.set(str("{}_profile", phase), table.to_json());
    if (!command.json) table.print(str("{} step of {} tokens", phase, sequences * rows));
  };
  if (command.prefill > 0) add("prefill", 1, std::min<int64_t>(command.prefill, prefill_chunk));
  if (command.decode > 0) add("decode", command.batch, 1);
}

void measure_model(const BenchCommand& command) {
  if (command.prefill == 0 && command.decode == 0)
    refuse("there is nothing to time. Raise --prefill or --decode");
  const LanguageModel model(artifact_path(command.model, command.device));
  const int64_t context =
      int64_t{command.depth} + std::max<int64_t>(command.prefill, command.decode + int64_t{1});
  if (context > model.context_limit()) {
    refuse(
        "these sizes need a context of {} tokens, and {} was made for {}. Lower --depth, --prefill or "
        "--decode",
        context, model.name(), model.context_limit());
  }
  LanguageSession session =
      open_session(model, command.device,
                   {.context = context, .sequences = command.batch, .int8_cache = command.int8_cache});
  Bench bench(session, command, context);

  const double prefill_rate = bench.prefill_rate();
  if (command.prefill > 0 && !command.json) {
    print_line("Prefill: {:.1f} tokens/s ({} tokens at depth {})", prefill_rate, command.prefill,
               command.depth);
  }
  const double decode_rate = bench.decode_rate();
  const int64_t bytes = decode_bytes_per_token(model.artifact().module(), command);
  if (command.decode > 0 && !command.json) {
    print_line("Decode: {:.1f} tokens/s ({} tokens at depth {}, batch {}), reading {:.1f} GB/s", decode_rate,
               command.decode, command.depth, command.batch, decode_rate * static_cast<double>(bytes) / 1e9);
  }
  Json report = Json::Object{{"device", session.backend().description()},
                             {"prefill_tokens_per_second", prefill_rate},
                             {"decode_tokens_per_second", decode_rate},
                             {"decode_bytes_per_token", bytes}};
  if (command.profile) add_profiles(bench, command, session.prefill_chunk(), report);
  if (command.json) print_line("{}", report.dump());
}

}  // namespace

void execute(const BenchCommand& command) {
  if (command.limits != command.model.model.empty()) refuse("give either a MODEL to time or --limits");
  (command.limits ? measure_limits : measure_model)(command);
}

}  // namespace ingot::cli
