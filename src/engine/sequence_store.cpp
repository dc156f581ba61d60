#include "engine/sequence_store.h"

namespace ingot {
namespace {

// Bounds the search, which compares a prompt with each.
constexpr size_t kMostPrefixes = 256;

int64_t common_length(std::span<const Token> a, std::span<const Token> b) {
  return std::ranges::mismatch(a, b).in1 - a.begin();
}

}  // namespace

SequenceStore::SequenceStore(Decoder& decoder, bool reuses)
    : decoder_(decoder),
      instance_(decoder.instance()),
      pool_(instance_.pool(0)),
      reuses_(reuses),
      window_(widest_window(instance_.module(), 0)) {}

void SequenceStore::count_pages() {
  std::vector<bool> held(pool_.capacity());
  for (const Prefix& prefix : prefixes_) {
    for (const int32_t page : prefix.table.pages) held[page] = true;
  }
  cached_pages_ = std::ranges::count(held, true);
}

bool SequenceStore::is_open_to(const Prefix& prefix, const Claim& claim) const {
  return prefix.request == claim.request ||
         (reuses_ && prefix.client == claim.client && prefix.scope == claim.scope);
}

bool SequenceStore::can_resume_at(const Prefix& prefix, int64_t length) const {
  if (has_slots() || length > prefix.table.length) return length == prefix.table.length;
  const int64_t forgotten = prefix.table.first_page * kPageTokens;
  return forgotten == 0 || length - window_ >= forgotten;
}

int64_t SequenceStore::usable_length(const Prefix& prefix, const Claim& claim, int64_t most) const {
  if (!is_open_to(prefix, claim)) return 0;
  const int64_t common = common_length(prefix.tokens, claim.tokens);
  const bool is_own = prefix.request == claim.request || claim.client == Claim::kProgram;
  int64_t proven = is_own ? common : common / kPageTokens * kPageTokens;
  for (const int64_t end : prefix.ends) {
    if (end <= common) proven = std::max(proven, end);
  }
  const int64_t length = std::min({proven, prefix.table.length, most});
  return can_resume_at(prefix, length) ? length : 0;
}

int64_t SequenceStore::known_length(const Claim& claim) const {
  int64_t length = 0;
  for (const Prefix& prefix : prefixes_)
    length = std::max(length, usable_length(prefix, claim, std::ssize(claim.tokens) - 1));
  return length;
}

StoredSequence SequenceStore::resume(const Claim& claim) {
  StoredSequence sequence{decoder_.new_sequence()};
  const auto usable = [&](const Prefix& prefix) {
    return usable_length(prefix, claim, std::ssize(claim.tokens) - 1);
  };
  const auto best = std::ranges::max_element(prefixes_, {}, usable);
  const int64_t length = best == prefixes_.end() ? 0 : usable(*best);
  if (length == 0) return sequence;
  prefixes_.splice(prefixes_.begin(), prefixes_, best);

  // A page that is not full has one writer already, so it is copied.
  const int64_t in_last_page = length % kPageTokens;
  PageTable& table = sequence.tables[0];
  table = pool_.share(best->table, length - in_last_page);
  if (!make_room(table, in_last_page, 1)) {
    release(sequence);
    return sequence;
  }
  if (in_last_page > 0) instance_.copy_page(0, best->table.pages[table.pages.size() - 1], table.pages.back());
  if (has_slots()) instance_.copy_slot(0, best->table.slot, table.slot);
  table.length = length;
  return sequence;
}

bool SequenceStore::reserve(Sequence& sequence, int64_t rows) { return make_room(sequence.tables[0], rows); }

void SequenceStore::keep(const Sequence& sequence, const Claim& claim) {
  const PageTable& table = sequence.tables[0];
  if (table.length == 0 || (claim.is_over && !reuses_)) return;
  const auto covers = [&](const Prefix& prefix) {
    return usable_length(prefix, claim, table.length) == table.length;
  };
  if (std::ranges::any_of(prefixes_, covers)) return;

  const std::span<const Token> tokens = claim.tokens.first(std::max(table.length, claim.prompt_length));
  Prefix kept{.request = claim.request,
              .client = claim.client,
              .scope = std::string(claim.scope),
              .tokens = {tokens.begin(), tokens.end()},
              .ends = {claim.prompt_length},
              .table = pool_.share(table, table.length)};
  if (claim.is_over) kept.ends.push_back(std::ssize(tokens));
  if (!make_room(kept.table, 0)) {
    pool_.truncate(kept.table, 0);
    return;
  }
  if (has_slots()) instance_.copy_slot(0, table.slot, kept.table.slot);
  for (auto prefix = prefixes_.begin(); prefix != prefixes_.end();) {
    const auto older = prefix++;
    if (!is_open_to(*older, claim) || !can_resume_at(kept, older->table.length) ||
        common_length(older->tokens, tokens) < std::ssize(older->tokens)) {
      continue;
    }
    kept.ends.insert(kept.ends.end(), older->ends.begin(), older->ends.end());
    drop(older);
  }
  prefixes_.push_front(std::move(kept));
  count_pages();
  if (prefixes_.size() > kMostPrefixes) drop(std::prev(prefixes_.end()));
}

void SequenceStore::distrust(const Sequence& sequence) {
  std::vector<bool> held(pool_.capacity());
  for (const int32_t page : sequence.tables[0].pages) held[page] = true;
  for (auto next = prefixes_.begin(); next != prefixes_.end();) {
    const auto prefix = next++;
    if (std::ranges::any_of(prefix->table.pages, [&](int32_t page) { return held[page]; })) drop(prefix);
  }
}

void SequenceStore::release(StoredSequence& sequence) {
  decoder_.truncate(sequence, 0);
  pool_.truncate(sequence.mark, 0);
}

bool SequenceStore::mark(StoredSequence& sequence) {
  if (!has_slots()) return true;
  sequence.mark.length = 0;
  if (!make_room(sequence.mark, 0)) return false;
  instance_.copy_slot(0, sequence.tables[0].slot, sequence.mark.slot);
  sequence.mark.length = sequence.length();
  return true;
}

void SequenceStore::rewind(StoredSequence& sequence, int64_t length) {
  if (length >= sequence.length()) return;
  PageTable& table = sequence.tables[0];
  if (!has_slots()) {
    pool_.truncate(table, length);
    return;
  }
  INGOT_ASSERT(sequence.mark.slot >= 0 && sequence.mark.length <= length);
  std::swap(table.slot, sequence.mark.slot);
  table.length = sequence.mark.length;
  pool_.truncate(sequence.mark, 0);
}

bool SequenceStore::make_room(PageTable& table, int64_t rows, size_t spared) {
  bool has_cut = false;
  while (!pool_.reserve(table, rows)) {
    if (prefixes_.size() <= spared) return false;
    // A page at a time where the rest stays of use, so that a short request costs a long one little.
    Prefix& oldest = prefixes_.back();
    const int64_t shorter = (oldest.table.length - 1) / kPageTokens * kPageTokens;
    has_cut = shorter > 0 && can_resume_at(oldest, shorter);
    has_cut ? pool_.truncate(oldest.table, shorter) : drop(std::prev(prefixes_.end()));
  }
  if (has_cut) count_pages();
  return true;
}

void SequenceStore::drop(std::list<Prefix>::iterator prefix) {
  pool_.truncate(prefix->table, 0);
  prefixes_.erase(prefix);
  count_pages();
}

}  // namespace ingot
