#pragma once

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

}  // namespace reame::kernels
