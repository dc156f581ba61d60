// LSTM, GRU and RNN layers, and their cells.
#include "compiler/pt2/arrays/arithmetic.h"
#include "compiler/pt2/arrays/host.h"
#include "compiler/pt2/arrays/products.h"
#include "compiler/pt2/arrays/slicing.h"
#include "compiler/pt2/ops/lowerings.h"

namespace ingot::pt2 {
namespace {

// The hidden state and, for an LSTM, the cell.
using Memory = std::vector<Array>;

// Both are [batch, gates * width]: the products with the input and with the hidden state.
Memory advance(const OpCall& call, const Array& from_input, const Array& from_state, const Memory& memory) {
  using enum Activation;
  if (memory.empty()) refuse("expected a state");
  const Formula width = memory.back().size(-1);
  const auto gate = [&](const Array& all, int index) { return narrow(all, {-1, width * index, width}); };
  const Array sum = from_input + from_state, opened = activate(kSigmoid, sum);
  if (call.name().starts_with("rnn"))
    return {activate(call.name().starts_with("rnn_relu") ? kRelu : kTanh, sum)};
  if (call.name().starts_with("gru")) {
    const Array fresh = activate(kTanh, gate(from_input, 2) + gate(opened, 0) * gate(from_state, 2));
    return {fresh + gate(opened, 1) * (memory[0] - fresh)};
  }
  const Array cell = gate(opened, 1) * memory.at(1) + gate(opened, 0) * activate(kTanh, gate(sum, 2));
  return {gate(opened, 3) * activate(kTanh, cell), cell};
}

Memory given_memory(const OpCall& call) {
  return call.name().starts_with("lstm") ? call.tensors("hx") : Memory{call.tensor("hx")};
}

// x is [time, batch, features]. The parameters are two matrices, perhaps their biases, and perhaps a
// projection.
Array run_layer(const OpCall& call, const Array& x, std::span<const Array> parameters, bool backwards,
                Memory& memory) {
  // Up to here, a GPU is quicker with all steps in one program.
  constexpr int64_t kMostUnrolled = 256;
  const auto bias = [&](size_t index) {
    return parameters.size() >= 4 ? std::optional(parameters[index]) : std::nullopt;
  };
  const auto in_order = [&](const Array& steps) { return backwards ? flip(steps, 0) : steps; };
  const auto step = [&](const Memory& now, const Arrays& from_input) {
    Memory next = advance(call, from_input[0], linear(now.at(0), parameters[1], bias(3)), now);
    if (parameters.size() % 2 == 1) next[0] = linear(next[0], parameters.back());
    return Scanned{next, {next[0]}};
  };
  const Scanned all = scan(memory, {in_order(linear(x, parameters[0], bias(2)))}, step, kMostUnrolled);
  memory = all.carried;
  return in_order(all.stacked[0]);
}

// PyTorch's issue 151200: the state has a fourth axis, and all that reads it was traced with that shape.
bool misdescribes_state(const OpCall& call) {
  const std::vector<Argument>& results = call.operation().results;
  for (size_t index = 1; index < results.size(); ++index)
    if (results[index].kind == Argument::kTensor && call.shape(index).size() > 3) return true;
  return false;
}

Results layers(const OpCall& call) {
  if (call.flag("train") && call.number("dropout") > 0)
    refuse("is random. Call .eval() on the model before exporting it");
  const std::vector<Array> parameters = call.tensors("params");
  const int64_t directions = call.flag("bidirectional") ? 2 : 1;
  const int64_t count = call.integer("num_layers") * directions;
  const int64_t each = std::ssize(parameters) / std::max<int64_t>(count, 1);
  if (each < 2 || each > 5 || call.has("batch_sizes"))
    refuse("takes a packed sequence. Give it a padded one");
  const Memory initial = given_memory(call);
  const int64_t time_axis = call.flag("batch_first") ? 1 : 0;
  Array x = move_axis(call.tensor("input"), time_axis, 0);
  std::vector<std::vector<Array>> finals(initial.size());
  std::vector<Array> outputs;
  for (int64_t index = 0; index < count; ++index) {
    Memory memory;
    for (const Array& all : initial) memory.push_back(select(all, 0, index));
    outputs.push_back(run_layer(call, x, std::span(parameters).subspan(index * each, each),
                                index % directions == 1, memory));
    for (size_t part = 0; part < finals.size(); ++part) finals[part].push_back(unsqueeze(memory.at(part), 0));
    if (std::ssize(outputs) == directions) x = concat(std::exchange(outputs, {}), -1);
  }
  Results results = move_axis(x, 0, time_axis);
  if (misdescribes_state(call)) {
    results.why_left_out =
        "an LSTM's final state, whose shape this PyTorch records wrongly. Export with PyTorch 2.13 or later";
    return results;
  }
  for (const std::vector<Array>& parts : finals) results.push_back(concat(parts, 0));
  return results;
}

Results cell(const OpCall& call) {
  const Memory memory = given_memory(call);
  return advance(call, linear(call.self(), call.tensor("w_ih"), call.optional_tensor("b_ih")),
                 linear(memory.at(0), call.tensor("w_hh"), call.optional_tensor("b_hh")), memory);
}

constexpr Lowering kRecurrentOps[] = {
    {"lstm gru rnn_tanh rnn_relu", layers},
    {"lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell", cell},
};

}  // namespace

Lowerings recurrent_ops() { return kRecurrentOps; }

}  // namespace ingot::pt2
