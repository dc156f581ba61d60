#include "artifact/writer.h"

#include <algorithm>

#include "base/error.h"
#include "ir/verifier.h"

namespace ingot {
namespace {

// A large section starts on a page of any operating system, so that it can be mapped or dropped on its own.
constexpr int64_t kLargeSection = 1'000'000;
constexpr int64_t kLargeAlignment = 64 << 10;

}  // namespace

ArtifactWriter::ArtifactWriter(const Path& path, Module module, Json task, Assets assets, Loans loans)
    : file_(path),
      header_{.module = std::move(module), .task = std::move(task), .loans = std::move(loans)},
      assets_(std::move(assets)) {
  verify(header_.module);
  for (const Weight& weight : header_.module.weights) {
    header_.sections.push_back(header_.loans.runs.contains(header_.sections.size())
                                   ? Section{.hash = hash_of({})}
                                   : Section{.size = static_cast<uint64_t>(weight.bytes())});
  }
  for (const auto& [name, contents] : assets_) {
    INGOT_ASSERT(!contents.empty());
    header_.asset_names.push_back(name);
    header_.sections.push_back({.size = contents.size()});
  }
  const std::string header = encode_header(header_);
  try {
    decode_header(as_bytes(header));
  } catch (const InputError& error) {
    refuse("{}: could not be opened again, because {}. Export a smaller model", path.string(), error.what());
  }
  file_size_ = sizeof(Preamble) + header.size();
  for (Section& section : header_.sections) {
    section.offset =
        round_up(file_size_, section.size >= kLargeSection ? kLargeAlignment : kSectionAlignment);
    if (section.size == 0) section.offset = 0;
    file_size_ = std::max(file_size_, section.offset + section.size);
  }
  skip_borrowed();
}

void ArtifactWriter::skip_borrowed() {
  while (header_.loans.runs.contains(section_)) ++section_;
}

void ArtifactWriter::append(Bytes piece) {
  if (piece.empty()) return;
  INGOT_ASSERT(section_ < header_.sections.size());
  Section& section = header_.sections[section_];
  INGOT_ASSERT(piece.size() <= section.size - written_);
  file_.write_at(section.offset + written_, piece);
  hasher_.add(piece);
  written_ += piece.size();
  if (written_ < section.size) return;
  section.hash = hasher_.finish();
  written_ = 0;
  ++section_;
  skip_borrowed();
}

void ArtifactWriter::commit() {
  INGOT_ASSERT(section_ == header_.module.weights.size() && written_ == 0);
  for (const auto& [name, contents] : assets_) append(as_bytes(contents));

  const std::string header = encode_header(header_);
  Preamble preamble{.header_size = static_cast<uint32_t>(header.size()),
                    .file_size = file_size_,
                    .header_hash = hash_of(as_bytes(header))};
  std::ranges::copy(kMagic, preamble.magic.begin());
  file_.write_at(0, std::as_bytes(std::span(&preamble, 1)));
  file_.write_at(sizeof(preamble), as_bytes(header));
  file_.commit();
}

}  // namespace ingot
