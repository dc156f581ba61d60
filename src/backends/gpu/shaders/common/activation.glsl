// Built on exp alone: some drivers' tanh gives NaN, and GLSL has no erf.

float sigmoid(float x) {
  float small = exp(-abs(x));
  return (x < 0.0 ? small : 1.0) / (1.0 + small);
}

float hyperbolic_tangent(float x) {
  float s = x * x;
  // Near zero the difference cancels.
  return s < 0.04 ? x * (1.0 - s * (1.0 / 3.0 - s * (2.0 / 15.0 - s * (17.0 / 315.0)))) : 2.0 * sigmoid(2.0 * x) - 1.0;
}

// The normal distribution function, by Abramowitz and Stegun's formula 7.1.26: within 1e-7.
float normal_cdf(float x) {
  float t = 1.0 / (1.0 + 0.2316419 * abs(x));
  float series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
  float tail = 0.5 * series * exp(-0.5 * x * x);
  return x < 0.0 ? tail : 1.0 - tail;
}

float at_most(float x, float most) { return x > most ? most : x; }

// Through the bits, so that NaN stays.
float up_to_six(float x) {
  return (floatBitsToUint(x) & 0x7fffffffu) > 0x7f800000u ? x : clamp(x, 0.0, 6.0);
}

// `kind` is an op::Activation.
float activate(uint kind, float x) {
  switch (kind) {
    case 1: return x * sigmoid(x);
    case 2: return x * normal_cdf(x);
    case 3: return x * sigmoid(1.5957691216 * (x + 0.044715 * x * x * x));
    case 4: return floatBitsToUint(x) - 0x80000001u < 0x7f800000u ? 0.0 : x;  // by its bits, so that NaN stays
    case 5: return sigmoid(x);
    case 6: return hyperbolic_tangent(x);
    case 7: return at_most(x, 7.0) * sigmoid(1.702 * at_most(x, 7.0));
    case 8: return up_to_six(x);
    case 9: return up_to_six(x + 3.0) / 6.0;
    case 10: return x * up_to_six(x + 3.0) / 6.0;
    default: return x;
  }
}

// What a gate of that kind multiplies.
float gate_partner(uint kind, float y) { return kind == 7 ? 1.0 - at_most(-at_most(y, 7.0), 7.0) : y; }
