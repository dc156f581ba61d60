#include "tasks/speech/windowed/beam_search.h"

#include <cmath>
#include <map>

namespace ingot::windowed {
namespace {

struct Beam {
  Generation text;
  TokenRules rules;
  Sampler sampler;  // for the checkpoint's penalties
  double score = 0;
};

struct Candidate {
  size_t beam = 0;
  ScoredToken next;
  double score = 0;  // of the whole text
};

// The likeliest first. One more than `width` from each beam, since one of them may be its end.
std::vector<Candidate> candidates_of(std::span<Beam> beams, std::span<std::vector<float>> logits, int width,
                                     const BeamRules& rules) {
  std::vector<Candidate> candidates;
  std::vector<ScoredToken> likeliest(width + 1);
  for (size_t index = 0; index < beams.size(); ++index) {
    Beam& beam = beams[index];
    // As in transformers, a search's rules and penalties act on log-probabilities.
    const std::span<float> own = logits[index];
    const float total = own[0] - score_token(own, 0, {});
    for (float& logit : own) logit -= total;
    beam.sampler.adjust(own, &beam.rules.allowed());
    score_token(own, 0, likeliest);
    for (const ScoredToken& next : likeliest) {
      if (next.token >= 0)
        candidates.push_back(
            {index, next, beam.score + (rules.renormalizes ? next.log_probability : own[next.token])});
    }
  }
  std::ranges::stable_sort(candidates, std::greater(), &Candidate::score);
  return candidates;
}

Beam extended(Beam beam, const Candidate& candidate) {
  beam.text.tokens.push_back(candidate.next.token);
  beam.text.log_probabilities.push_back(candidate.next.log_probability);
  beam.text.log_probability += candidate.next.log_probability;
  beam.score = candidate.score;
  beam.rules.accept(candidate.next.token);
  beam.sampler.record(candidate.next.token);
  return beam;
}

}  // namespace

Generation search_beams(EncodedWindow& window, const Settings& settings, Request request, int width,
                        const TokenRules& token_rules) {
  const int64_t limit =
      std::min<int64_t>(request.max_new_tokens, settings.context_limit - std::ssize(request.prompt.tokens));
  std::vector<Beam> beams;
  beams.push_back({{}, token_rules, Sampler(request.sampling, request.prompt.tokens, limit)});

  std::vector<std::vector<float>> logits(1);
  const auto keep = [&](std::span<const float> rows) {
    request.logits.take(rows);
    logits[0].assign(rows.end() - settings.vocabulary, rows.end());
  };
  window.decode({.prompt = request.prompt,
                 .sampling = {.temperature = 0},
                 .max_new_tokens = 0,
                 .logits = {request.logits.from, std::ssize(request.prompt.tokens), keep}});

  const BeamRules& rules = settings.beams;
  const auto merit = [&](double score, int64_t length) {
    return score / std::pow(static_cast<double>(length), rules.length_penalty);
  };
  const bool looks_to_limit = rules.end == BeamRules::End::kIfNoneCanBeBetter && rules.length_penalty > 0;
  std::multimap<double, Generation, std::greater<>> ended;  // by merit
  for (int64_t length = 1;; ++length) {
    std::vector<Beam> next;
    std::vector<EncodedWindow::Branch> branches;
    int rank = 0;
    for (const Candidate& candidate : candidates_of(beams, logits, width, rules)) {
      if (std::ssize(next) == width) break;
      const bool is_among_best = rank++ < width;
      if (candidate.next.token != settings.tokens.end) {
        next.push_back(extended(beams[candidate.beam], candidate));
        branches.push_back({candidate.beam, candidate.next.token});
        if (length >= limit) ended.emplace(merit(candidate.score, length), next.back().text);
      } else if (is_among_best) {
        Generation& text = ended.emplace(merit(candidate.score, length), beams[candidate.beam].text)->second;
        text.finish = Finish::kStopToken;
        text.log_probability += candidate.next.log_probability;
      }
    }
    beams = std::move(next);
    if (beams.empty() || length >= limit) break;
    while (std::ssize(ended) > width) ended.erase(std::prev(ended.end()));
    if (std::ssize(ended) == width &&
        (rules.end == BeamRules::End::kAtOnce ||
         merit(beams[0].score, looks_to_limit ? limit : length) <= ended.rbegin()->first))
      break;
    logits = window.branch(branches);
  }
  if (ended.empty()) fail("no token is possible: the checkpoint's rules allow none");
  return std::move(ended.begin()->second);
}

}  // namespace ingot::windowed
