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
    : file_(std::move(path)), watch_(file_), sound_at_(watch_.stamp()), replacements_(std::move(assets)) {
  const Bytes header = find_header(file_);
  try {
    header_ = decode_header(header, version());
    verify(header_.module);
    locate_sections();
  } catch (const InputError& error) {
    refuse("{}: {}. Update Ingot, or export the model again", file_.path().string(), error.what());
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
    if (index < module().weights.size() && std::ssize(contents_[index]) != module().weights[index].bytes()) {
      refuse("expected {} bytes of {}, found {}", module().weights[index].bytes(), section_name(index),
             section.size);
    }
  }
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
}

void Artifact::check_unchanged() const {
  const std::scoped_lock lock(watch_mutex_);
  const FileWatch::Stamp now = watch_.stamp();
  if (sound_at_ && !(now.may_differ_from(*sound_at_) && find_damage()) && !watch_.lost_pages()) {
    sound_at_ = now;
    return;
  }
  sound_at_.reset();
  fail(
      "{} was overwritten while it was in use. Load it again. To update a model that is in use, copy it "
      "beside the old file and rename it",
      file_.path().filename().string());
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
  check_unchanged();
  refuse("{}: the contents of {} are damaged. {}", file_.path().string(), section_name(section), kRemedy);
}

const std::string& Artifact::section_name(size_t section) const {
  const std::vector<Weight>& weights = module().weights;
  return section < weights.size() ? weights[section].name : header_.asset_names[section - weights.size()];
}

}  // namespace ingot
