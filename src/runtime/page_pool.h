#pragma once

#include "runtime/batch.h"

namespace ingot {

// Hands out the pages and slots of one state group. It knows only their numbers; the memory is the
// instance's.
class PagePool {
 public:
  explicit PagePool(int64_t pages, int64_t slots = 0);

  int64_t capacity() const { return capacity_; }
  int64_t free_pages() const { return std::ssize(free_); }
  bool has_slots() const { return has_slots_; }

  // Gives the table room for `rows` more positions, and a slot if the group has slots. Returns false, and
  // changes nothing, if either runs out.
  [[nodiscard]] bool reserve(PageTable& table, int64_t rows);
  // Shortens the table to `length` positions, and takes back the pages beyond them. A table with a slot
  // can only be emptied.
  void truncate(PageTable& table, int64_t length);
  // Takes back the pages that lie wholly before `position`.
  void forget_before(PageTable& table, int64_t position);
  // Another table for the pages of the first `length` positions, without a slot. A page is free again once
  // every table has let go of it.
  PageTable share(const PageTable& table, int64_t length);

 private:
  void let_go(int32_t page);

  int64_t capacity_;
  bool has_slots_;
  std::vector<int32_t> free_;
  std::vector<int32_t> free_slots_;
  std::vector<int32_t> holders_;  // for each page
};

}  // namespace ingot
