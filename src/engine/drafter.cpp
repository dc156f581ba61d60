#include "engine/drafter.h"

#include "engine/session.h"

namespace ingot {
namespace {

// Guesses that the text goes on as it did where its last tokens occurred before, as it does in quotes and
// edits.
class PromptLookup : public Drafter {
 public:
  void guess(std::span<Job* const> jobs, int count, int64_t /*most_rows*/) override {
    for (Job* job : jobs) {
      const std::span<const Token> tokens = job->tokens();
      const int64_t length = job->length(), start = sequel(tokens);
      // A sequel that reaches the end repeats itself.
      for (int64_t i = 0; i < count && start > 0 && tokens[start + i % (length - start)] >= 0; ++i) {
        job->guesses.push_back(tokens[start + i % (length - start)]);
      }
    }
  }

 private:
  // Where the latest of the longest earlier matches ends, or 0.
  static int64_t sequel(std::span<const Token> tokens) {
    constexpr int64_t kShortest = 3, kLongEnough = 8;
    const int64_t length = std::ssize(tokens);
    int64_t best = 0, best_size = kShortest - 1;
    for (int64_t end = length - 1; end > 0 && best_size < kLongEnough; --end) {
      int64_t size = 0;
      while (size < std::min(end, kLongEnough) && tokens[end - 1 - size] == tokens[length - 1 - size]) ++size;
      if (size > best_size) std::tie(best, best_size) = std::pair(end, size);
    }
    return best;
  }
};

// A small model runs ahead. It draws with the same noise as the large one, so they agree when sampling too.
class DraftModel : public Drafter {
 public:
  DraftModel(const EngineOptions& options, Backend& backend)
      : session_(*options.draft, backend, options.capacity()),
        decoder_(session_.decoder()),
        store_(decoder_, options.reuse_prefixes),
        context_limit_(options.draft->context_limit()) {}

  void guess(std::span<Job* const> jobs, int count, int64_t most_rows) override {
    std::vector<Job*> ready;
    for (Job* job : jobs) {
      if (catch_up(*job, count, most_rows)) ready.push_back(job);
    }
    if (ready.empty()) return;
    std::vector<Feed> feeds;
    std::vector<op::SampleSettings> settings(ready.size());
    for (Job* job : ready) {
      StoredSequence& sequence = job->draft_sequence;
      feeds.push_back({&sequence, job->tokens().subspan(sequence.length()), {&settings[feeds.size()], 1}});
    }
    std::vector<Token> drawn(count * ready.size());
    const Finisher finisher(session_.backend());
    bool can_return = true;
    int steps = 0;
    for (; steps < count && can_return; ++steps) {
      for (size_t i = 0; i < ready.size(); ++i) settings[i] = ready[i]->settings(steps);
      decoder_.step(feeds);
      decoder_.read_samples(std::span(drawn).subspan(steps * ready.size(), ready.size()));
      for (size_t i = 0; i < ready.size() && steps == 0; ++i) {
        feeds[i].tokens = {};
        can_return = can_return && store_.mark(ready[i]->draft_sequence);
      }
    }
    session_.backend().finish();
    for (size_t i = 0; i < ready.size(); ++i) {
      Job& job = *ready[i];
      for (int step = 0; step < steps && drawn[step * ready.size() + i] != op::kBrokenLogits; ++step) {
        job.guesses.push_back(drawn[step * ready.size() + i]);
      }
      // The guesses that hold are read again with the next token, which costs no further step.
      store_.rewind(job.draft_sequence, job.length());
    }
  }

  void release(Job& job) override {
    if (job.draft_sequence.tables.empty()) return;
    store_.keep(job.draft_sequence, job.claim());
    store_.release(job.draft_sequence);
    job.draft_sequence.tables.clear();
  }

 private:
  // Reads all but the last few tokens. False if the job must do without guesses.
  bool catch_up(Job& job, int count, int64_t& rows_left) {
    StoredSequence& sequence = job.draft_sequence;
    if (job.length() + count > context_limit_) return false;
    if (sequence.tables.empty()) sequence = store_.resume(job.claim());
    if (sequence.length() == job.length()) return false;
    while (job.length() - sequence.length() > count + 1) {
      const int64_t rows = std::min(job.length() - sequence.length() - 1, rows_left);
      if (rows == 0 || !store_.reserve(sequence, rows)) return false;
      rows_left -= rows;
      const Feed feed{&sequence, job.tokens().subspan(sequence.length(), rows)};
      decoder_.step({&feed, 1});
    }
    return store_.reserve(sequence, job.length() - sequence.length() + count);
  }

  DecoderSession session_;
  Decoder& decoder_;
  SequenceStore store_;
  int64_t context_limit_;
};

}  // namespace

std::unique_ptr<Drafter> make_drafter(const EngineOptions& options, Backend& backend) {
  switch (options.speculation) {
    case Speculation::kPromptLookup: return std::make_unique<PromptLookup>();
    case Speculation::kDraftModel: return std::make_unique<DraftModel>(options, backend);
    case Speculation::kNone: break;
  }
  return nullptr;
}

}  // namespace ingot
