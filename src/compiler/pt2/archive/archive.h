// The file that torch.export.save writes: a ZIP with the graph as JSON, and the tensors beside it.
#pragma once

#include "artifact/call/host_tensor.h"
#include "base/json.h"
#include "compiler/readers/pickle/archives.h"
#include "compiler/readers/stored_tensor.h"

namespace ingot::pt2 {

bool is_archive(const Path& path);

// By PyTorch's number for it. Refuses one that Ingot does not compute with.
ElementType element_type_numbered(const Json& number);

// A row-major tensor, and what keeps its bytes alive.
struct StoredTensor {
  TensorView view;
  std::shared_ptr<const void> owner;
};

// Its refusals do not name the file.
class Archive {
 public:
  explicit Archive(const Path& path);

  const Json& program() const { return program_; }
  // A parameter, a buffer or a constant.
  StoredTensor tensor(const std::string& name) const;

 private:
  Bytes member(const std::string& name) const;
  void read_program(const std::string& name);
  void find_pickled(const std::string& name);
  void find_raw(const std::string& folder, const std::string& index);

  SharedFile file_;
  Members members_;
  Json program_;
  std::map<std::string, TensorRecord> pickled_;
  std::map<std::string, std::pair<std::string, Json>> raw_;  // its folder and its entry in the index
};

}  // namespace ingot::pt2
