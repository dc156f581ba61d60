// What stands at the start of an .ingot file. FlatBuffers stays behind this header.
#pragma once

#include <array>
#include <bit>

#include "artifact/loans.h"
#include "base/file.h"
#include "ir/module.h"

namespace ingot {

static_assert(std::endian::native == std::endian::little, "files are mapped as they are");

inline constexpr uint32_t kFormatVersion = 2;
// The line ending shows a transfer in text mode.
inline constexpr std::string_view kMagic = "INGOT\r\n\x1a";
inline constexpr uint64_t kSectionAlignment = 256;

// The first bytes of the file. The header follows at once.
struct Preamble {
  std::array<char, 8> magic{};
  uint32_t version = kFormatVersion;
  uint32_t header_size = 0;
  uint64_t file_size = 0;
  uint64_t header_hash = 0;
};

struct Section {
  uint64_t offset = 0;
  uint64_t size = 0;
  uint64_t hash = 0;
};

struct Header {
  Module module;
  Json task;
  std::vector<std::string> asset_names;
  std::vector<Section> sections;  // one for each weight, then one for each asset
  Loans loans;
};

std::string_view name_of(Layout layout);

// Its size does not depend on the numbers in the sections.
std::string encode_header(const Header& header);
// Refuses bytes that do not have the structure of a header. Their meaning is left to check.
// One of an earlier version is brought up to date.
Header decode_header(Bytes bytes, uint32_t version = kFormatVersion);

}  // namespace ingot
