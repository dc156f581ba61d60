// Random changes that keep a file's outer layers whole, so that most reach the code behind the first checks.
#pragma once

#include <random>
#include <string>

#include "base/json.h"

namespace ingot::fuzz {

using Random = std::minstd_rand;

inline bool one_in(Random& random, size_t count) { return random() % count == 0; }

// Close to `number`, or at the edge of some type.
int64_t mutate_number(int64_t number, Random& random);
// Changes one value, or moves one here from a document that it has seen before.
Json mutate_json(const Json& json, Random& random);
// By libFuzzer, which knows what the code compares bytes with.
std::string mutate_bytes(std::string bytes, bool may_resize = true);

std::string mutate_ingot(const std::string& file, Random& random);
// By what the file turns out to be, and through the members of an archive.
std::string mutate_file(const std::string& file, Random& random);

}  // namespace ingot::fuzz
