// torch.fft and the short-time transform. A short transform is a product with a matrix of roots of unity, and
// a long one is made of two shorter ones.
#include "compiler/pt2/arrays/checks.h"
#include "compiler/pt2/arrays/products.h"
#include "compiler/pt2/ops/numeric/complex.h"

namespace ingot::pt2 {
namespace {

constexpr int64_t kLongestDirect = 512;

// exp(-2 pi i * row * column / length), or its conjugate.
Complex roots_of_unity(Graph& graph, const Formula& rows, const Formula& columns, const Formula& length,
                       bool inverse) {
  // The products fit, since the matrix does.
  const Array turns =
      binary(Arithmetic::kRemainder, unsqueeze(places(graph, rows), 1) * places(graph, columns),
             whole_number(graph, length));
  const Array share = turns / real_number(graph, length),
              angle = (share - round(share)) * (inverse ? 2 * kPi : -2 * kPi);
  // Exact on the real axis, where the sign of an imaginary part decides an angle.
  return {cos(angle), where(equal(share, 0.5), 0, sin(angle))};
}

// The first `count` frequencies of each row of a matrix.
Complex transform_rows(const Complex& z, const Formula& count, bool inverse) {
  Graph& graph = *z.real.graph;
  const Formula rows = z.real.size(0), length = z.real.size(1);
  const auto known = static_cast<int64_t>(length.constant().value_or(0));
  auto outer = static_cast<int64_t>(std::sqrt(known));
  while (outer > 1 && known % outer != 0) --outer;
  if (known <= kLongestDirect || outer == 1)
    return multiplied(z, roots_of_unity(graph, length, count, length, inverse), multiply_matrices);

  const int64_t inner = known / outer;
  const auto turned = [&](const Complex& w, int64_t down, int64_t across) {
    return w.each([&](A x) { return swap_last_axes(reshape(x, {rows, down, across})); });
  };
  const auto along_last = [&](const Complex& w) {
    return transform_rows(w.each([](A x) { return joined_axes(x, 0, 2); }), w.real.size(2), inverse);
  };
  const Complex halfway = turned(along_last(turned(z, outer, inner)), inner, outer) *
                          roots_of_unity(graph, outer, inner, length, inverse);
  return turned(along_last(halfway), outer, inner).each([&](A x) {
    return narrow(reshape(x, {rows, length}), {1, 0, count});
  });
}

Complex transform(const Complex& z, int64_t axis, const Formula& count, bool inverse) {
  const Sizes shape = with_size(move_axis(z.real, axis, -1).shape, -1, count);
  const Complex rows = z.each([&](A x) { return joined_axes(move_axis(x, axis, -1), 0, x.rank() - 1); });
  return transform_rows(rows, count, inverse).each([&](A x) {
    return move_axis(reshape(x, shape), -1, axis);
  });
}

Formula half_of(const Formula& length) { return floor_divide(length, 2) + 1; }

// Cut short, or filled up with zeros.
Complex with_length(const Complex& z, int64_t axis, const Formula& length) {
  return z.each([&](A x) { return pad(x, axis, 0, length - x.size(axis)); });
}

// The real signal of this length whose frequencies begin with those of z.
Array real_transform(const Complex& z, int64_t axis, const Formula& length, bool inverse) {
  Graph& graph = *z.real.graph;
  const Array twice = places(graph, half_of(length), 0, 2);
  // Each stands for its mirror image too, unless it is its own.
  const Array is_single = either(equal(twice, 0), equal(twice, whole_number(graph, length)));
  const Complex half = with_length(z, axis, half_of(length)).each([&](A x) {
    return x * along_axis(where(is_single, 1, 2), axis, x.rank());
  });
  return transform(with_length(half, axis, length), axis, length, inverse).real;
}

struct Transform {
  Shape axes;
  Sizes lengths;  // of the signal
  bool inverse = false;
  bool gives_half = false;  // along the last of the axes
  bool gives_reals = false;
  int64_t halvings = 0;  // the result is divided by the root of its number of elements so many times
};

Results transformed(Complex z, const Transform& how) {
  for (size_t step = 0; step < how.axes.size(); ++step) {
    const size_t index = how.gives_reals ? step : how.axes.size() - 1 - step;
    const int64_t axis = how.axes[index];
    const Formula& length = how.lengths[index];
    const bool is_last = index + 1 == how.axes.size();
    z = is_last && how.gives_reals
            ? Complex{real_transform(z, axis, length, how.inverse)}
            : transform(with_length(z, axis, length), axis,
                        is_last && how.gives_half ? half_of(length) : length, how.inverse);
  }
  const Formula factor =
      Formula::apply("pow", {product(how.lengths), -0.5 * static_cast<double>(how.halvings)});
  z = z.each([&](A x) { return x * real_number(*x.graph, factor); });
  return how.gives_reals ? z.real : z.parts();
}

// fft_fft, fft_irfft2, fft_hfftn and so on.
Results named_transform(const OpCall& call) {
  const std::string_view name = call.name().substr(std::string_view("fft_").size());
  const Complex z = complex_argument(call);
  Transform how{call.integers("dim"), call.sizes(call.has("n") ? "n" : "s"), name.starts_with('i')};
  how.gives_half = name.starts_with("rfft") || name.starts_with("ihfft");
  how.gives_reals = name.starts_with("irfft") || name.starts_with("hfft");
  const int64_t count = name.ends_with('t')   ? 1
                        : name.ends_with('2') ? 2
                        : call.has("s")       ? std::ssize(how.lengths)
                                              : z.real.rank();
  for (int64_t axis = -count; axis < 0 && !call.has("dim"); ++axis) how.axes.push_back(axis);
  how.lengths.resize(how.axes.size(), -1);
  for (size_t index = 0; index < how.axes.size(); ++index) {
    const bool is_halved = how.gives_half && index + 1 == how.axes.size();
    if (how.lengths[index] == -1)
      how.lengths[index] = is_halved ? z.real.size(how.axes[index]) : call.result_size(how.axes[index]);
  }
  const std::string norm = call.text("norm", "backward");
  how.halvings = norm == "ortho" ? 1 : how.inverse == (norm == "backward") ? 2 : 0;
  return transformed(z, how);
}

// Those of Core ATen.
Results core_transform(const OpCall& call) {
  const Complex z = complex_argument(call);
  const bool gives_reals = call.name() == "_fft_c2r";
  Transform how{call.integers("dim"),  {},          !call.flag("forward", !gives_reals),
                call.flag("onesided"), gives_reals, call.integer("normalization")};
  for (const int64_t axis : how.axes)
    how.lengths.push_back(gives_reals ? call.result_size(axis) : z.real.size(axis));
  return transformed(z, how);
}

Results frequencies(const OpCall& call) {
  const Array count = real_number(call.graph(), call.size("n")),
              steps = iota(call.graph(), call.result_size(0));
  return (call.name() == "fft_rfftfreq" ? as_real(steps)
                                        : where(less(steps * 2, count), steps, steps - count)) /
         (count * call.number("d", 1));
}

// How a signal is cut into frames.
struct Framing {
  explicit Framing(const OpCall& call)
      : length(call.size("n_fft")),
        hop(call.has("hop_length") ? call.size("hop_length") : floor_divide(length, 4)) {
    if (call.has("window.imag") || call.flag("align_to_window"))
      refuse("has a complex or an aligned window. Apply that one yourself");
    const Array given =
        call.has("window") ? call.tensor("window")
                           : filled(call.graph(), {call.has("win_length") ? call.size("win_length") : length},
                                    1, ElementType::kF32);
    const Formula before = floor_divide(length - given.size(0), 2);
    window = pad(given, 0, before, length - given.size(0) - before);
  }

