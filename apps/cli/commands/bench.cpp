#include "base/notice.h"
#include "cli/flags/model_options.h"
#include "cli/render/output.h"
#include "cli/render/profile_table.h"

namespace ingot::cli {
namespace {

constexpr int kFewestProfileRuns = 5;

void measure_limits(const BenchCommand& command, const OpenOptions& options) {
  const auto [device, bandwidth] = measure_bandwidth(options);
  notice("Device: {}", device);
  if (command.json) {
    print_line("{}", Json(Json::Object{{"device", device}, {"bytes_per_second", bandwidth}}).dump());
  } else {
    print_line("Memory bandwidth: {:.1f} GB/s", bandwidth / 1e9);
  }
}

void add_profiles(Benchmark& bench, const BenchCommand& command, Json& report) {
  const BenchmarkSizes& sizes = command.sizes;
  const auto add = [&](std::string_view phase, int64_t sequences, int64_t rows) {
    bench.profile(sequences, rows);  // to warm up
    std::vector<std::vector<StepProfile>> runs(std::max(sizes.repeat, kFewestProfileRuns));
    for (auto& run : runs) run = bench.profile(sequences, rows);
    const ProfileTable table(runs);
    report.set(str("{}_profile", phase), table.to_json());
    if (!command.json) table.print(str("{} step of {} tokens", phase, sequences * rows));
  };
  if (sizes.prefill > 0) add("prefill", 1, std::min<int64_t>(sizes.prefill, bench.prefill_chunk()));
  if (sizes.decode > 0) add("decode", sizes.batch, 1);
}

void measure_model(const BenchCommand& command, const OpenOptions& options) {
  const BenchmarkSizes& sizes = command.sizes;
  if (sizes.prefill == 0 && sizes.decode == 0)
    refuse("there is nothing to time. Raise --prefill or --decode");
  Benchmark bench(command.model.model, options, sizes, command.sampling);

  const double prefill_rate = sizes.prefill > 0 ? median(bench.prefill_rates()) : 0;
  if (sizes.prefill > 0 && !command.json)
    print_line("Prefill: {:.1f} tokens/s ({} tokens at depth {})", prefill_rate, sizes.prefill, sizes.depth);
  const double decode_rate = sizes.decode > 0 ? median(bench.decode_rates()) : 0;
  const int64_t bytes = bench.decode_bytes_per_token();
  if (sizes.decode > 0 && !command.json) {
    print_line("Decode: {:.1f} tokens/s ({} tokens at depth {}, batch {}), reading {:.1f} GB/s", decode_rate,
               sizes.decode, sizes.depth, sizes.batch, decode_rate * static_cast<double>(bytes) / 1e9);
  }

  Json report = Json::Object{{"device", bench.device()},
                             {"prefill_tokens_per_second", prefill_rate},
                             {"decode_tokens_per_second", decode_rate},
                             {"decode_bytes_per_token", bytes}};
  if (command.profile) add_profiles(bench, command, report);
  if (command.json) print_line("{}", report.dump());
}

}  // namespace

void execute(const BenchCommand& command) {
  if (command.limits != command.model.model.empty()) refuse("give either a MODEL to time or --limits");
  OpenOptions options = model_options(Use::kText, command.model, command.device);
  options.sizes.int8_cache = command.int8_cache;
  (command.limits ? measure_limits : measure_model)(command, options);
}

}  // namespace ingot::cli
