#include "compiler/models/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace ingot {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;
constexpr std::string_view kTrainedContext = "original_max_position_embeddings";

// Keeps the share `kept` of a frequency as it is, and slows the rest by `factor`.
float blend(float frequency, double kept, double factor) {
  kept = std::clamp(kept, 0.0, 1.0);
  return static_cast<float>(frequency * (kept + (1 - kept) / factor));
}

double factor_of(const Config& scaling, std::optional<double> fallback = {}) {
  const double factor = scaling.positive("factor", fallback);
  if (factor < 1) scaling.reject("factor", "at least 1");
  return factor;
}

void scale_as_llama3(const Config& scaling, RopeTable& table) {
  const double factor = factor_of(scaling);
  const double trained = scaling.positive(kTrainedContext, static_cast<double>(table.context_limit));
  const double low = scaling.positive("low_freq_factor");
  const double high = scaling.positive("high_freq_factor");
  if (high <= low) scaling.reject("high_freq_factor", "more than low_freq_factor");
  for (float& frequency : table.frequencies) {
    frequency = blend(frequency, (trained * frequency / kTurn - low) / (high - low), factor);
  }
}

// "YaRN: Efficient Context Window Extension of Large Language Models", with the options of transformers.
void scale_as_yarn(const Config& scaling, double theta, RopeTable& table) {
  const auto limit = static_cast<double>(table.context_limit);
  const double trained = scaling.positive(kTrainedContext, limit);
  const double factor = factor_of(scaling, limit / trained);
  const auto pairs = static_cast<double>(table.frequencies.size());
  const auto pair_that_turns = [&](double times) {
    return pairs * std::log(trained / (times * kTurn)) / std::log(theta);
  };
  double first = pair_that_turns(scaling.positive("beta_fast", 32));
  double last = pair_that_turns(scaling.positive("beta_slow", 1));
  if (scaling.flag("truncate", true)) {
    first = std::floor(first);
    last = std::ceil(last);
  }
  first = std::max(first, 0.0);
  last = std::min(last, 2 * pairs - 1);
  const double span = last == first ? 0.001 : last - first;
  for (size_t pair = 0; pair < table.frequencies.size(); ++pair) {
    table.frequencies[pair] =
        blend(table.frequencies[pair], 1 - (static_cast<double>(pair) - first) / span, factor);
  }

  const auto gain = [&](double weight) { return 1 + 0.1 * weight * std::log(factor); };
  const double above = scaling.number("mscale", 0);
  const double below = scaling.number("mscale_all_dim", 0);
  const double amplitude = above != 0 && below != 0 ? gain(above) / gain(below) : gain(1);
  table.amplitude = static_cast<float>(scaling.positive("attention_factor", amplitude));
  table.context_limit = static_cast<int64_t>(std::clamp<double>(trained * factor, limit, INT32_MAX));
}

void divide_each(const Config& scaling, std::string_view key, std::vector<float>& frequencies) {
  const Json::Array divisors = scaling.list(key);
  if (divisors.size() != frequencies.size()) scaling.reject(key, "one for each pair");
  for (size_t pair = 0; pair < divisors.size(); ++pair) {
    frequencies[pair] /= static_cast<float>(divisors[pair].as_number(scaling.name(key)));
    if (!(frequencies[pair] >= 0 && frequencies[pair] < 2)) scaling.reject(key, "numbers from about 1 up");
  }
}

// "LongRoPE: Extending LLM Context Window Beyond 2 Million Tokens".
void scale_as_longrope(const Config& scaling, RopeTable& table) {
  const int64_t trained = scaling.size(kTrainedContext, table.context_limit);
  if (!scaling.has("short_factor")) scaling.reject("short_factor", "the factors of longrope");
  table.long_frequencies = table.frequencies;
  divide_each(scaling, "short_factor", table.frequencies);
  divide_each(scaling, "long_factor", table.long_frequencies);
  const double factor =
      scaling.positive("factor", static_cast<double>(table.context_limit) / static_cast<double>(trained));
  const double amplitude = factor <= 1 ? 1 : std::sqrt(1 + std::log(factor) / std::log(trained));
  table.amplitude = static_cast<float>(scaling.positive("attention_factor", amplitude));
  // The engine shifts a long sequence's positions by so much.
  table.context_limit = std::min(table.context_limit, INT32_MAX - trained);
  table.long_after =
      trained < table.context_limit && table.long_frequencies != table.frequencies ? trained : 0;
}

