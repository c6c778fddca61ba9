// The cases of the Fourier transforms, and of the ops that only model files use.
#pragma once

#include "cases.hpp"

namespace op_cases {

// The shapes and the symbols of one transform, from the prime factors of its length.
inline Sample draw_transform(Draw& d, bool real) {
  const Fourier op{d.size(1, 36), real, d.flag()};
  const bool halved = real && op.length % 2 == 0;
  const Dim points = halved ? op.length / 2 : op.length;
  Dim twos = 0, odd_terms = 0;
  for (Dim rest = points, prime = 2; rest > 1; ++prime)
    for (; rest % prime == 0; rest /= prime) (prime == 2 ? twos : odd_terms) += prime - 1;
  Shape<> x = d.shape(0, 2);
  const Dim lines = x.elements();
  x.push_back(real && op.inverse ? op.length / 2 + 1 : op.length);
  if (!real || op.inverse) x.push_back(2);
  const Dim bins = halved ? points + Dim{!op.inverse} : 0;
  return {op, {x}, {{"s", lines}, {"n", points}, {"t", twos}, {"q", odd_terms}, {"b", bins}, {"inverse", op.inverse}}};
}

// The symbols are those of a real transform of each frame.
inline Sample draw_short_time_transform(Draw& d) {
  const Sample line = draw_transform(d, true);
  const Dim length = line.op.as<Fourier>()->length;
  STFTOptions o{.center = d.flag(),
                .pad_mode = d.one_of({PadMode::reflect, PadMode::constant, PadMode::edge}),
                .normalized = d.flag(),
                .onesided = d.flag(),
                .layout = d.layout()};
  const Dim hop = d.flag() ? Dim(o.hop.emplace(d.size(3, 12))) : length / 4;
  const Dim window = d.flag() ? Dim(o.window_length.emplace(d.size(1, length))) : length;
  Shape<> x = d.shape(0, 2);
  const Dim signals = x.elements(), samples = length + d.size(-1, 9);
  x.push_back(samples);
  Dim frames = 0;
  while (hop > 0 && frames * hop + length <= samples + (o.center ? length / 2 * 2 : 0)) ++frames;
  const bool windowed = d.flag();
  Sample sample{STFT(length, o), {x}, {{"s", signals * frames}, {"b", length % 2 == 0 ? length / 2 + 1 : 0}}};
  sample.symbols.insert(sample.symbols.end(),
                        {{"w", windowed ? window : 0}, {"h", length / 2 + 1}, {"normalized", o.normalized}});
  for (const auto& symbol : line.symbols)
    if (symbol.first == "n" || symbol.first == "t" || symbol.first == "q") sample.symbols.push_back(symbol);
  if (windowed) sample.inputs.emplace_back(Shape<>(window));
  return sample;
}

inline void add_fourier_cases(Cases& cases) {
  cases.section = "Fourier transforms";
  cases.add({.op = "FFT; InverseFFT",
             .adds = "s n (3 t + 4 q)",
             .multiplies = "s n (2 t + 4 q) + inverse y",
             .where = "`s`: lines; `n`: their length; `t`: how often 2 divides n; `q`: the sum of p − 1 over the odd "
                      "prime factors p of n, with repeats. For a power of two, a line takes 5 n log2(n) FLOPs"},
            [](Draw& d) { return draw_transform(d, false); });
  cases.add({.op = "RealFFT; InverseRealFFT",
             .adds = "s (n (3 t + 4 q) + 6 b)",
             .multiplies = "s (n (2 t + 4 q) + 4 b) + inverse y",
             .where = "for an even length, `n` is half of it and `b` is n + 1, or n in the inverse; for an odd length, "
                      "`n` is all of it and `b` is 0"},
            [](Draw& d) { return draw_transform(d, true); });
  cases.add({.op = "STFT",
             .adds = "s (n (3 t + 4 q) + 6 b)",
             .multiplies = "s (n (2 t + 4 q) + 4 b + w + 2 normalized h)",
             .where = "as RealFFT, with `s` the frames of all signals; `w`: the elements of the window, if there is "
                      "one; `h`: length / 2 + 1"},
            draw_short_time_transform);
}

inline void add_imported_cases(Cases& cases) {
  add_fourier_cases(cases);
  cases.section = "Ops that model files need";
  cases.add({.op = "CumProd", .multiplies = "x"}, [](Draw& d) {
    const Shape<> x = d.shape(1, 3);
    return Sample{CumProd{d.axis(x.rank()), d.flag(), d.flag()}, {x}};
  });
  cases.add({.op = "NonZero", .compares = "x"}, [](Draw& d) { return Sample{NonZero{d.size(0, 3)}, {d.shape(0, 3)}}; });
  cases.add({.op = "RandomFill"}, [](Draw& d) {
    return Sample{RandomFill(d.shape(0, 3), ElementType::float32, d.flag()), {}};
  });
}

}  // namespace op_cases
