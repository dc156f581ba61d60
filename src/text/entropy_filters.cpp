#include "text/entropy_filters.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/numeric.h"

namespace ingot {
namespace {

struct Candidate {
  float* logit = nullptr;
  double surprise = 0;  // minus the log of its probability

  double probability() const { return std::exp(-surprise); }
};
using Candidates = std::vector<Candidate>;

void normalize(Candidates& candidates) {
  double total = 0;
  for (const Candidate& each : candidates) total += each.probability();
  const double shift = std::log(total);
  for (Candidate& each : candidates) each.surprise += shift;
}

Candidates candidates_in(std::span<float> logits, float temperature) {
  const double best = std::ranges::max(logits);
  Candidates candidates;
  for (float& logit : logits) {
    if (logit != -kInfinity) candidates.push_back({&logit, (best - logit) / temperature});
  }
  normalize(candidates);
  return candidates;
}

double entropy_of(const Candidates& candidates) {
  double entropy = 0;
  for (const Candidate& each : candidates) entropy += each.probability() * each.surprise;
  return entropy;
}

void drop_from(const Candidates& candidates, size_t first) {
  for (const Candidate& each : std::span(candidates).subspan(first)) *each.logit = -kInfinity;
}

void keep_above(const Candidates& candidates, double least) {
  least = std::min(least, std::ranges::min(candidates, {}, &Candidate::surprise).probability());
  for (const Candidate& each : candidates) {
    if (each.probability() < least) *each.logit = -kInfinity;
  }
}

}  // namespace

void keep_top_h(std::span<float> logits, float temperature, float share) {
  Candidates candidates = candidates_in(logits, temperature);
  const auto considered = std::min<ptrdiff_t>(std::ssize(candidates), 100);
  std::ranges::partial_sort(candidates, candidates.begin() + considered, {}, &Candidate::surprise);
  drop_from(candidates, considered);
  candidates.resize(considered);
  normalize(candidates);

  const double allowed = share * entropy_of(candidates);
  size_t kept = 0;
  for (double entropy = 0; kept < candidates.size(); ++kept) {
    entropy += candidates[kept].probability() * candidates[kept].surprise;
    if (entropy > allowed) break;
  }
  drop_from(candidates, std::max<size_t>(kept, 1));
}

void keep_typical(std::span<float> logits, float temperature, float mass) {
  Candidates candidates = candidates_in(logits, temperature);
  const double entropy = entropy_of(candidates);
  const auto distance = [&](const Candidate& each) { return std::abs(each.surprise - entropy); };
  std::ranges::sort(candidates, {}, distance);
  size_t kept = 1;
  for (double sum = candidates[0].probability(); kept < candidates.size();
       sum += candidates[kept++].probability()) {
    if (sum >= mass && distance(candidates[kept]) > distance(candidates[kept - 1])) break;
  }
  drop_from(candidates, kept);
}

void keep_above_epsilon(std::span<float> logits, float temperature, float epsilon) {
  keep_above(candidates_in(logits, temperature), epsilon);
}

void keep_above_eta(std::span<float> logits, float temperature, float eta) {
  const Candidates candidates = candidates_in(logits, temperature);
  keep_above(candidates, std::min<double>(eta, std::sqrt(eta) * std::exp(-entropy_of(candidates))));
}

}  // namespace ingot
