#include "tasks/engine/sequence_store.h"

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

int64_t SequenceStore::usable_length(const Prefix& prefix, std::span<const Token> tokens) const {
  const int64_t length = common_length(prefix.tokens, tokens);
  if (has_slots()) return length == prefix.table.length ? length : 0;
  const int64_t forgotten = prefix.table.first_page * kPageTokens;
  return forgotten == 0 || length - window_ >= forgotten ? length : 0;
}

StoredSequence SequenceStore::resume(std::span<const Token> tokens) {
  StoredSequence sequence{decoder_.new_sequence()};
  const auto usable = [&](const Prefix& prefix) {
    return usable_length(prefix, tokens.first(tokens.size() - 1));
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

void SequenceStore::keep(const Sequence& sequence, std::span<const Token> tokens) {
  const PageTable& table = sequence.tables[0];
  if (!reuses_ || table.length == 0) return;
  tokens = tokens.first(table.length);
  const auto covers = [&](const Prefix& prefix) { return usable_length(prefix, tokens) == table.length; };
  if (std::ranges::any_of(prefixes_, covers)) return;

  Prefix kept{{tokens.begin(), tokens.end()}, pool_.share(table, table.length)};
  if (!make_room(kept.table, 0)) {
    pool_.truncate(kept.table, 0);
    return;
  }
  if (has_slots()) instance_.copy_slot(0, table.slot, kept.table.slot);
  for (auto prefix = prefixes_.begin(); prefix != prefixes_.end();) {
    const auto older = prefix++;
    if (usable_length(kept, older->tokens) == older->table.length) drop(older);
  }
  prefixes_.push_front(std::move(kept));
  count_pages();
  if (prefixes_.size() > kMostPrefixes) drop(std::prev(prefixes_.end()));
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
  while (!pool_.reserve(table, rows)) {
    if (prefixes_.size() <= spared) return false;
    drop(std::prev(prefixes_.end()));
  }
  return true;
}

void SequenceStore::drop(std::list<Prefix>::iterator prefix) {
  pool_.truncate(prefix->table, 0);
  prefixes_.erase(prefix);
  count_pages();
}

}  // namespace ingot
