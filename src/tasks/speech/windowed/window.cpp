#include "tasks/speech/windowed/window.h"

#include <zlib.h>

#include <cmath>

#include "base/logits.h"
#include "base/strings.h"
#include "tasks/speech/windowed/token_rules.h"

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

// The seed is fixed, so that the same sound always gives the same text.
SamplingOptions sampling_at(float temperature, const Settings& settings, bool timestamps) {
  SamplingOptions sampling = settings.sampling;
  sampling.temperature = temperature;
  sampling.seed = std::bit_cast<uint32_t>(temperature);
  // The chance of a pause is spread over many neighbouring times, so they compete as one.
  if (timestamps) sampling.pooled_from = settings.tokens.first_timestamp;
  return sampling;
}

WindowText attempt(EncodedWindow& window, const Settings& settings, const WindowPrompt& prompt,
                   const TranscribeOptions& options, float temperature) {
  const std::vector<Token> context = join_prompt(prompt, settings);
  std::vector<float> task_logits;
  const auto keep = [&](std::span<const float> rows) {
    task_logits.insert(task_logits.end(), rows.begin(), rows.end());
  };
  Generation answer =
      window.decode({.prompt = {context},
                     .sampling = sampling_at(temperature, settings, options.timestamps),
                     .max_new_tokens = options.max_new_tokens.value_or(settings.token_limit),
                     .stop_tokens = {settings.tokens.end},
                     .likeliest = 0,
                     .scores_adjusted = true,
                     .constraint = std::make_unique<TokenRules>(settings, options.timestamps),
                     .logits = {std::ssize(context) - std::ssize(prompt.task), std::ssize(context), keep}});
  if (options.on_tensor && temperature == 0)
    options.on_tensor("logits", {std::ssize(prompt.task), settings.vocabulary}, task_logits);

  const std::span<const float> at_start = std::span(task_logits).first(settings.vocabulary);
  WindowText text{.tokens = std::move(answer.tokens),
                  .is_complete = answer.finish == Finish::kStopToken,
                  .temperature = temperature,
                  .no_speech_probability = std::exp(score_token(at_start, settings.tokens.no_speech, {}))};
  text.mean_log_probability = answer.log_probability / static_cast<double>(text.tokens.size() + 1);
  text.is_repetitive =
      is_repetitive(trim(spell(text.tokens, settings.tokens, window.tokenizer())), settings.thresholds);
  text.is_silence = text.no_speech_probability > settings.thresholds.likely_silence &&
                    text.mean_log_probability < settings.thresholds.least_log_probability;
  return text;
}

}  // namespace

std::string detect_language(EncodedWindow& window, const Settings& settings) {
  std::vector<float> logits;
  const auto keep = [&](std::span<const float> row) { logits.assign(row.begin(), row.end()); };
  window.decode({.prompt = {{settings.tokens.start}},
                 .sampling = {.temperature = 0},
                 .max_new_tokens = 0,
                 .logits = {0, 1, keep}});
  const auto logit = [&](const auto& language) { return logits[language.second]; };
  return std::ranges::max_element(settings.languages, {}, logit)->first;
}

WindowText decode_window(EncodedWindow& window, const Settings& settings, const WindowPrompt& prompt,
                         const TranscribeOptions& options) {
  WindowText best = attempt(window, settings, prompt, options, 0);
  if (!options.fallback || is_acceptable(best, settings.thresholds)) return best;
  // The earlier text is the commonest cause of a loop, so the other attempts go without it.
  for (const float temperature : std::span(kTemperatures).subspan(prompt.earlier.empty() ? 1 : 0)) {
    WindowText text = attempt(window, settings, {.task = prompt.task}, options, temperature);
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
