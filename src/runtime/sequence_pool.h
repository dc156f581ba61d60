#pragma once

#include "runtime/instance.h"

namespace ingot {

// One sequence's share of a decoder's state: a table for each state group.
struct Sequence {
  std::vector<PageTable> tables;

  int64_t length() const { return tables[0].length; }
  // Whether it can be cut back, and not only emptied.
  bool can_rewind() const { return tables[0].slot < 0; }
};

// The page pools of the groups that a decoder advances, as one. A group with a window holds only the pages
// near a sequence's end. Other groups, such as an encoder's, are left to their task.
class SequencePool {
 public:
  explicit SequencePool(Instance& instance);

  Sequence new_sequence() const;
  // Makes room for `rows` more positions. Returns false, and changes nothing, if any group runs out.
  [[nodiscard]] bool reserve(Sequence& sequence, int64_t rows);
  // Counts rows that a step has been queued for, and lets go of what has slid out of the windows.
  void advance(Sequence& sequence, int64_t rows);
  // Whether the sequence has all the pages that it takes to go on from `length`. It has them for at least
  // kMostRewind positions before the furthest that it has reached.
  bool holds(const Sequence& sequence, int64_t length) const;
  // Forgets the positions from `length` on. Zero gives back every page of every group.
  void truncate(Sequence& sequence, int64_t length);
  // Only moves its end back. It keeps its pages, and its slot is the caller's to restore.
  void rewind(Sequence& sequence, int64_t length);

  // As holds(), with the pages that the sequence has let go of and that nothing has overwritten.
  bool can_share(const Sequence& sequence, int64_t length) const;
  // A sequence of the first `length` positions, in the same pages and without a slot.
  Sequence share(const Sequence& sequence, int64_t length);
  // Lets such a sequence go on: gives it a slot, and its own copy of a last page that is not full. Returns
  // false, and changes nothing, if there is no room.
  [[nodiscard]] bool unshare(Sequence& sequence);
  // Keeps can_share() from bringing this sequence's pages back.
  void spoil(const Sequence& sequence);

 private:
  struct Group {
    int index = 0;
    PagePool* pool = nullptr;
    int64_t window = 0;  // 0 for no limit

    int64_t first_needed(int64_t length) const {
      return window > 0 ? std::max<int64_t>(length - window, 0) : 0;
    }
  };

  Instance& instance_;
  std::vector<Group> groups_;
};

}  // namespace ingot
