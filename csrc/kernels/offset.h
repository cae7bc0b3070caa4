#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "kernels/isa.h"

namespace reame::kernels {

#ifdef __aarch64__

/// Where a token's partial sums begin. ARM's two or four vector pipes are the bottleneck, so it is stored for
/// every lane, which a load alone can copy, and on top of a float's bits, which a subtraction can convert.
template <typename V>
struct Offset {
    static constexpr float kZero = 0x1.8p23F;  // Its low bits count in ones, up to 2^22 either way.

    std::array<std::uint32_t, V::kLanes> lanes;

    void set(std::uint32_t partial) { lanes.fill(std::bit_cast<std::uint32_t>(kZero) + partial); }
    [[nodiscard]] V::Ints partial() const { return V::load_anew(&lanes); }
    static V::Floats floats_of(V::Ints partial) {
        return std::bit_cast<typename V::Floats>(partial) - V::splat(kZero);
    }
};

#else

/// Where a token's partial sums begin.
template <typename V>
struct Offset {
    std::uint32_t word;

    void set(std::uint32_t partial) { word = partial; }
    [[nodiscard]] V::Ints partial() const { return V::splat_word(&word); }
    /// The value of a sum that began as `partial()`.
    static V::Floats floats_of(V::Ints partial) { return V::to_floats(V::words_of(partial)); }
};

#endif

}  // namespace reame::kernels
