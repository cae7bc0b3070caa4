#pragma once

#include <bit>
#include <initializer_list>
#include <numbers>

namespace reame::kernels {

/// e to the power of x, for x up to 88, to about 7 digits. Zero below about -87.7.
template <typename V>
V::Floats exponential(typename V::Floats x) {
    x = V::max(V::splat(-88.0F), x);
    const auto twos = V::round(x * V::splat(std::numbers::log2e_v<float>));
    // ln 2 in two parts, of which the first multiplies exactly.
    auto rest = V::fma(V::to_floats(twos), V::splat(-355.0F / 512), x);
    rest = V::fma(V::to_floats(twos), V::splat(2.12194440e-4F), rest);
    auto series = V::splat(1.0F / 720);
    for (const float term : {1.0F / 120, 1.0F / 24, 1.0F / 6, 1.0F / 2, 1.0F, 1.0F}) {
        series = V::fma(series, rest, V::splat(term));
    }
    return series * V::power_of_two(twos);
}

/// 2 to the power of x, to 5 digits. It stops at 2 to the -60, so that no product with it is subnormal.
template <typename V>
V::Floats softmax_weight(typename V::Floats x) {
    x = V::max(V::splat(-60.0F), x);
    const auto rounder = V::splat(0x1.8p23F + 127);  // The sum's low bits are a float's exponent.
    const auto twos = x + rounder;
    const auto rest = x - (twos - rounder);
    auto series = V::splat(0.009582853F);  // The best fit from -1/2 to 1/2.
    // NOLINTNEXTLINE(modernize-use-std-numbers): the fit is better than with ln 2 itself.
    for (const float term : {0.05590643F, 0.24024099F, 0.69312419F, 1.0F}) {
        series = V::fma(series, rest, V::splat(term));
    }
    return series *
           std::bit_cast<typename V::Floats>(V::shift_left(std::bit_cast<typename V::Ints>(twos), 23));
}

template <typename V>
V::Floats hyperbolic_tangent(typename V::Floats x) {
    const auto one = V::splat(1.0F);
    const auto capped = -V::max(V::splat(-20.0F), -x);  // Long since one, and far from overflow.
    const auto power = exponential<V>(capped + capped);
    return (power - one) / (power + one);
}

}  // namespace reame::kernels
