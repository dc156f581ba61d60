#include "runtime/page_pool.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.h"

namespace ingot {

// The lowest pages go out first and return to the top, so that memory beyond those in use stays untouched.
PagePool::PagePool(int64_t pages, int64_t slots)
    : capacity_(pages), has_slots_(slots > 0), free_(pages), free_slots_(slots), holders_(pages) {
  std::iota(free_slots_.rbegin(), free_slots_.rend(), 0);
  std::iota(free_.rbegin(), free_.rend(), 0);
}

bool PagePool::reserve(PageTable& table, int64_t rows) {
  int64_t missing = ceil_div(table.length + rows, kPageTokens) - table.first_page - std::ssize(table.pages);
  const bool needs_slot = has_slots_ && table.slot < 0;
  if (missing > free_pages() || (needs_slot && free_slots_.empty())) return false;
  if (needs_slot) {
    table.slot = free_slots_.back();
    free_slots_.pop_back();
  }
  for (; missing > 0; --missing) {
    table.pages.push_back(free_.back());
    holders_[free_.back()] = 1;
    free_.pop_back();
  }
  return true;
}

void PagePool::truncate(PageTable& table, int64_t length) {
  if (length == 0) table.first_page = 0;
  INGOT_ASSERT(length <= table.length && length >= table.first_page * kPageTokens);
  if (length == 0 && table.slot >= 0) free_slots_.push_back(std::exchange(table.slot, -1));
  INGOT_ASSERT(table.slot < 0 || length == table.length);
  table.length = length;
  while (table.first_page + std::ssize(table.pages) > ceil_div(length, kPageTokens)) {
    let_go(table.pages.back());
    table.pages.pop_back();
  }
}

void PagePool::forget_before(PageTable& table, int64_t position) {
  const int64_t count = std::min(position, table.length) / kPageTokens - table.first_page;
  if (count <= 0) return;
  for (const int32_t page : std::span(table.pages).first(count)) let_go(page);
  table.pages.erase(table.pages.begin(), table.pages.begin() + count);
  table.first_page += count;
}

PageTable PagePool::share(const PageTable& table, int64_t length) {
  INGOT_ASSERT(length <= table.length && length >= table.first_page * kPageTokens);
  const auto pages = std::span(table.pages).first(ceil_div(length, kPageTokens) - table.first_page);
  for (const int32_t page : pages) ++holders_[page];
  return {length, table.first_page, {pages.begin(), pages.end()}};
}

void PagePool::let_go(int32_t page) {
  if (--holders_[page] == 0) free_.push_back(page);
}

}  // namespace ingot
