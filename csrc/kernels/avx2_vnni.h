#pragma once

#include "kernels/avx2.h"

namespace reame::kernels {

/// The instructions of `Avx512Vnni` at half the width, which CPUs without AVX-512 have as AVX-VNNI.
struct Avx2Vnni : Avx2 {
    static constexpr bool kWidePartials = true;

    static Ints dot_shorts(Ints words, Ints a, Ints b) {
        asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(words) : "x"(a), "x"(b));
        return words;
    }

    static std::uint32_t partial_of(int low, int high) { return low + high; }
    static Ints dot_bytes(Ints partial, Ints weights, Ints signed_bytes) {
        asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(partial) : "x"(weights), "x"(signed_bytes));
        return partial;
    }
    static Ints words_of(Ints partial) { return partial; }
    static Ints factor_of(Ints shorts) { return _mm256_srai_epi32(shorts, 16); }
    static Ints add_scaled(Ints words, Ints partial, Ints factor) {
        return in_register(_mm256_add_epi32(words, _mm256_mullo_epi32(partial, factor)));
    }
};

}  // namespace reame::kernels
