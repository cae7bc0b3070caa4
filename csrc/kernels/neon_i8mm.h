#pragma once

#include "kernels/neon.h"

namespace reame::kernels {

/// i8mm multiplies two rows by two tokens at once. Its sums are exact too, so every result has `Neon`'s bits.
struct NeonI8mm : Neon {
    static constexpr bool kPairedRows = true;

    /// Adds to lane 2 * token + row the products of that token's eight bytes and that row's.
    static Ints dot_pairs(Ints sums, Ints rows, Ints tokens) {
        asm("smmla %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(tokens), "w"(rows));
        return sums;
    }

    /// The low halves of `a` and `b`, and their high halves.
    static std::array<Ints, 2> zip_halves(Ints a, Ints b) {
        const int64x2_t first = vreinterpretq_s64_s32(a);
        const int64x2_t second = vreinterpretq_s64_s32(b);
        return {vreinterpretq_s32_s64(vzip1q_s64(first, second)),
                vreinterpretq_s32_s64(vzip2q_s64(first, second))};
    }
};

}  // namespace reame::kernels