// Gemma 4's: the pairs are those of the whole head, and only the first of them turn.
void scale_in_proportion(const Config& scaling, RopeTable& table) {
  const double part = scaling.positive("proportion", 1);
  if (part > 1) scaling.reject("partial_rotary_factor", "at most 1");
  const auto turning = static_cast<size_t>(part * static_cast<double>(table.frequencies.size()));
  for (size_t pair = 0; pair < table.frequencies.size(); ++pair)
    table.frequencies[pair] = pair < turning ? blend(table.frequencies[pair], 0, factor_of(scaling, 1)) : 0;
}

}  // namespace

RopeTable read_rope(const Config& config, int64_t head_size, std::optional<double> usual_part) {
  const Config parameters = config.section("rope_parameters");
  Config scaling = config.is_set("rope_scaling") ? config.section("rope_scaling") : parameters;
  if (config.has(kTrainedContext)) scaling.set(kTrainedContext, config[kTrainedContext]);
  // Dynamic scaling begins beyond max_position_embeddings, where no context reaches.
  if (scaling.text("rope_type", scaling.text("type", "")) == "dynamic") scaling.set("rope_type", "default");
  constexpr std::string_view kPart = "partial_rotary_factor";
  double part = usual_part.value_or(1);
  const bool is_proportional = scaling["rope_type"] == Json("proportional");
  if (is_proportional) scaling.set("proportion", scaling[kPart]);
  for (const Config& each : {config, parameters, scaling}) {
    each.require("llama_4_scaling_beta", 0);  // a family that follows it has taken it out
    if (is_proportional) continue;
    if (!usual_part) each.require(kPart, 1);
    part = each.positive(kPart, part);
    if (part > 1) each.reject(kPart, "at most 1");
  }
  const auto turned = static_cast<int64_t>(static_cast<double>(head_size) * part);
  if (turned < 2 || turned % 2 != 0) parameters.reject(kPart, "a part of a head that has an even size");
  for (const char* kind : {"full_attention", "sliding_attention"}) scaling.require(kind, Json());
  const Config& with_theta = scaling.has("rope_theta")      ? scaling
                             : parameters.has("rope_theta") ? parameters
                                                            : config;
  return scaled_rope(scaling, read_theta(with_theta, "rope_theta", 10000), turned,
                     config.size("max_position_embeddings"));
}

double read_theta(const Config& config, std::string_view key, double fallback) {
  const double theta = config.positive(key, fallback);
  if (theta <= 1) config.reject(key, "more than 1");
  return theta;
}

RopeTable scaled_rope(const Config& scaling, double theta, int64_t size, int64_t context_limit) {
  RopeTable table{.context_limit = context_limit};
  for (int64_t feature = 0; feature < size; feature += 2) {
    // In float32, as the model was trained: a last bit grows with the position.
    const float exponent = static_cast<float>(feature) / static_cast<float>(size);
    table.frequencies.push_back(1 / std::pow(static_cast<float>(theta), exponent));
  }

  const std::string_view type_key = scaling.has("rope_type") ? "rope_type" : "type";
  const std::string type = scaling.text(type_key, scaling.has("factor") ? "" : "default");
  if (type == "linear") {
    for (float& frequency : table.frequencies) frequency = blend(frequency, 0, factor_of(scaling));
  } else if (type == "llama3") {
    scale_as_llama3(scaling, table);
  } else if (type == "yarn") {
    scale_as_yarn(scaling, theta, table);
  } else if (type == "longrope" || type == "su") {
    scale_as_longrope(scaling, table);
  } else if (type == "proportional") {
    scale_in_proportion(scaling, table);
  } else if (type != "default") {
    scaling.reject(type_key, "default, linear, llama3, yarn, longrope or proportional");
  }
  // How GGUF stores the llama3 scheme.
  if (scaling.has("frequency_divisors")) divide_each(scaling, "frequency_divisors", table.frequencies);
  return table;
}

}  // namespace ingot