  // [frames, length]
  Array samples(const Formula& frames) const {
    return unsqueeze(places(*window.graph, frames, 0, hop), 1) + places(*window.graph, length);
  }

  Formula length, hop;
  Array window;
};

Results short_time_transform(const OpCall& call) {
  const Framing framing(call);
  const Complex z = complex_argument(call);
  const bool gives_pairs = call.operation().results.size() == 1;
  const Array samples = framing.samples(call.result_size(gives_pairs ? -2 : -1));
  if (call.flag("center", call.operation().target.ends_with(".center")))
    refuse("pads its input itself. Call torch.stft, which does so before it");
  const Complex frames = z.each([&](A x) { return take(x, -1, samples) * framing.window; });
  Results parts = transformed(frames, {{-1},
                                       {framing.length},
                                       false,
                                       call.flag("onesided", !z.imaginary),
                                       false,
                                       call.integer("normalized", 0)});
  for (Array& part : parts) part = swap_last_axes(part);
  return gives_pairs ? concat({unsqueeze(parts[0], -1), unsqueeze(parts[1], -1)}, -1) : parts;
}

Results inverse_short_time_transform(const OpCall& call) {
  if (call.flag("return_complex")) refuse("gives a complex signal. Ask for a real one");
  const Framing framing(call);
  const Complex z = complex_argument(call).each(swap_last_axes);
  const Array frames =
      transformed(z, {{-1}, {framing.length}, true, false, true, call.flag("normalized") ? 1 : 2})[0];
  const Formula& count = frames.size(-2);
  const Formula full = framing.length + framing.hop * (count - 1);
  const Formula start = call.flag("center", true) ? floor_divide(framing.length, 2) : 0;
  const Formula kept =
      call.has("length") ? smaller(call.result_size(-1), full - start) : call.result_size(-1);
  const auto overlapped = [&](const Array& x) {
    Sizes shape = batch_of(x);
    shape.push_back(full);
    return narrow(put(filled(call.graph(), shape, 0, x.type), -1, framing.samples(count), x, {true}),
                  {-1, start, kept});
  };
  const Array envelope = overlapped(expand(framing.window * framing.window, {count, framing.length}));
  require(less(1e-11, envelope), "the windows leave gaps. Use a shorter hop");
  return pad(overlapped(frames * framing.window) / envelope, -1, 0, call.result_size(-1) - kept);
}

constexpr Lowering kFourierOps[] = {
    {"fft_fft fft_fft2 fft_fftn fft_ifft fft_ifft2 fft_ifftn fft_rfft fft_rfft2 fft_rfftn fft_irfft "
     "fft_irfft2 fft_irfftn "
     "fft_hfft fft_hfft2 fft_hfftn fft_ihfft fft_ihfft2 fft_ihfftn",
     named_transform},
    {"_fft_r2c _fft_c2r _fft_c2c", core_transform},
    {"fft_fftfreq fft_rfftfreq", frequencies},
    {"stft", short_time_transform},
    {"istft", inverse_short_time_transform},
};

}  // namespace

Lowerings fourier_ops() { return kFourierOps; }

}  // namespace ingot::pt2
