#include "tasks/speech/windowed/second_look.h"

#include <cmath>
#include <numeric>

#include "tasks/speech/scripts.h"

namespace ingot::windowed {
namespace {

constexpr float kDoubtfulChance = 0.55F;
// Four or eight mend no more words.
constexpr int64_t kWeighedTokens = 3;
// For a window. Clear speech needs two or three.
constexpr int kMostLooks = 8;

// Tokens in place of the text's from `place` on, of which the first is another. `most` bounds their number.
Generation other_way(EncodedWindow& window, Request request, TokenRules rules, const Generation& text,
                     int64_t place, int64_t most = INT64_MAX) {
  for (const Token token : std::span(text.tokens).first(place)) {
    request.prompt.tokens.push_back(token);
    rules.accept(token);
  }
  rules.forbid_next(text.tokens[place]);
  request.max_new_tokens = std::min(most, request.max_new_tokens - place);
  request.constraint = std::make_unique<TokenRules>(std::move(rules));
  Generation other = window.decode(std::move(request));
  // The forbidden token has left its chance to the others.
  const float share = std::log1p(-std::exp(text.log_probabilities[place]));
  other.log_probability += share;
  if (!other.tokens.empty()) other.log_probabilities[0] += share;
  return other;
}

}  // namespace

Generation look_again(EncodedWindow& window, const Settings& settings,
                      const std::function<Request()>& new_request, const TokenRules& rules, Generation text) {
  const auto is_word = [&](Token token) {
    return settings.tokens.is_text(token) && is_spoken(window.tokenizer()->decode({&token, 1}));
  };
  // The chance of a time is spread over its neighbours, so only text is weighed.
  const auto text_before_time = [&](std::span<const Token> tokens) {
    return std::ranges::find_if_not(tokens, [&](Token token) { return settings.tokens.is_text(token); }) -
           tokens.begin();
  };
  int looks = 0;
  for (int64_t place = 0; place < std::ssize(text.tokens) && looks < kMostLooks; ++place) {
    if (std::exp(text.log_probabilities[place]) >= kDoubtfulChance || !is_word(text.tokens[place])) continue;
    const int64_t most =
        std::min<int64_t>(kWeighedTokens, text_before_time(std::span(text.tokens).subspan(place)));
    if (most < 2) continue;
    ++looks;
    const Generation probe = other_way(window, new_request(), rules, text, place, most);
    const int64_t count = text_before_time(probe.tokens);
    const auto sum = [&](const Generation& of, int64_t first) {
      return std::reduce(of.log_probabilities.begin() + first, of.log_probabilities.begin() + first + count);
    };
    if (count < 2 || sum(probe, 0) <= sum(text, place)) continue;

    Generation other = other_way(window, new_request(), rules, text, place);
    other.tokens.insert(other.tokens.begin(), text.tokens.begin(), text.tokens.begin() + place);
    const auto kept = std::span(text.log_probabilities).first(place);
    other.log_probabilities.insert(other.log_probabilities.begin(), kept.begin(), kept.end());
    other.log_probability += std::reduce(kept.begin(), kept.end());
    text = std::move(other);
  }
  return text;
}

}  // namespace ingot::windowed
