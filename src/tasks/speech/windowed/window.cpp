#include "tasks/speech/windowed/window.h"

#include <cmath>

#include "base/logits.h"
#include "base/strings.h"
#include "tasks/speech/windowed/beam_search.h"
#include "tasks/speech/windowed/second_look.h"
#include "tasks/speech/windowed/token_rules.h"

namespace ingot::windowed {
namespace {

// OpenAI's schedule.
constexpr std::array kTemperatures = {0.0F, 0.2F, 0.4F, 0.6F, 0.8F, 1.0F};

bool is_acceptable(const WindowText& text, const Thresholds& thresholds) {
  return text.is_silence ||
         (!text.is_repetitive && text.report.mean_log_probability >= thresholds.least_log_probability);
}

// A loop is likely by the model's own measure, so any text without one is better.
bool is_better(const WindowText& a, const WindowText& b) {
  return std::pair(!a.is_repetitive, a.report.mean_log_probability) >
         std::pair(!b.is_repetitive, b.report.mean_log_probability);
}

std::vector<Token> join_prompt(const WindowPrompt& prompt, const Settings& settings) {
  std::vector<Token> tokens;
  if (!prompt.hotwords.empty() || !prompt.earlier.empty()) {
    const int64_t room = settings.context_limit / 2 - 1 - std::ssize(prompt.hotwords);
    const auto recent = prompt.earlier.last(std::min<int64_t>(std::ssize(prompt.earlier), room));
    tokens.push_back(settings.tokens.previous);
    tokens.insert(tokens.end(), prompt.hotwords.begin(), prompt.hotwords.end());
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
  const int64_t start = std::ssize(context) - std::ssize(prompt.task);
  const auto keep = [&](std::span<const float> rows) {
    task_logits.insert(task_logits.end(), rows.begin(), rows.end());
  };
  const auto new_request = [&] {
    return Request{.prompt = {context},
                   .sampling = sampling_at(temperature, settings, options.timestamps),
                   .max_new_tokens = options.max_new_tokens.value_or(settings.token_limit),
                   .stop_tokens = {settings.tokens.end},
                   .likeliest = 0,
                   .scores_adjusted = true};
  };
  Request request = new_request();
  request.logits = {start, options.on_tensor ? std::ssize(context) : start + 1, keep};
  const bool searches = temperature == 0 && options.beam_size > 1;
  const TokenRules rules(settings, options.timestamps, prompt.earliest_end);
  if (!searches) request.constraint = std::make_unique<TokenRules>(rules);
  Generation answer = searches ? search_beams(window, settings, std::move(request), options.beam_size, rules)
                               : window.decode(std::move(request));
  const auto mean_log_probability = [&] {
    return answer.log_probability / static_cast<double>(answer.tokens.size() + 1);
  };
  // Float weights stay with transformers' tokens. Text that is unlikely as a whole is left to the fallback.
  if (settings.is_quantized && options.fallback && temperature == 0 && !searches &&
      window.tokenizer() != nullptr && mean_log_probability() >= settings.thresholds.least_log_probability)
    answer = look_again(window, settings, new_request, rules, std::move(answer));
  if (options.on_tensor && temperature == 0)
    options.on_tensor("logits", {std::ssize(prompt.task), settings.vocabulary}, task_logits);

  const std::span<const float> at_start = std::span(task_logits).first(settings.vocabulary);
  const WindowReport report{
      .temperature = temperature,
      .mean_log_probability = mean_log_probability(),
      .compression_ratio = compression_ratio(trim(spell(answer.tokens, settings.tokens, window.tokenizer()))),
      .no_speech_probability = std::exp(score_token(at_start, settings.tokens.no_speech, {}))};
  const Thresholds& thresholds = settings.thresholds;
  return {.tokens = std::move(answer.tokens),
          .log_probabilities = std::move(answer.log_probabilities),
          .is_complete = answer.finish == Finish::kStopToken,
          .report = report,
          .is_repetitive = report.compression_ratio > thresholds.most_compression,
          .is_silence = report.no_speech_probability > thresholds.likely_silence &&
                        report.mean_log_probability < thresholds.least_log_probability};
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
  WindowText best = attempt(window, settings, prompt, options, options.temperature);
  if (!options.fallback || is_acceptable(best, settings.thresholds)) return best;
  // The earlier text is the commonest cause of a loop, so the other attempts go without it.
  const bool had_prompt = !prompt.hotwords.empty() || !prompt.earlier.empty();
  for (const float temperature : kTemperatures) {
    if (temperature < options.temperature || (temperature == options.temperature && !had_prompt)) continue;
    WindowText text = attempt(window, settings, {.task = prompt.task, .earliest_end = prompt.earliest_end},
                              options, temperature);
    if (is_acceptable(text, settings.thresholds)) return text;
    if (is_better(text, best)) best = std::move(text);
  }
  best.has_failed = true;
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
