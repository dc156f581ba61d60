// Draws graphs whose results two correct back ends agree on. Floats stay near 1, so that no op magnifies an
// error much, and whatever jumps, such as a comparison, reads only numbers that nothing has rounded.
#pragma once

#include <array>

#include "conformance/builder.h"

namespace ingot::conformance {

struct Term {
  ValueId id = kAbsent;
  float size = 1;      // a rough bound on its floats
  bool exact = false;  // whether every back end must give the same bits
};

class Generator {
 public:
  explicit Generator(Builder& builder);

  int64_t between(int64_t low, int64_t high) { return low + b.random_bits() % (high - low + 1); }
  bool one_in(int count) { return between(1, count) == 1; }
  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  Type type(Term x) const { return b.scenario.module.functions[0].values[x.id].type; }
  int64_t width(Term x) const { return type(x).shape.back().fixed(); }

  // New inputs, which every call fills anew.
  Term floats(const std::vector<Dim>& shape);
  Term integers(const std::vector<Dim>& shape, int32_t low, int32_t high);
  // An earlier value, and more often than not the latest.
  Term earlier();
  // An earlier value of this type, or a new input.
  Term like(const Type& wanted);

  // Each adds a node. A result that would be much larger than 1 is scaled back.
  template <typename Op>
  Term rounded(const Op& op, std::vector<ValueId> inputs, float size = 1, int state = -1) {
    allow(kFloatTolerance);
    return keep({b.add(op, std::move(inputs), state), size});
  }
  template <typename Op>
  Term moved(const Op& op, Term x, std::vector<ValueId> others = {}) {
    others.insert(others.begin(), x.id);
    x.id = b.add(op, std::move(others));
    return keep(x);
  }
  // Errors add up, so a graph may lose what its nodes may lose in the table of op cases.
  void allow(double error) { b.scenario.tolerance += error; }

  Term unary(Term x);
  Term arithmetic(Term x, Term y);
  Term norm(Term x, int64_t size);
  // With a random choice of the neighbours that fusion absorbs.
  Term linear(Term x, int64_t outputs);
  Packing packing(int64_t row_count, int64_t columns);
  op::Activation activation() { return static_cast<op::Activation>(between(0, 6)); }

  // Makes results of whatever nothing reads, and of a few other values.
  void finish();
  void call(int64_t row_count);

  Builder& b;
  const Dim rows;
  const bool narrow;  // whether weights and states may have under 32 bits, which widens the tolerance

 private:
  Term keep(Term x);

  std::vector<Term> terms_;
  std::vector<std::function<Blob(int64_t)>> fillers_;  // of the inputs, given the number of elements
};

// The ops of language and speech models, in several calls with other numbers of rows and sequences.
void draw_row_graph(Builder& builder);
// The ops of imported models, on floats and integers of any fixed shape.
void draw_tensor_graph(Builder& builder);

}  // namespace ingot::conformance
