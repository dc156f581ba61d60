#pragma once

#include <map>

#include "artifact/header.h"
#include "base/file_watch.h"

namespace ingot {

// An .ingot file, mapped. Opening it checks all that a kernel's safety depends on, and reads no weight.
class Artifact {
 public:
  // Contents by name, which asset() gives in place of the file's own.
  using Replacements = std::map<std::string, std::string, std::less<>>;

  explicit Artifact(Path path, Replacements assets = {});

  const MappedFile& file() const { return file_; }
  uint32_t version() const;  // of the format, as the file has it
  const Module& module() const { return header_.module; }
  // What the model is for, and the settings of that task.
  const Json& task() const { return header_.task; }

  // In the order of the module's weights.
  std::span<const Bytes> weights() const { return weights_; }
  // The mapped bytes that hold one of them, in this file or in a checkpoint.
  std::vector<Bytes> extents_of(Bytes weight) const;
  // Takes those out of this process's resident set.
  void release(Bytes weight) const;
  // The checkpoint's files from which it borrows matrices.
  const std::vector<Lender>& lenders() const { return header_.loans.lenders; }
  const std::vector<std::string>& asset_names() const { return header_.asset_names; }
  // Checked against its hash.
  std::optional<Bytes> asset(std::string_view name) const;

  // Reads the whole file and its lenders, and refuses it if any part differs from its hash.
  void check_hashes() const;
  // Fails if such a file has been overwritten since it was opened, so that what was read from it may be
  // wrong. It takes a microsecond, unless the file has been touched and must be compared with its hashes.
  void check_unchanged(bool with_lenders) const;

 private:
  void locate_sections();
  void locate_weights();
  bool matches_hash(size_t section) const;
  std::optional<size_t> find_damage() const;
  [[noreturn]] void refuse_damaged(size_t section) const;
  const std::string& section_name(size_t section) const;

  MappedFile file_;
  FileWatch watch_;
  Replacements replacements_;
  Header header_;
  std::vector<Bytes> contents_;  // of each section
  std::optional<Lenders> lenders_;
  std::vector<Bytes> weights_;
};

}  // namespace ingot
