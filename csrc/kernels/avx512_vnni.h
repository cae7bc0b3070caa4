#pragma once

#include "kernels/avx512.h"

namespace reame::kernels {

/// VNNI multiplies and adds in one instruction, into sums of 32 bits.
struct Avx512Vnni : Avx512 {
    static constexpr bool kWidePartials = true;

    static Ints dot_shorts(Ints words, Ints a, Ints b) { return _mm512_dpwssd_epi32(words, a, b); }

    static std::uint32_t partial_of(int low, int high) { return low + high; }
    static Ints dot_bytes(Ints partial, Ints weights, Ints signed_bytes) {
        return _mm512_dpbusd_epi32(partial, weights, signed_bytes);
    }
    static Ints words_of(Ints partial) { return partial; }
    static Ints factor_of(Ints shorts) { return _mm512_srai_epi32(shorts, 16); }
    static Ints add_scaled(Ints words, Ints partial, Ints factor) {
        return in_register(_mm512_add_epi32(words, _mm512_mullo_epi32(partial, factor)));
    }
};

}  // namespace reame::kernels
