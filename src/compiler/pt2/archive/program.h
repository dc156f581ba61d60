// An archive's graph as a list of operations. It points into the archive's JSON.
#pragma once

#include <memory>

#include "base/json.h"

namespace ingot::pt2 {

struct Program;

struct Argument {
  enum Kind : uint8_t { kNone, kTensor, kSymbolic, kNumber, kText, kList, kGraph };
  Kind kind = kNone;
  std::string text;  // of a tensor, its name
  double number = 0;
  int64_t whole = 0;  // the same with all its digits, unless it is real
  bool is_real = false;
  std::optional<double> imaginary;    // of a complex number
  const Json* description = nullptr;  // a tensor's type and sizes, or a symbolic number's expression
  std::vector<Argument> items;
  std::shared_ptr<Program> graph;  // a branch, or a part of a loop, whose names are its own
};

struct Operation {
  std::string target;                                       // "aten.add_.Tensor"
  std::string module;                                       // "encoder.layer.0 (BertLayer)"
  std::vector<std::pair<std::string, Argument>> arguments;  // those left at their defaults are absent
  std::vector<Argument> results;

  // kNone if there is no such argument.
  const Argument& operator[](std::string_view name) const;
  const Argument& first() const;
};

struct Program {
  std::vector<Argument> inputs;  // as many as the signature has, parameters included
  std::vector<Operation> operations;
  std::vector<Argument> outputs;
};

// PyTorch's numbers for these types.
inline constexpr int kComplex64 = 10, kComplex128 = 11;

// A complex tensor is computed as two real ones. Its own name then stands for the real part.
bool is_complex(const Argument& argument);
Argument imaginary_part(Argument argument);

// Blocks such as torch.no_grad() are spelled out in place. Arithmetic on sizes is left out, since the archive
// states each result's expression.
Program read_program(const Json& graph);

}  // namespace ingot::pt2
