#pragma once

#include "runtime/batch.h"

namespace ingot {

// Hands out the pages and slots of one state group. It knows only their numbers; the memory is the
// instance's.
class PagePool {
 public:
  // A forgotten page is handed out again only after `patience` others, if there are so many.
  explicit PagePool(int64_t pages, int64_t slots = 0, int64_t patience = 0);

  int64_t capacity() const { return capacity_; }
  int64_t free_pages() const { return std::ssize(free_); }
  bool has_slots() const { return has_slots_; }

  bool can_reserve(const PageTable& table, int64_t rows) const;
  // Gives the table room for `rows` more positions, and a slot if the group has slots. Returns false, and
  // changes nothing, if either runs out.
  [[nodiscard]] bool reserve(PageTable& table, int64_t rows);
  // Shortens the table to `length` positions, and takes back the pages beyond them. A table with a slot
  // can only be emptied.
  void truncate(PageTable& table, int64_t length);
  // Takes back the pages that lie wholly before `position`.
  void forget_before(PageTable& table, int64_t position);

  // Whether the pages of these positions are the table's, or were and still have their contents.
  bool can_share(const PageTable& table, int64_t first, int64_t length) const;
  // Another table for them, without a slot. A page is free again once every table has let go of it.
  PageTable share(const PageTable& table, int64_t first, int64_t length);
  // Puts a free page, which there must be, in place of the table's last. Returns that one.
  int32_t replace_last(PageTable& table);
  // No table that has forgotten one of this table's pages gets it back.
  void spoil(const PageTable& table);

 private:
  int32_t take();
  void let_go(int32_t page, int64_t patience = 0);

  int64_t capacity_;
  bool has_slots_;
  int64_t patience_;
  std::vector<int32_t> free_;  // the last goes out next
  std::vector<int32_t> free_slots_;
  std::vector<int32_t> holders_;  // for each page
  std::vector<int64_t> uses_;     // likewise
};

}  // namespace ingot
