#include "runtime/page_pool.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"

namespace ingot {

// The lowest pages go out first and return to the top, so that memory beyond those in use stays untouched.
PagePool::PagePool(int64_t pages) : capacity_(pages), free_(pages) {
  std::iota(free_.rbegin(), free_.rend(), 0);
}

bool PagePool::reserve(PageTable& table, int64_t rows) {
  int64_t missing = ceil_div(table.length + rows, kPageTokens) - table.first_page - std::ssize(table.pages);
  if (missing > free_pages()) return false;
  for (; missing > 0; --missing) {
    table.pages.push_back(free_.back());
    free_.pop_back();
  }
  return true;
}

void PagePool::truncate(PageTable& table, int64_t length) {
  if (length == 0) table.first_page = 0;
  INGOT_ASSERT(length <= table.length && length >= table.first_page * kPageTokens);
  table.length = length;
  while (table.first_page + std::ssize(table.pages) > ceil_div(length, kPageTokens)) {
    free_.push_back(table.pages.back());
    table.pages.pop_back();
  }
}

void PagePool::forget_before(PageTable& table, int64_t position) {
  const int64_t count = std::min(position, table.length) / kPageTokens - table.first_page;
  if (count <= 0) return;
  free_.insert(free_.end(), table.pages.begin(), table.pages.begin() + count);
  table.pages.erase(table.pages.begin(), table.pages.begin() + count);
  table.first_page += count;
}

}  // namespace ingot
