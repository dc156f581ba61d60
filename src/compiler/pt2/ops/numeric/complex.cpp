// The ops on complex numbers in which the two parts meet.
#include "compiler/pt2/ops/numeric/complex.h"

#include "compiler/pt2/arrays/products.h"
#include "compiler/pt2/ops/matrices.h"

namespace ingot::pt2 {
namespace {

Array modulus(const Complex& z) { return hypotenuse(z.real, z.imaginary_or_zeros()); }
Array phase(const Complex& z) { return binary(Arithmetic::kAngle, z.imaginary_or_zeros(), z.real); }
Complex polar(const Array& length, const Array& angle) { return {length * cos(angle), length * sin(angle)}; }

// By the modulus twice, since its square may overflow.
Complex quotient(const Complex& a, const Complex& b) {
  const Array divisor = b.imaginary ? modulus(b) : b.real;
  const auto divided = [&](const Array& x) { return x / divisor; };
  return (b.imaginary ? a * b.conjugate().each(divided) : a).each(divided);
}

Complex raised(const OpCall& call) {
  const Complex z = complex_argument(call);
  if (call.has("exponent.imag")) refuse("has a complex exponent. Write it with exp()");
  const Array exponent = call.tensor("exponent", call.name() == "complex_sqrt" ? 0.5 : 2);
  return exponent.uniform() == 2 ? z * z : polar(pow(modulus(z), exponent), phase(z) * exponent);
}

Complex complex_einsum(const OpCall& call) {
  const std::vector<Array> reals = call.tensors("tensors"), imaginaries = call.tensors("tensors.imag");
  if (reals.size() != 2) refuse("takes {} complex tensors. Give it two at a time", reals.size());
  return multiplied({reals[0], imaginaries.at(0)}, {reals[1], imaginaries.at(1)},
                    [&](A a, A b) { return einsum(call, {a, b}); });
}

Results real_part(const OpCall& call) {
  return call.type() == ElementType::kBool ? truth(modulus(complex_argument(call)))
                                           : convert(call.self(), call.type());
}

// A row of the table, from a function of the call, or of its first one or two arguments.
template <auto kFunction>
Results of_complex(const OpCall& call) {
  const auto result = [&] {
    if constexpr (std::is_invocable_v<decltype(kFunction), const OpCall&>) {
      return kFunction(call);
    } else if constexpr (std::is_invocable_v<decltype(kFunction), const Complex&>) {
      return kFunction(complex_argument(call));
    } else {
      return kFunction(complex_argument(call), complex_argument(call, 1));
    }
  }();
  if constexpr (std::is_same_v<decltype(result), const Complex>) {
    return result.parts();
  } else {
    return result;
  }
}

using Z = const Complex&;

constexpr Lowering kComplexOps[] = {
    {"complex_complex", of_complex<[](Z a, Z b) { return Complex{a.real, b.real}; }>},
    {"complex_polar", of_complex<[](Z a, Z b) { return polar(a.real, b.real); }>},
    {"complex_view_as_complex",
     of_complex<[](Z x) { return Complex{select(x.real, -1, 0), select(x.real, -1, 1)}; }>,
     Sharing::kReadOnly},
    {"complex_view_as_real", of_complex<[](Z z) {
       return concat({unsqueeze(z.real, -1), unsqueeze(z.imaginary_or_zeros(), -1)}, -1);
     }>,
     Sharing::kReadOnly},
    {"complex_real", real_part, Sharing::kReshaped},
    {"complex_to complex__to_copy complex_type_as", real_part},
    {"complex_imag", of_complex<[](Z z) { return z.imaginary_or_zeros(); }>, Sharing::kReadOnly},
    {"complex_conj complex__conj", of_complex<[](Z z) { return z.conjugate(); }>, Sharing::kReadOnly},
    {"complex_conj_physical complex__conj_physical", of_complex<[](Z z) { return z.conjugate(); }>},
    {"complex_abs", of_complex<modulus>},
    {"complex_angle", of_complex<phase>},
    {"complex_mul", of_complex<[](Z a, Z b) { return a * b; }>},
    {"complex_div", of_complex<quotient>},
    {"complex_reciprocal", of_complex<[](Z z) { return quotient({real_number(*z.real.graph, 1)}, z); }>},
    {"complex_exp", of_complex<[](Z z) { return polar(exp(z.real), z.imaginary_or_zeros()); }>},
    {"complex_log", of_complex<[](Z z) { return Complex{log(modulus(z)), phase(z)}; }>},
    {"complex_pow complex_square complex_sqrt", of_complex<raised>},
    {"complex_matmul complex_mm complex_bmm", of_complex<[](Z a, Z b) { return multiplied(a, b, matmul); }>},
    {"complex_einsum", of_complex<complex_einsum>},
};

}  // namespace

Complex complex_argument(const OpCall& call, size_t index) {
  const std::string& name = call.operation().arguments.at(index).first;
  return {as_real(call.tensor(name)), call.optional_tensor(name + ".imag")};
}

Complex multiplied(const Complex& a, const Complex& b,
                   const std::function<Array(const Array&, const Array&)>& times) {
  if (!a.imaginary) return b.each([&](const Array& part) { return times(a.real, part); });
  if (!b.imaginary) return a.each([&](const Array& part) { return times(part, b.real); });
  return {times(a.real, b.real) - times(*a.imaginary, *b.imaginary),
          times(a.real, *b.imaginary) + times(*a.imaginary, b.real)};
}

Lowerings complex_ops() { return kComplexOps; }

}  // namespace ingot::pt2
