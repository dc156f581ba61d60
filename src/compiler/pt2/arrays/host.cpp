#include "compiler/pt2/arrays/host.h"

#include "compiler/pt2/arrays/functions.h"

namespace ingot::pt2 {

Scanned scan(Arrays carried, const Arrays& sequences, const ScanBody& body, int64_t most_unrolled) {
  const double count = sequences.at(0).size(0).constant().value_or(0);
  if (count < 1 || count > static_cast<double>(most_unrolled))
    return sequences[0].graph->host->loop(carried, sequences, body);
  std::vector<Arrays> stacks;
  for (int step = 0; step < count; ++step) {
    Arrays rows;
    for (const Array& sequence : sequences) rows.push_back(select(sequence, 0, step));
    const Scanned next = body(carried, rows);
    for (size_t index = 0; index < carried.size(); ++index)
      carried[index] = expand(cast(next.carried.at(index), carried[index].type), carried[index].shape);
    stacks.resize(next.stacked.size());
    for (size_t index = 0; index < stacks.size(); ++index)
      stacks[index].push_back(unsqueeze(next.stacked[index], 0));
  }
  Scanned all{std::move(carried)};
  for (const Arrays& stack : stacks) all.stacked.push_back(concat(stack, 0));
  return all;
}

Arrays repeat_steps(const Formula& count, Arrays carried,
                    const std::function<Arrays(const Array&, const Arrays&)>& body) {
  if (count == 0) return carried;
  const Array steps = places(*carried.at(0).graph, count);
  return scan(std::move(carried), {steps},
              [&](const Arrays& now, const Arrays& rows) { return Scanned{body(rows[0], now)}; })
      .carried;
}

}  // namespace ingot::pt2
