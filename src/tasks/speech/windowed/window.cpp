#include "tasks/speech/windowed/window.h"

#include <zlib.h>

#include <cmath>

#include "base/gumbel.h"
#include "base/sampling.h"
#include "base/strings.h"
#include "tasks/speech/windowed/logit_filter.h"

namespace ingot::windowed {
namespace {

// OpenAI's schedule.
constexpr std::array kTemperatures = {0.0F, 0.2F, 0.4F, 0.6F, 0.8F, 1.0F};

bool is_repetitive(std::string_view text, const Thresholds& thresholds) {
  uLongf size = compressBound(text.size());
  std::vector<Bytef> packed(size);
  if (compress(packed.data(), &size, reinterpret_cast<const Bytef*>(text.data()), text.size()) != Z_OK) {
    throw std::bad_alloc();
  }
  return static_cast<double>(text.size()) > thresholds.most_compression * static_cast<double>(size);
}

bool is_acceptable(const WindowText& text, const Thresholds& thresholds) {
  return text.is_silence ||
         (!text.is_repetitive && text.mean_log_probability >= thresholds.least_log_probability);
}

// A loop is likely by the model's own measure, so any text without one is better.
bool is_better(const WindowText& a, const WindowText& b) {
  return std::pair(!a.is_repetitive, a.mean_log_probability) >
         std::pair(!b.is_repetitive, b.mean_log_probability);
}

std::vector<Token> join_prompt(const WindowPrompt& prompt, const Settings& settings) {
  std::vector<Token> tokens;
  if (!prompt.earlier.empty()) {
    const auto recent =
        prompt.earlier.last(std::min(std::ssize(prompt.earlier), settings.context_limit / 2 - 1));
    tokens.push_back(settings.tokens.previous);
    tokens.insert(tokens.end(), recent.begin(), recent.end());
  }
  tokens.insert(tokens.end(), prompt.task.begin(), prompt.task.end());
  return tokens;
}

WindowText attempt(Network& network, const Settings& settings, const WindowPrompt& prompt,
                   const TranscribeOptions& options, float temperature) {
  const std::vector<Token> context = join_prompt(prompt, settings);
  const int64_t limit = std::min(options.max_new_tokens.value_or(settings.token_limit),
                                 settings.context_limit - std::ssize(context));
  const std::span<float> rows = network.begin(context, std::ssize(prompt.task));
  if (options.on_tensor && temperature == 0) {
    options.on_tensor("logits", {std::ssize(prompt.task), network.vocabulary()}, rows);
  }
  const std::span<const float> at_start = rows.first(network.vocabulary());
  const float total = log_sum_exp(at_start, at_start[likeliest_id(at_start).value_or(0)]);
  const float no_speech = std::exp(at_start[settings.tokens.no_speech] - total);
  const bool may_be_silence = no_speech > settings.thresholds.likely_silence;
  const bool needs_probability = options.fallback || may_be_silence;

  WindowText text{.temperature = temperature, .no_speech_probability = no_speech};
  double log_probability = 0;
  std::optional<Sampler> penalties;
  if (settings.penalties) penalties.emplace(*settings.penalties, context);
  while (std::ssize(text.tokens) < limit && !text.is_complete) {
    const std::span<float> logits = text.tokens.empty()
                                        ? rows.last(network.vocabulary())
                                        : network.extend(text.tokens.back(), temperature == 0);
    if (penalties) penalties->adjust(logits);
    const Token likeliest = filter_logits(logits, text.tokens, settings, options.timestamps);
    Token token = likeliest;
    if (temperature > 0) {
      // The seed is fixed, so that the same sound always gives the same text.
      const uint32_t key = sampling_key(std::bit_cast<uint32_t>(temperature), text.tokens.size());
      token = draw_id(logits, likeliest, std::numeric_limits<float>::lowest(), temperature, key);
    }
    if (needs_probability) log_probability += logits[token] - log_sum_exp(logits, logits[likeliest]);
    if (penalties) penalties->record(token);
    text.is_complete = token == settings.tokens.end;
    if (!text.is_complete) text.tokens.push_back(token);
  }
  text.mean_log_probability = log_probability / static_cast<double>(text.tokens.size() + 1);
  text.is_repetitive =
      is_repetitive(trim(spell(text.tokens, settings.tokens, network.tokenizer())), settings.thresholds);
  text.is_silence = may_be_silence && text.mean_log_probability < settings.thresholds.least_log_probability;
  return text;
}

}  // namespace

std::string detect_language(Network& network, const Settings& settings) {
  const std::span<const float> logits = network.begin({&settings.tokens.start, 1}, 1);
  const auto logit = [&](const auto& language) { return logits[language.second]; };
  return std::ranges::max_element(settings.languages, {}, logit)->first;
}

WindowText decode_window(Network& network, const Settings& settings, const WindowPrompt& prompt,
                         const TranscribeOptions& options) {
  WindowText best = attempt(network, settings, prompt, options, 0);
  if (!options.fallback || is_acceptable(best, settings.thresholds)) return best;
  // The earlier text is the commonest cause of a loop, so the other attempts go without it.
  for (const float temperature : std::span(kTemperatures).subspan(prompt.earlier.empty() ? 1 : 0)) {
    WindowText text = attempt(network, settings, {.task = prompt.task}, options, temperature);
    if (is_acceptable(text, settings.thresholds)) return text;
    if (is_better(text, best)) best = std::move(text);
  }
  // Whichever attempt is kept, the window needed every temperature.
  best.temperature = kTemperatures.back();
  return best;
}

std::vector<Token> text_tokens(std::span<const Token> tokens, const SpecialTokens& ids) {
  std::vector<Token> text;
  std::ranges::copy_if(tokens, std::back_inserter(text), [&](Token token) { return ids.is_text(token); });
  return text;
}

std::string spell(std::span<const Token> tokens, const SpecialTokens& ids, const Tokenizer* tokenizer) {
  return tokenizer == nullptr ? "" : tokenizer->decode(text_tokens(tokens, ids));
}

}  // namespace ingot::windowed
