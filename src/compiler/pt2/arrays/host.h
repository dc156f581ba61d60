// What a lowering cannot say in one graph, and so asks of the host: a size that depends on a tensor's
// contents, and a loop.
#pragma once

#include "compiler/pt2/arrays/array.h"

namespace ingot::pt2 {

using Arrays = std::vector<Array>;

struct Scanned {
  Arrays carried;  // to the next step, in the shapes that they came in
  Arrays stacked;  // of each step; in the end, along a new first dimension
};
using ScanBody = std::function<Scanned(const Arrays& carried, const Arrays& rows)>;

class Host {
 public:
  virtual ~Host() = default;

  // The number in a tensor of one element. `said` is what the archive calls it.
  virtual Formula read_number(const Array& tensor, const std::optional<Formula>& said) = 0;
  virtual Scanned loop(const Arrays& carried, const Arrays& sequences, const ScanBody& body) = 0;
};

inline Formula read_number(const Array& tensor, const std::optional<Formula>& said = {}) {
  return tensor.graph->host->read_number(tensor, said);
}

// Takes a step for each row of the sequences, of which there is at least one. A short loop is unrolled.
Scanned scan(Arrays carried, const Arrays& sequences, const ScanBody& body, int64_t most_unrolled = 16);
// The same for the rows 0, 1, ..., which are int32.
Arrays repeat_steps(const Formula& count, Arrays carried,
                    const std::function<Arrays(const Array& step, const Arrays& carried)>& body);

}  // namespace ingot::pt2
