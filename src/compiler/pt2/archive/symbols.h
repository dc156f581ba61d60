// The archive's dynamic sizes, which it writes as SymPy's expressions.
#pragma once

#include "artifact/call/signature.h"
#include "compiler/pt2/archive/program.h"

namespace ingot::pt2 {

class Symbols {
 public:
  // Values at which the program makes sense. A symbol is known once it has one.
  SymbolValues example;

  // From the archive's union of a number and an expression.
  Formula read(const Json& symbolic) const;
  // The tensor's "sizes" or its "strides".
  Sizes read(const Argument& tensor, const char* list) const;
  // The same as numbers, good for telling how PyTorch lays the tensor out.
  Shape typical(const Argument& tensor, const char* list) const;

  std::optional<std::string> first_unknown(const Formula& formula) const;
  // For a size that PyTorch could not work out, and only named.
  void define(const std::string& name, Formula meaning);
  void declare(const std::string& name, double value);

  // Branches and loops may use one name for different numbers. A name that became known since the mark is
  // from now on read as a new symbol, such as u0.1 for u0.
  size_t mark() const { return introduced_.size(); }
  void forget_since(size_t mark);

 private:
  std::map<std::string, Formula, std::less<>> meanings_;
  std::map<std::string, std::string, std::less<>> renamed_;
  std::vector<std::string> introduced_;
  int renames_ = 0;
};

SymbolRange range_of(const Json& program, const std::string& symbol);

// From Python's code, in which functions have SymPy's names or Python's.
Formula read_code(std::string_view code);

}  // namespace ingot::pt2
