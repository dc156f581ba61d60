#include "artifact/artifact.h"

#include <algorithm>
#include <atomic>

#include "artifact/file_kind.h"
#include "artifact/hash.h"
#include "base/error.h"
#include "base/parallel.h"
#include "ir/verifier.h"

namespace ingot {
namespace {

constexpr std::string_view kRemedy = "Copy or export it again";

// Checks the preamble, and returns the header that it announces.
Bytes find_header(const MappedFile& file) {
  const std::string name = file.path().string();
  const Bytes bytes = file.bytes();
  if (const FileKind kind = kind_of(bytes); kind != FileKind::kIngot) {
    refuse("{}: expected an .ingot file, found {}. Make one from the model's checkpoint with `ingot export`",
           name, describe(kind));
  }
  if (bytes.size() < sizeof(Preamble))
    refuse("{}: is truncated after {} bytes. {}", name, bytes.size(), kRemedy);
  const auto preamble = load<Preamble>(bytes.data());
  if (preamble.version < 1 || preamble.version > kFormatVersion) {
    refuse(
        "{}: has format version {}, and this Ingot reads versions 1 to {}. Update Ingot, or export the model "
        "again",
        name, preamble.version, kFormatVersion);
  }
  if (bytes.size() != preamble.file_size) {
    refuse("{}: is {}: expected {} bytes, found {}. {}", name,
           bytes.size() < preamble.file_size ? "truncated" : "too long", preamble.file_size, bytes.size(),
           kRemedy);
  }
  const Bytes rest = bytes.subspan(sizeof(Preamble));
  if (preamble.header_size > rest.size() ||
      hash_of(rest.first(preamble.header_size)) != preamble.header_hash) {
    refuse("{}: its header is damaged. {}", name, kRemedy);
  }
  return rest.first(preamble.header_size);
}

}  // namespace

Artifact::Artifact(Path path, Replacements assets)
    : file_(std::move(path)), watch_(file_), replacements_(std::move(assets)) {
  const Bytes header = find_header(file_);
  try {
    header_ = decode_header(header, version());
    verify(header_.module);
    locate_sections();
    locate_weights();
  } catch (const InputError& error) {
    refuse("{}: {}. {}", file_.path().string(), error.what(),
           lenders().empty() ? "Update Ingot, or export the model again"
                             : "Name the checkpoint instead. `ingot export` makes a file that stands alone");
  }
}

uint32_t Artifact::version() const { return load<Preamble>(file_.bytes().data()).version; }

void Artifact::locate_sections() {
  const Bytes bytes = file_.bytes();
  for (const Section& section : header_.sections) {
    const size_t index = contents_.size();
    if (section.offset > bytes.size() || section.size > bytes.size() - section.offset ||
        section.offset % kSectionAlignment != 0) {
      refuse("{} is misaligned or lies outside the file", section_name(index));
    }
    contents_.push_back(bytes.subspan(section.offset, section.size));
  }
}

void Artifact::locate_weights() {
  lenders_.emplace(lenders());
  for (const Weight& weight : module().weights) {
    const size_t index = weights_.size();
    if (weight.packing && weight.packing->layout == Layout::kBorrowed) {
      weights_.push_back(lenders_->borrow(*weight.packing, header_.loans.runs[index]));
    } else if (std::ssize(weights_.emplace_back(contents_[index])) != weight.bytes()) {
      refuse("expected {} bytes of {}, found {}", weight.bytes(), weight.name, contents_[index].size());
    }
  }
}

std::vector<Bytes> Artifact::extents_of(Bytes weight) const {
  const std::span<const Bytes> lent = lenders_->extents_of(weight);
  return lent.empty() ? std::vector{weight} : std::vector(lent.begin(), lent.end());
}

void Artifact::release(Bytes weight) const {
  const std::span<const Bytes> lent = lenders_->extents_of(weight);
  if (lent.empty()) file_.release(weight);
  for (const Bytes extent : lent) lenders_->release(extent);
}

std::optional<Bytes> Artifact::asset(std::string_view name) const {
  if (const auto other = replacements_.find(name); other != replacements_.end())
    return as_bytes(other->second);
  const auto found = std::ranges::find(header_.asset_names, name);
  if (found == header_.asset_names.end()) return std::nullopt;
  const size_t section = module().weights.size() + (found - header_.asset_names.begin());
  if (!matches_hash(section)) refuse_damaged(section);
  return contents_[section];
}

void Artifact::check_hashes() const {
  if (const std::optional<size_t> section = find_damage()) refuse_damaged(*section);
  if (const std::optional<Path> lender = lenders_->find_damaged())
    refuse("{}: is damaged, or has changed since it was exported. Download it again", lender->string());
}

void Artifact::check_unchanged(bool with_lenders) const {
  std::optional<Path> changed = with_lenders ? lenders_->find_overwritten() : std::nullopt;
  if (watch_.was_overwritten([&] { return find_damage().has_value(); })) changed = file_.path();
  if (!changed) return;
  fail(
      "{} was overwritten while it was in use. Load it again. To update a model that is in use, copy it "
      "beside the old file and rename it",
      changed->filename().string());
}

std::optional<size_t> Artifact::find_damage() const {
  std::atomic<int64_t> damaged = -1;
  parallel_for(std::ssize(contents_), 1, [&](int64_t section, int64_t /*last*/) {
    if (damaged < 0 && !matches_hash(section)) damaged = section;
    file_.release(contents_[section]);
  });
  return damaged < 0 ? std::nullopt : std::optional<size_t>(damaged);
}

bool Artifact::matches_hash(size_t section) const {
  return hash_of(contents_[section]) == header_.sections[section].hash;
}

void Artifact::refuse_damaged(size_t section) const {
  check_unchanged(/*with_lenders=*/false);
  refuse("{}: the contents of {} are damaged. {}", file_.path().string(), section_name(section), kRemedy);
}

const std::string& Artifact::section_name(size_t section) const {
  const std::vector<Weight>& weights = module().weights;
  return section < weights.size() ? weights[section].name : header_.asset_names[section - weights.size()];
}

}  // namespace ingot
