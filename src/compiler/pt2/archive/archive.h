// The file that torch.export.save writes: a ZIP with the graph as JSON, and the tensors beside it.
#pragma once

#include "artifact/call/host_tensor.h"
#include "base/json.h"
#include "compiler/readers/pickle/archives.h"
#include "compiler/readers/stored_tensor.h"

namespace ingot::pt2 {

bool is_archive(const Path& path);

// By PyTorch's number for it; for a complex type, that of its parts. Refuses one that Ingot does not compute
// with.
ElementType element_type_numbered(const Json& number);

// A row-major tensor, and what keeps its bytes alive.
struct StoredTensor {
  TensorView view;
  std::shared_ptr<const void> owner;
};

// For a view whose bytes start at its first element. It is copied unless the strides are those of rows.
StoredTensor in_row_order(TensorView view, const Shape& strides, std::shared_ptr<const void> owner,
                          std::string_view name);

// Its refusals do not name the file.
class Archive {
 public:
  explicit Archive(const Path& path);

  const Json& program() const { return program_; }
  // A parameter, a buffer or a constant. A complex one has a last dimension of 2. A tensor inside a subclass,
  // such as torchao's, has its attribute's name after a dot.
  StoredTensor tensor(const std::string& name) const;
  // The tensors among the inputs that the program was exported with, in order, if they can be read.
  std::vector<StoredTensor> examples() const;

 private:
  Bytes member(const std::string& name) const;
  StoredTensor located(const TensorRecord& record) const;
  void read_program(const std::string& name);
  void find_pickled(const std::string& name);
  void find_raw(const std::string& folder, const std::string& index);

  SharedFile file_;
  Members members_;
  Json program_;
  std::string examples_;  // a member's name
  std::map<std::string, TensorRecord> pickled_;
  std::map<std::string, std::pair<std::string, Json>> raw_;  // its folder and its entry in the index
};

}  // namespace ingot::pt2
