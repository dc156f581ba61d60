// torch.special, spelled out in float32.
#include "compiler/pt2/ops/rows.h"

namespace ingot::pt2 {
namespace {

constexpr double kNoNumber = std::numeric_limits<double>::quiet_NaN();
const double kRootOfPi = std::sqrt(kPi);

// In (-0.5, 0.5], so that the sine of pi times it is exact near its zeros.
Array off_whole(const Array& x) { return x - round(x); }

// Stirling's series needs a large argument, so a small one is first raised by this.
constexpr int kRaise = 6;

Array log_gamma(const Array& given) {
  const Array x = as_real(given), is_reflected = less(x, 0), small = where(is_reflected, 1 - x, x);
  const Array is_raised = less(small, kRaise), z = where(is_raised, small + kRaise, small);
  Array skipped = small;
  for (int step = 1; step < kRaise; ++step) skipped = skipped * (small + step);
  const Array series = polynomial(1 / (z * z), {1.0 / 12, -1.0 / 360, 1.0 / 1260}) / z;
  const Array direct =
      (z - 0.5) * (log(z) - 1) + (std::log(2 * kPi) / 2 - 0.5) + series - log(where(is_raised, skipped, 1));
  const Array result = where(is_reflected, log(kPi / absolute(sin(off_whole(x) * kPi))) - direct, direct);
  return where(is_infinite(x), kInfinite, where(either(equal(x, 1), equal(x, 2)), 0, result));
}

Array digamma(const Array& given) {
  const Array x = as_real(given), is_reflected = less(x, 0), small = where(is_reflected, 1 - x, x),
              z = small + kRaise;
  Array result = log(z) - 0.5 / z - polynomial(1 / (z * z), {0, 1.0 / 12, -1.0 / 120, 1.0 / 252});
  for (int step = 0; step < kRaise; ++step) result = result - 1 / (small + step);
  const Array angle = off_whole(x) * kPi;
  return where(is_reflected, where(equal(angle, 0), kNoNumber, result - kPi * cos(angle) / sin(angle)),
               result);
}

// The sum of (q + k)^-s, for a positive q, by Euler and Maclaurin.
Array positive_zeta(const Array& s, const Array& q) {
  constexpr int kTerms = 9;
  const Array terms = pow(unsqueeze(q, -1) + places(*q.graph, kTerms), unsqueeze(s * -1, -1));
  const Array far = q + kTerms, last = pow(far, s * -1);
  Array result = squeeze(sum(terms, {-1}), -1) + last * (far / (s - 1) + 0.5), factor = last * s / far;
  double order = 1;
  for (const double divisor : {12.0, -720.0, 30240.0, -1209600.0}) {
    result = result + factor / divisor;
    factor = factor * (s + order) / far * (s + (order + 1)) / far;
    order += 2;
  }
  return result;
}

Array zeta(const Array& order, const Array& start) {
  const Array s = as_real(order), q = as_real(start), is_negative = at_most(q, 0), fraction = q - floor(q);
  // The terms below zero are those of 1 - fraction, up to where those of 1 - q begin.
  const Array below = pow(-1, s) * (positive_zeta(s, 1 - fraction) - positive_zeta(s, 1 - minimum(q, 0)));
  const Array result = positive_zeta(s, where(is_negative, fraction, q)) + where(is_negative, below, 0);
  return where(equal(s, 1), kInfinite,
               where(less(s, 1), kNoNumber, where(both(is_negative, equal(fraction, 0)), kInfinite, result)));
}

Results polygamma(const OpCall& call) {
  const double order = call.number("n");
  if (order == 0) return digamma(call.other());
  return zeta(real_number(call.graph(), order + 1), call.other()) *
         (std::pow(-1, order + 1) * std::tgamma(order + 1));
}

Results multivariate_log_gamma(const OpCall& call) {
  const double count = call.number("p");
  return sum(log_gamma(unsqueeze(as_real(call.self()), -1) - iota(call.graph(), count) * 0.5), {-1}) +
         count * (count - 1) / 4 * std::log(kPi);
}

// The x from 0 up whose erf is `size`, and whose erfc is `tail`. Newton's steps mend a rough guess; that for
// the tail is formula 26.2.23 of Abramowitz and Stegun.
Array inverse_erf(const Array& size, const Array& tail) {
  const Array is_near = less(size, 0.5), root = sqrt(log(tail * 0.5) * -2);
  const Array far = root - polynomial(root, {2.515517, 0.802853, 0.010328}) /
                               polynomial(root, {1, 1.432788, 0.189269, 0.001308});
  Array x = where(is_near, size * polynomial(size * size, {1, kPi / 12}) * (kRootOfPi / 2),
                  far / std::numbers::sqrt2);
  for (int step = 0; step < 2; ++step) {
    const Array miss =
        where(is_near, size - math(MathFunction::kErf, x), math(MathFunction::kErfc, x) - tail);
    x = x + miss * exp(minimum(x * x, 87)) * (kRootOfPi / 2);
  }
  return where(equal(tail, 0), kInfinite, where(less(tail, 0), kNoNumber, x));
}

Array scaled_erfc(const Array& given) {
  const Array x = as_real(given),
              series = polynomial(1 / (x * x), {1, -0.5, 0.75, -1.875, 6.5625, -29.53125});
  return where(less(x, 5), exp(x * x) * math(MathFunction::kErfc, x), series / x / kRootOfPi);
}

Array log_normal_cdf(const Array& x) {
  const Array t = x / std::numbers::sqrt2;
  return where(less(x, -1), log(scaled_erfc(t * -1) * 0.5) - t * t,
               log1p(math(MathFunction::kErfc, t) * -0.5));
}

// Of the first kind and of order 0 or 1. It is `scaled` by exp(-|x|).
template <int kOrder, bool kScaled>
Array modified_bessel(const Array& given) {
  constexpr int kPowerTerms = 24, kFarTerms = 6;
  constexpr double kFar = 12, kShrink = 1.0 / 16;  // which keeps the coefficients within float32
  std::vector<double> near = {1}, far = {1};
  for (int k = 1; k < kPowerTerms; ++k) near.push_back(near.back() / (k * (k + kOrder) * kShrink));
  for (int k = 1; k < kFarTerms; ++k)
    far.push_back(far.back() * ((2 * k - 1) * (2 * k - 1) - 4 * kOrder) / (8 * k));
  const Array x = as_real(given), size = absolute(x);
  Array small = polynomial(x * x * (kShrink / 4), near),
        large = polynomial(1 / size, far) / sqrt(size * (2 * kPi));
  if (kOrder == 1) std::tie(small, large) = std::pair(small * x * 0.5, large * where(less(x, 0), -1, 1));
  return where(less(size, kFar), kScaled ? small * exp(size * -1) : small,
               kScaled ? large : large * exp(size));
}

Results logit(const OpCall& call) {
  Array x = as_real(call.self());
  if (const double edge = call.number("eps", -1); edge >= 0)
    x = where(less(x, edge), edge, minimum(x, 1 - edge));
  return log(x / (1 - x));
}

Array sine_ratio(const Array& x) { return where(equal(x, 0), 1, sin(x) / x); }

constexpr Lowering kSpecialOps[] = {
    {"lgamma", of<log_gamma>},
    {"digamma", of<digamma>},
    {"polygamma", polygamma},
    {"mvlgamma", multivariate_log_gamma},
    {"special_zeta", of<zeta>},
    {"erfinv", of<[](A x) {
       return inverse_erf(absolute(as_real(x)), 1 - absolute(as_real(x))) * where(less(x, 0), -1, 1);
     }>},
    {"special_ndtri", of<[](A p) {
       const Array centred = as_real(p) * 2 - 1;
       return inverse_erf(absolute(centred), minimum(as_real(p), 1 - p) * 2) *
              where(less(centred, 0), -1, 1) * std::numbers::sqrt2;
     }>},
    {"special_ndtr", of<[](A x) { return math(MathFunction::kErfc, x / -std::numbers::sqrt2) * 0.5; }>},
    {"special_log_ndtr", of<log_normal_cdf>},
    {"special_erfcx", of<scaled_erfc>},
    {"i0", of<modified_bessel<0, false>>},
    {"special_i0e", of<modified_bessel<0, true>>},
    {"special_i1", of<modified_bessel<1, false>>},
    {"special_i1e", of<modified_bessel<1, true>>},
    {"sinc", of<[](A x) { return sine_ratio(x * kPi); }>},
    {"special_spherical_bessel_j0", of<[](A x) { return where(is_infinite(x), 0, sine_ratio(as_real(x))); }>},
    {"logit", logit},
    {"logaddexp", of<log_add_exp>},
    {"logaddexp2", of<[](A a, A b) {
       return log_add_exp(a * std::numbers::ln2, b * std::numbers::ln2) / std::numbers::ln2;
     }>},
    {"xlogy", of<[](A x, A y) { return times_logarithm(x, y); }>},
    {"special_xlog1py", of<[](A x, A y) { return times_logarithm(x, y, MathFunction::kLogOnePlus); }>},
    {"special_entr", of<[](A x) { return where(less(x, 0), -kInfinite, times_logarithm(x, x) * -1); }>},
};

}  // namespace

Lowerings special_ops() { return kSpecialOps; }

}  // namespace ingot::pt2
