#pragma once

#include "kernels/avx512.h"

namespace reame::kernels {

/// VNNI multiplies and adds in one instruction, into sums of 32 bits.
struct Avx512Vnni : Avx512 {
    static constexpr bool kWidePartials = true;

    // Around the intrinsics, GCC 12 copies the sums from register to register.
    static Ints dot_shorts(Ints words, Ints a, Ints b) {
        asm("vpdpwssd %2, %1, %0" : "+v"(words) : "v"(a), "v"(b));
        return words;
    }

    static std::uint32_t partial_of(int low, int high) { return low + high; }
    static Ints dot_bytes(Ints partial, Ints weights, Ints signed_bytes) {
        asm("vpdpbusd %2, %1, %0" : "+v"(partial) : "v"(weights), "v"(signed_bytes));
        return partial;
    }
    static Ints words_of(Ints partial) { return partial; }
    static Ints factor_of(Ints shorts) { return _mm512_srai_epi32(shorts, 16); }
    static Ints add_scaled(Ints words, Ints partial, Ints factor) {
        asm("vpaddd %1, %0, %0" : "+v"(words) : "v"(_mm512_mullo_epi32(partial, factor)));
        return words;
    }
};

}  // namespace reame::kernels
