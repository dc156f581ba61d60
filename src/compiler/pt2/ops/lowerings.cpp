#include "compiler/pt2/ops/lowerings.h"

#include "base/strings.h"

namespace ingot::pt2 {
namespace {

using Table = std::map<std::string_view, Meaning, std::less<>>;

// PyTorch's other names for ops, with the same arguments.
constexpr std::string_view kAliases =
    "absolute=abs arccos=acos arccosh=acosh arcsin=asin arcsinh=asinh arctan=atan arctan2=atan2 "
    "arctanh=atanh fix=trunc "
    "not_equal=ne ger=outer row_stack=vstack adjoint=mH inverse=linalg_inv det=linalg_det "
    "slogdet=linalg_slogdet "
    "matrix_power=linalg_matrix_power linalg_matrix_exp=matrix_exp linalg_matmul=matmul "
    "chain_matmul=linalg_multi_dot "
    "orgqr=linalg_householder_product trapz=trapezoid special_expit=sigmoid special_psi=digamma "
    "special_gammaln=lgamma "
    "special_multigammaln=mvlgamma special_modified_bessel_i0=i0 special_modified_bessel_i1=special_i1";

Table make_table() {
  Table table;
  for (const Lowerings group :
       {attention_ops(),  convolution_ops(), creation_ops(),  indexing_ops(), joining_ops(),
        matrix_ops(),     norm_ops(),        pointwise_ops(), pooling_ops(),  recurrent_ops(),
        reduction_ops(),  resampling_ops(),  view_ops(),      grid_ops(),     mask_ops(),
        quantized_ops(),  scatter_ops(),     complex_ops(),   fourier_ops(),  loss_ops(),
        polynomial_ops(), reflector_ops(),   solver_ops(),    special_ops(),  spectrum_ops(),
        statistics_ops()}) {
    for (const Lowering& lowering : group) {
      for (const std::string_view name : split(lowering.names, ' '))
        INGOT_ASSERT(table.emplace(name, Meaning{name, &lowering, lowering.sharing}).second);
    }
  }
  for (const std::string_view pair : split(kAliases, ' ')) {
    const size_t at = pair.find('=');
    INGOT_ASSERT(table.emplace(pair.substr(0, at), table.at(pair.substr(at + 1))).second);
  }
  return table;
}

Meaning look_up(std::string_view name) {
  static const Table kTable = make_table();
  const auto found = kTable.find(name);
  return found == kTable.end() ? Meaning{} : found->second;
}

}  // namespace

Meaning meaning_of(std::string_view target) {
  const std::vector<std::string_view> parts = split(target, '.');
  constexpr std::string_view kLibraries[] = {"aten", "quantized_decomposed", "torchao", "quant"};
  if (parts.size() != 3 || std::ranges::count(kLibraries, parts[0]) == 0 || parts[2] == "out" ||
      parts[2].ends_with("_out"))
    return {};
  const std::string_view name = parts[1];
  Meaning meaning = look_up(name);
  if (meaning.lowering != nullptr) return meaning;
  if (name.starts_with("special_")) {
    meaning = look_up(name.substr(name.find('_') + 1));
  } else if (name.ends_with("_copy")) {
    meaning = look_up(name.substr(0, name.rfind('_')));
    meaning.sharing = Sharing::kNever;
  } else if (name.ends_with('_')) {
    // add_ and __iand__. A view in place, such as squeeze_, changes no element.
    meaning = look_up(name.starts_with("__i") ? "__" + std::string(name.substr(3))
                                              : std::string(name.substr(0, name.size() - 1)));
    meaning.in_place = meaning.sharing == Sharing::kNever;
  }
  return meaning;
}

}  // namespace ingot::pt2
