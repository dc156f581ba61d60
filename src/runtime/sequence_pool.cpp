#include "runtime/sequence_pool.h"

#include "ir/state_groups.h"

namespace ingot {

SequencePool::SequencePool(Instance& instance) : instance_(instance) {
  for (const int index : decoder_groups(instance.module())) {
    if (index > 0 && instance.pool(index).has_slots())
      refuse("only a decoder's first state group may have slots");
    groups_.push_back({index, &instance.pool(index), widest_window(instance.module(), index)});
  }
}

Sequence SequencePool::new_sequence() const { return {std::vector<PageTable>(instance_.groups())}; }

bool SequencePool::reserve(Sequence& sequence, int64_t rows) {
  const auto fits = [&](const Group& group) {
    return group.pool->can_reserve(sequence.tables[group.index], rows);
  };
  const auto take = [&](const Group& group) {
    return group.pool->reserve(sequence.tables[group.index], rows);
  };
  return std::ranges::all_of(groups_, fits) && std::ranges::all_of(groups_, take);
}

void SequencePool::advance(Sequence& sequence, int64_t rows) {
  for (const Group& group : groups_) {
    PageTable& table = sequence.tables[group.index];
    table.length += rows;
    group.pool->forget_before(table, group.first_needed(table.length - kMostRewind));
  }
}

bool SequencePool::holds(const Sequence& sequence, int64_t length) const {
  return length <= sequence.length() && std::ranges::all_of(groups_, [&](const Group& group) {
           return sequence.tables[group.index].first_page * kPageTokens <= group.first_needed(length);
         });
}

void SequencePool::truncate(Sequence& sequence, int64_t length) {
  if (length == 0) {
    for (int index = 0; index < instance_.groups(); ++index)
      instance_.pool(index).truncate(sequence.tables[index], 0);
    return;
  }
  INGOT_ASSERT(holds(sequence, length));
  for (const Group& group : groups_) group.pool->truncate(sequence.tables[group.index], length);
}

void SequencePool::rewind(Sequence& sequence, int64_t length) {
  INGOT_ASSERT(holds(sequence, length));
  for (const Group& group : groups_) sequence.tables[group.index].length = length;
}

bool SequencePool::can_share(const Sequence& sequence, int64_t length) const {
  return std::ranges::all_of(groups_, [&](const Group& group) {
    return group.pool->can_share(sequence.tables[group.index], group.first_needed(length), length);
  });
}

Sequence SequencePool::share(const Sequence& sequence, int64_t length) {
  Sequence shared = new_sequence();
  for (const Group& group : groups_) {
    const PageTable& table = sequence.tables[group.index];
    int64_t first = group.first_needed(length - kSharedLeeway);
    if (!group.pool->can_share(table, first, length)) first = group.first_needed(length);
    shared.tables[group.index] = group.pool->share(table, first, length);
  }
  return shared;
}

bool SequencePool::unshare(Sequence& sequence) {
  if (sequence.length() % kPageTokens == 0) return reserve(sequence, 0);
  const auto is_full = [](const Group& group) { return group.pool->free_pages() == 0; };
  if (std::ranges::any_of(groups_, is_full) || !reserve(sequence, 0)) return false;
  for (const Group& group : groups_) {
    PageTable& table = sequence.tables[group.index];
    const int32_t shared = group.pool->replace_last(table);
    instance_.copy_page(group.index, shared, table.pages.back());
  }
  return true;
}

void SequencePool::spoil(const Sequence& sequence) {
  for (const Group& group : groups_) group.pool->spoil(sequence.tables[group.index]);
}

}  // namespace ingot
