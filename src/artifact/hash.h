#pragma once

#include <memory>

#include "base/file.h"

namespace ingot {

// The 64-bit XXH3 hash.
uint64_t hash_of(Bytes bytes);

// The same, of bytes that come in pieces.
class Hasher {
 public:
  Hasher();
  ~Hasher();
  Hasher(const Hasher&) = delete;
  Hasher& operator=(const Hasher&) = delete;

  void add(Bytes bytes);
  // Returns the hash of what was added, and starts afresh.
  uint64_t finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ingot
