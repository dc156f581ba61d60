// The archive's dynamic sizes, which it writes as SymPy's expressions.
#pragma once

#include "compiler/pt2/program.h"
#include "tasks/call/signature.h"

namespace ingot::pt2 {

class Symbols {
 public:
  // The values at which the function is stored. A symbol is known once it has one.
  SymbolValues example;

  // From the archive's union of a number and an expression.
  Formula read(const Json& symbolic) const;
  // The tensor's "sizes" or its "strides".
  Sizes read(const Argument& tensor, const char* list) const;
  // The same as numbers, good for telling how PyTorch lays the tensor out.
  Shape typical(const Argument& tensor, const char* list) const;

  std::optional<std::string> first_unknown(const Formula& formula) const;
  // For a size that PyTorch could not work out, and only named.
  void define(const std::string& name, Formula meaning) { meanings_[name] = std::move(meaning); }

 private:
  std::map<std::string, Formula, std::less<>> meanings_;
};

SymbolRange range_of(const Json& program, const std::string& symbol);

// From Python's code, in which functions have SymPy's names or Python's.
Formula read_code(std::string_view code);

}  // namespace ingot::pt2
