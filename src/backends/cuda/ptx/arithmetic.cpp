#include "backends/cuda/ptx/arithmetic.h"

#include <spirv/unified1/GLSL.std.450.h>

#include <algorithm>

#include "base/error.h"

namespace ingot::ptx {
namespace {

using U = uint32_t;
using S = int32_t;

struct Rule {
  U op;
  std::string_view code;  // for one word; "test" gives a truth value, and ~ stands for the type of a float
  U (*fold)(U, U) = nullptr;
};

// clang-format off
constexpr Rule kInstructions[] = {
    {spv::OpIAdd, "add.u32 $0, #0, #1", [](U a, U b) { return a + b; }},
    {spv::OpISub, "sub.u32 $0, #0, #1", [](U a, U b) { return a - b; }},
    {spv::OpIMul, "mul.lo.u32 $0, #0, #1", [](U a, U b) { return a * b; }},
    {spv::OpUDiv, "div.u32 $0, #0, #1", [](U a, U b) { return b == 0 ? 0 : a / b; }},
    {spv::OpUMod, "rem.u32 $0, #0, #1", [](U a, U b) { return b == 0 ? 0 : a % b; }},
    {spv::OpSDiv, "div.s32 $0, #0, #1", [](U a, U b) { return b == 0 ? 0 : U(int64_t{S(a)} / S(b)); }},
    {spv::OpSMod, "rem.s32 %t, #0, #1; add.s32 %t, %t, #1; rem.s32 $0, %t, #1"},
    {spv::OpSNegate, "neg.s32 $0, #0", [](U a, U) { return 0 - a; }},
    {spv::OpNot, "not.b32 $0, #0", [](U a, U) { return ~a; }},
    {spv::OpBitwiseAnd, "and.b32 $0, #0, #1", [](U a, U b) { return a & b; }},
    {spv::OpBitwiseOr, "or.b32 $0, #0, #1", [](U a, U b) { return a | b; }},
    {spv::OpBitwiseXor, "xor.b32 $0, #0, #1", [](U a, U b) { return a ^ b; }},
    {spv::OpShiftLeftLogical, "shl.b32 $0, #0, #1", [](U a, U b) { return b < 32 ? a << b : 0; }},
    {spv::OpShiftRightLogical, "shr.u32 $0, #0, #1", [](U a, U b) { return b < 32 ? a >> b : 0; }},
    {spv::OpShiftRightArithmetic, "shr.s32 $0, #0, #1", [](U a, U b) { return U(S(a) >> std::min(b, 31U)); }},
    {spv::OpLogicalAnd, "and.b32 $0, #0, #1", [](U a, U b) { return a & b; }},
    {spv::OpLogicalOr, "or.b32 $0, #0, #1", [](U a, U b) { return a | b; }},
    {spv::OpLogicalNot, "test.eq.u32 #0, 0", [](U a, U) { return U{a == 0}; }},
    {spv::OpLogicalEqual, "test.eq.u32 #0, #1", [](U a, U b) { return U{a == b}; }},
    {spv::OpLogicalNotEqual, "test.ne.u32 #0, #1", [](U a, U b) { return U{a != b}; }},
    {spv::OpIEqual, "test.eq.u32 #0, #1", [](U a, U b) { return U{a == b}; }},
    {spv::OpINotEqual, "test.ne.u32 #0, #1", [](U a, U b) { return U{a != b}; }},
    {spv::OpULessThan, "test.lt.u32 #0, #1", [](U a, U b) { return U{a < b}; }},
    {spv::OpULessThanEqual, "test.le.u32 #0, #1", [](U a, U b) { return U{a <= b}; }},
    {spv::OpUGreaterThan, "test.gt.u32 #0, #1", [](U a, U b) { return U{a > b}; }},
    {spv::OpUGreaterThanEqual, "test.ge.u32 #0, #1", [](U a, U b) { return U{a >= b}; }},
    {spv::OpSLessThan, "test.lt.s32 #0, #1", [](U a, U b) { return U{S(a) < S(b)}; }},
    {spv::OpSLessThanEqual, "test.le.s32 #0, #1", [](U a, U b) { return U{S(a) <= S(b)}; }},
    {spv::OpSGreaterThan, "test.gt.s32 #0, #1", [](U a, U b) { return U{S(a) > S(b)}; }},
    {spv::OpSGreaterThanEqual, "test.ge.s32 #0, #1", [](U a, U b) { return U{S(a) >= S(b)}; }},
    {spv::OpFOrdEqual, "test.eq.f32 #0, #1"},
    {spv::OpFUnordNotEqual, "test.neu.f32 #0, #1"},
    {spv::OpFOrdLessThan, "test.lt.f32 #0, #1"},
    {spv::OpFOrdLessThanEqual, "test.le.f32 #0, #1"},
    {spv::OpFOrdGreaterThan, "test.gt.f32 #0, #1"},
    {spv::OpFOrdGreaterThanEqual, "test.ge.f32 #0, #1"},
    {spv::OpSelect, "setp.ne.u32 %p, #0, 0; selp.b32 $0, #1, #2, %p"},
    {spv::OpFAdd, "add~ $0, #0, #1"},
    {spv::OpFSub, "sub~ $0, #0, #1"},
    {spv::OpFMul, "mul~ $0, #0, #1"},
    {spv::OpVectorTimesScalar, "mul~ $0, #0, #1"},
    {spv::OpMatrixTimesScalar, "mul~ $0, #0, #1"},
    {spv::OpFDiv, "div.full.f32 $0, #0, #1"},
    {spv::OpFNegate, "neg.f32 $0, #0"},
    {spv::OpFConvert, "cvt.rn.f16x2.f32 $0, #0, #0"},  // a single half fills both places
    {spv::OpConvertFToS, "cvt.rzi.s32.f32 $0, #0"},
    {spv::OpConvertFToU, "cvt.rzi.u32.f32 $0, #0"},
    {spv::OpConvertSToF, "cvt.rn.f32.s32 $0, #0"},
    {spv::OpConvertUToF, "cvt.rn.f32.u32 $0, #0"},
    {spv::OpSUDot, "dp4a.s32.u32 $0, #0, #1, 0"},
    {spv::OpGroupNonUniformShuffleXor, "shfl.sync.bfly.b32 $0, #0, #1, 31, 0xffffffff"},
    {spv::OpGroupNonUniformShuffle, "shfl.sync.idx.b32 $0, #0, #1, 31, 0xffffffff"},
};

constexpr Rule kFunctions[] = {
    {GLSLstd450UMin, "min.u32 $0, #0, #1", [](U a, U b) { return std::min(a, b); }},
    {GLSLstd450UMax, "max.u32 $0, #0, #1", [](U a, U b) { return std::max(a, b); }},
    {GLSLstd450SMin, "min.s32 $0, #0, #1", [](U a, U b) { return U(std::min(S(a), S(b))); }},
    {GLSLstd450SMax, "max.s32 $0, #0, #1", [](U a, U b) { return U(std::max(S(a), S(b))); }},
    {GLSLstd450UClamp, "max.u32 %t, #0, #1; min.u32 $0, %t, #2"},
    {GLSLstd450SClamp, "max.s32 %t, #0, #1; min.s32 $0, %t, #2"},
    {GLSLstd450SAbs, "abs.s32 $0, #0"},
    {GLSLstd450FMin, "min.f32 $0, #0, #1"},
    {GLSLstd450FMax, "max.f32 $0, #0, #1"},
    {GLSLstd450FClamp, "max.f32 %t, #0, #1; min.f32 $0, %t, #2"},
    {GLSLstd450FAbs, "abs.f32 $0, #0"},
    {GLSLstd450Floor, "cvt.rmi.f32.f32 $0, #0"},
    {GLSLstd450Trunc, "cvt.rzi.f32.f32 $0, #0"},
    {GLSLstd450RoundEven, "cvt.rni.f32.f32 $0, #0"},
    {GLSLstd450Fma, "fma~ $0, #0, #1, #2"},
    {GLSLstd450Sqrt, "sqrt.approx.f32 $0, #0"},
    {GLSLstd450InverseSqrt, "rsqrt.approx.f32 $0, #0"},
    {GLSLstd450Exp2, "ex2.approx.ftz.f32 $0, #0"},
    {GLSLstd450Exp, "mul.f32 %t, #0, 0f3fb8aa3b; ex2.approx.ftz.f32 $0, %t"},  // log2(e)
    {GLSLstd450Log2, "lg2.approx.f32 $0, #0"},
    {GLSLstd450Log, "lg2.approx.f32 %t, #0; mul.f32 $0, %t, 0f3f317218"},  // ln(2)
    {GLSLstd450Pow, "lg2.approx.f32 %t, #0; mul.f32 %t, %t, #1; ex2.approx.ftz.f32 $0, %t"},
    // In two factors, each of which a float can hold.
    {GLSLstd450Ldexp, "max.s32 %u, #1, -252; min.s32 %u, %u, 254; shr.s32 %t, %u, 1; sub.s32 %u, %u, %t; "
                      "mad.lo.s32 %t, %t, 0x800000, 0x3f800000; mad.lo.s32 %u, %u, 0x800000, 0x3f800000; "
                      "mul.rn.f32 %t, #0, %t; mul.rn.f32 $0, %t, %u"},
};

// The first result of each is the low word, or the significand. Subnormal numbers count as zero.
constexpr std::string_view kWideProduct = "mul.lo.u32 $0, #0, #1; mul.hi.u32 $1, #0, #1";
constexpr std::string_view kCarriedSum = "add.cc.u32 $0, #0, #1; addc.u32 $1, 0, 0";
constexpr std::string_view kFrexp =
    "bfe.u32 %t, #0, 23, 8; setp.eq.u32 %p, %t, 0; sub.s32 %t, %t, 126; selp.b32 $1, 0, %t, %p; "
    "and.b32 %t, #0, 0x807fffff; or.b32 %t, %t, 0x3f000000; selp.b32 $0, 0, %t, %p";
// clang-format on

Word follow(Writer& writer, std::span<const Rule> rules, U op, const Words& in, bool is_half, bool is_exact) {
  const auto rule = std::ranges::find(rules, op, &Rule::op);
  if (rule == rules.end()) fail("the operation {} has no translation to PTX", op);
  if (rule->fold != nullptr && std::ranges::all_of(in, &Word::is_constant))
    return Word::constant(rule->fold(in[0].bits, in.back().bits));
  std::string code(rule->code);
  if (const size_t type = code.find('~'); type != std::string::npos)
    code.replace(type, 1, std::string(is_exact ? ".rn" : "") + (is_half ? ".f16x2" : ".f32"));
  if (code.starts_with("test"))
    code = "setp" + code.substr(4).insert(code.find(' ') - 3, "%p, ") + "; selp.u32 $0, 1, 0, %p";
  return writer.compute(code, in);
}

Words each_word(uint32_t count, const std::vector<Words>& operands, const auto& compute) {
  Words results;
  for (uint32_t index = 0; index < count; ++index) {
    Words own;
    for (const Words& operand : operands) own.push_back(operand[operand.size() == 1 ? 0 : index]);
    results.push_back(compute(own));
  }
  return results;
}

// For a structure of two vectors.
Words both_results(Writer& writer, std::string_view code, const Type& result,
                   const std::vector<Words>& operands) {
  Words seconds;
  Words all = each_word(result.words / 2, operands, [&](const Words& own) {
    const Words both = writer.emit(code, own);
    seconds.push_back(both[1]);
    return both[0];
  });
  all.insert(all.end(), seconds.begin(), seconds.end());
  return all;
}

}  // namespace

std::optional<Word> Arithmetic::simplified(spv::Op op, const Words& in) {
  if (op == spv::OpSelect && in[0].is_constant()) return in[in[0].bits != 0 ? 1 : 2];
  for (size_t side = 0; side < 2 && in.size() == 2; ++side) {
    const Word &one = in[side], &other = in[1 - side];
    if (one.is_constant()) {
      if (op == spv::OpLogicalAnd) return one.bits != 0 ? other : one;
      if (op == spv::OpLogicalOr) return one.bits != 0 ? one : other;
      if (op == spv::OpIAdd && one.bits == 0) return other;
      if (op == spv::OpIMul && one.bits <= 1) return one.bits != 0 ? other : one;
    } else if (const auto product = byte_products_.find(one.bits);
               op == spv::OpIAdd && product != byte_products_.end()) {
      return writer_.compute("dp4a.s32.u32 $0, #0, #1, #2", {product->second[0], product->second[1], other});
    }
  }
  return std::nullopt;
}

Word Arithmetic::apply(spv::Op op, const Words& operands, bool is_half, bool is_exact) {
  if (const std::optional<Word> simple = simplified(op, operands)) return *simple;
  const Word result = follow(writer_, kInstructions, op, operands, is_half, is_exact);
  if (op == spv::OpSUDot) byte_products_[result.bits] = operands;
  return result;
}

Words Arithmetic::apply(spv::Op op, const Type& result, const std::vector<Words>& operands, bool is_exact) {
  INGOT_ASSERT(op != spv::OpFConvert || result.is_half);
  if (op == spv::OpUMulExtended) return both_results(writer_, kWideProduct, result, operands);
  if (op == spv::OpIAddCarry) return both_results(writer_, kCarriedSum, result, operands);
  if (op != spv::OpDot && op != spv::OpAll && op != spv::OpAny)
    return each_word(result.words, operands,
                     [&](const Words& own) { return apply(op, own, result.is_half, is_exact); });
  const Words terms =
      op != spv::OpDot ? operands[0] : each_word(operands[0].size(), operands, [&](const Words& own) {
        return apply(spv::OpFMul, own, false, is_exact);
      });
  const spv::Op join = op == spv::OpDot   ? spv::OpFAdd
                       : op == spv::OpAll ? spv::OpLogicalAnd
                                          : spv::OpLogicalOr;
  Word total = terms[0];
  for (const Word& term : std::span(terms).subspan(1)) total = apply(join, {total, term}, false, is_exact);
  return {total};
}

Words Arithmetic::apply_function(uint32_t function, const Type& result, const std::vector<Words>& operands) {
  if (function == GLSLstd450FrexpStruct) return both_results(writer_, kFrexp, result, operands);
  if (function == GLSLstd450PackHalf2x16) return writer_.emit("cvt.rn.f16x2.f32 $0, #1, #0", operands[0]);
  if (function == GLSLstd450UnpackHalf2x16)
    return writer_.emit("mov.b32 {%low, %high}, #0; cvt.f32.f16 $0, %low; cvt.f32.f16 $1, %high",
                        operands[0]);
  return each_word(result.words, operands, [&](const Words& own) {
    return follow(writer_, kFunctions, function, own, result.is_half, true);
  });
}

Word Arithmetic::reduce(spv::Op op, Word value) {
  if (op == spv::OpGroupNonUniformUMax)
    return writer_.compute("redux.sync.max.u32 $0, #0, 0xffffffff", {value});
  if (op == spv::OpGroupNonUniformUMin)
    return writer_.compute("redux.sync.min.u32 $0, #0, 0xffffffff", {value});
  const char* join = op == spv::OpGroupNonUniformFAdd ? "add.rn" : "max";
  for (int distance = 16; distance > 0; distance /= 2)
    value = writer_.compute(
        str("shfl.sync.bfly.b32 %t, #0, {}, 31, 0xffffffff; {}.f32 $0, #0, %t", distance, join), {value});
  return value;
}

}  // namespace ingot::ptx
