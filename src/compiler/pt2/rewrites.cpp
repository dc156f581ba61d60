#include "compiler/pt2/rewrites.h"

#include "base/strings.h"
#include "compiler/pt2/ops/lowerings.h"
#include "compiler/pt2/selection.h"

namespace ingot::pt2 {
namespace {

bool is_listed(std::string_view name, std::string_view names) {
  return std::ranges::count(split(names, ' '), name) > 0;
}

bool holds_complex(const Argument& argument) {
  return is_complex(argument) || std::ranges::any_of(argument.items, holds_complex);
}

// Whether it treats both parts alike, and neither affects the other.
bool is_linear(const Operation& operation) {
  const Meaning meaning = meaning_of(operation.target);
  if (meaning.lowering == nullptr || is_complex(operation["alpha"]) ||
      is_listed(meaning.name, "conj _conj mH matrix_H"))
    return false;
  return meaning.lowering->sharing != Sharing::kNever ||
         is_listed(meaning.name,
                   "clone _to_copy lift_fresh resolve_conj resolve_neg copy fill zero zeros zeros_like "
                   "new_zeros empty "
                   "empty_like new_empty full full_like new_full scalar_tensor ones ones_like new_ones cat "
                   "concat stack "
                   "repeat tile repeat_interleave pad constant_pad_nd flip roll fft_fftshift fft_ifftshift "
                   "tril triu index "
                   "index_select gather index_put slice_scatter select_scatter where masked_fill add sub neg "
                   "sum mean cumsum");
}

class ComplexSplitter {
 public:
  std::vector<Operation> operations;

  void add(Operation operation) {
    const bool gives = std::ranges::any_of(operation.results, is_complex);
    const bool takes =
        std::ranges::any_of(operation.arguments, [](const auto& each) { return holds_complex(each.second); });
    const Role role = role_of(operation);
    // Some ops exist only for complex numbers.
    const std::string_view known = meaning_of(operation.target).name;
    const std::vector<std::string_view> words = split(operation.target, '.');
    const std::string name(known.empty() && words.size() == 3 && words[0] == "aten" ? words[1] : known);
    const bool reads_shape =
        role == Role::kReadsSize || role == Role::kNothing ||
        (!gives &&
         is_listed(name, "zeros_like ones_like empty_like full_like new_zeros new_ones new_empty new_full"));
    if ((!gives && !takes) || reads_shape) return operations.push_back(std::move(operation));
    if (gives && is_linear(operation)) return add_both_parts(std::move(operation));
    const Meaning meaning = meaning_of(str("aten.complex_{}.default", name));
    const bool is_spectral = name.find("fft_") != std::string::npos || name.ends_with("stft");
    if (meaning.lowering == nullptr && !is_spectral) {
      operation.target = "complex " + operation.target;  // which Ingot lacks
      return operations.push_back(std::move(operation));
    }
    add_whole(operation, is_spectral ? name : std::string(meaning.name));
  }

 private:
  Argument imaginary_of(Argument argument, const Operation& user) {
    if (argument.kind == Argument::kList) {
      for (Argument& item : argument.items) item = imaginary_of(item, user);
      return argument;
    }
    if (argument.kind == Argument::kNone) return argument;
    if (argument.kind != Argument::kTensor || is_complex(argument)) return imaginary_part(argument);
    Argument zeros = argument;
    zeros.text += str(".zeros{}", operations.size());
    operations.push_back({"aten.zeros_like.default", user.module, {{"self", argument}}, {zeros}});
    return zeros;
  }

  void add_both_parts(Operation real) {
    Operation imaginary = real;
    if (const size_t at = real.target.find("ones"); at != std::string::npos)
      imaginary.target.replace(at, 4, "zeros");
    for (auto& [name, argument] : imaginary.arguments) {
      if (is_listed(name, "self input other tensors src values value fill_value s"))
        argument = imaginary_of(argument, real);
    }
    for (Argument& result : imaginary.results) result = imaginary_part(result);
    operations.push_back(std::move(real));
    operations.push_back(std::move(imaginary));
  }

  void add_whole(const Operation& operation, const std::string& name) {
    const bool in_place = meaning_of(operation.target).in_place;
    Operation whole{str("aten.{}{}", name, operation.target.substr(operation.target.rfind('.'))),
                    operation.module, operation.arguments};
    for (const auto& [its_name, argument] : operation.arguments) {
      if (holds_complex(argument))
        whole.arguments.emplace_back(its_name + ".imag", imaginary_of(argument, operation));
    }
    for (Argument result : operation.results) {
      if (in_place) result.text += ".new";
      whole.results.push_back(result);
      if (is_complex(result)) whole.results.push_back(imaginary_part(result));
    }
    operations.push_back(whole);
    if (in_place && !whole.results.empty())
      add_both_parts({"aten.copy_.default",
                      operation.module,
                      {{"self", operation.first()}, {"src", whole.results[0]}},
                      operation.results});
  }
};

bool is_same_argument(const Argument& a, const Argument& b) {
  return a.kind == b.kind && a.text == b.text && a.number == b.number &&
         std::ranges::equal(a.items, b.items, is_same_argument);
}

bool undoes(const Operation& later, const Operation& earlier) {
  const std::string_view name = meaning_of(earlier.target).name;
  return name.starts_with("quantize_") && meaning_of(later.target).name == str("de{}", name) &&
         std::ranges::all_of(
             split("scale scales zero_point zero_points axis block_size group_size", ' '),
             [&](std::string_view key) { return is_same_argument(later[key], earlier[key]); });
}

}  // namespace

void split_complex(Program& program) {
  ComplexSplitter splitter;
  for (Operation& operation : program.operations) splitter.add(std::move(operation));
  program.operations = std::move(splitter.operations);
  for (Argument& output : program.outputs) {
    if (is_complex(output)) output.items = {imaginary_part(output)};
  }
}

void pair_quantizations(Program& program) {
  // Each pair takes the place of its first, since the floats may be changed before the second.
  std::vector<std::vector<Operation>> places;
  std::map<std::string, size_t> producers;
  for (Operation& operation : program.operations) {
    if (const Meaning meaning = meaning_of(operation.target); meaning.in_place)
      producers.erase(operation.first().text);
    const auto producer = producers.find(operation.first().text);
    if (producer != producers.end() && undoes(operation, places[producer->second][0])) {
      Operation pair = places[producer->second][0];
      pair.target.insert(pair.target.find('.') + 1, "fake_");
      pair.results = operation.results;
      places[producer->second].push_back(std::move(pair));
      continue;
    }
    if (operation.results.size() == 1) producers[operation.results[0].text] = places.size();
    places.push_back({std::move(operation)});
  }
  program.operations.clear();
  for (std::vector<Operation>& place : places)
    std::ranges::move(place, std::back_inserter(program.operations));
}

}  // namespace ingot::pt2
