#pragma once

// GCC 12 takes the undefined vectors of its own AVX-512 intrinsics for mistakes (its bug 105593).
#if __GNUC__ == 12
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>

#include <array>
#include <cstdint>

#include "kernels/memory.h"
#include "kernels/unroll.h"

namespace reame::kernels {

/// The vector operations that the kernels are written in. A vector has `kLanes` lanes of 32 bits, and
/// an integer lane is read as one word, two shorts or four bytes.
struct Avx2 {
    static constexpr int kLanes = 8;
    static constexpr int kRegisters = 16;
    /// How many vectors of sums keep the multipliers busy, and leave registers for their operands.
    static constexpr int kSums = 8;
    /// Whether a partial sum has 32 bits, so that no product of bytes is too large for it.
    static constexpr bool kWidePartials = false;
    /// Whether `dot_bytes` reads its weights as signed. Below 128 it makes no difference.
    static constexpr bool kSignedWeights = false;
    /// Whether `dot_shorts` makes more products a second than `fma`.
    static constexpr bool kQuickShorts = true;
    /// Whether a vector of weights holds eight bytes of two rows, and not four bytes of each lane's row.
    static constexpr bool kPairedRows = false;
    /// Whether storing a vector takes turns in the pipes that multiply.
    static constexpr bool kSlowStores = false;
    // The intrinsics' own types carry an attribute that a template argument would drop.
    using Floats = float __attribute__((vector_size(32)));
    using Ints = long long __attribute__((vector_size(32)));

    // Floats, which also have the arithmetic operators.

    static Floats splat(float value) { return _mm256_set1_ps(value); }
    static Floats load(const float* from) { return _mm256_loadu_ps(from); }
    static Floats load(const Half* from) {
        return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
    }
    static void store(float* to, Floats x) { _mm256_storeu_ps(to, x); }
    static float to_float(Half half) { return _cvtsh_ss(half); }
    static Floats to_floats(Ints x) { return _mm256_cvtepi32_ps(x); }
    static Ints round(Floats x) { return _mm256_cvtps_epi32(x); }
    /// a * b + c, rounded once.
    static Floats fma(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
    /// x * *factor
    static Floats times(Floats x, const float* factor) { return x * splat(*factor); }
    static Floats abs(Floats x) { return _mm256_andnot_ps(splat(-0.0F), x); }
    /// `b` if either is NaN.
    static Floats max(Floats a, Floats b) { return _mm256_max_ps(a, b); }
    /// 2 to the power of a whole number from -126 to 127, and zero for -127.
    static Floats power_of_two(Ints n) {
        return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_add_epi32(n, _mm256_set1_epi32(127)), 23));
    }
    /// Lane i of `set` where bit i of `bits` is set, else of `clear`.
    static Floats select(unsigned bits, Floats set, Floats clear) {
        const Ints signs = _mm256_sllv_epi32(_mm256_set1_epi32(static_cast<int>(bits)),
                                             _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24));
        return _mm256_blendv_ps(clear, set, _mm256_castsi256_ps(signs));
    }
    static float largest(Floats x) {
        x = max(x, _mm256_permute2f128_ps(x, x, 1));
        x = max(x, _mm256_permute_ps(x, 0x4E));
        return max(x, _mm256_permute_ps(x, 0xB1))[0];
    }
    static float sum(Floats x) {
        x += _mm256_permute2f128_ps(x, x, 1);
        x += _mm256_permute_ps(x, 0x4E);
        return x[0] + x[1];
    }
    /// Lane i is all the lanes of x[i] combined, in the same order for every i.
    template <typename Combine>
    static Floats across(const std::array<Floats, kLanes>& x, const Combine& combine) {
        const auto two = [&](int i) -> Floats {
            return combine(_mm256_blend_ps(x[i], x[i + 1], 0xCC), _mm256_shuffle_ps(x[i], x[i + 1], 0x4E));
        };
        const auto four = [&](Floats a, Floats b) -> Floats {
            return combine(_mm256_shuffle_ps(a, b, 0x88), _mm256_shuffle_ps(a, b, 0xDD));
        };
        const Floats low = four(two(0), two(2));
        const Floats high = four(two(4), two(6));
        return combine(_mm256_blend_ps(low, high, 0xF0), _mm256_permute2f128_ps(low, high, 0x21));
    }

    // Integers, which also have the bitwise operators.

    static Ints load(const std::uint32_t* from) {
        return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
    }
    /// The four bytes at `from`, in every lane.
    static Ints splat_word(const void* from) { return _mm256_set1_epi32(value_at<int>(from)); }
    /// The same, in the form that `dot_bytes` and `dot_shorts` take as their last operand.
    static Ints operand(const void* from) { return splat_word(from); }
    /// A signed byte for each lane.
    static Ints widen(const void* bytes) {
        return _mm256_cvtepi8_epi32(_mm_loadl_epi64(static_cast<const __m128i*>(bytes)));
    }
    static Ints splat_byte(std::uint8_t byte) { return _mm256_set1_epi8(static_cast<char>(byte)); }
    static Ints shift_right(Ints words, int bits) { return _mm256_srli_epi32(words, bits); }
    static Ints shift_left(Ints words, int bits) { return _mm256_slli_epi32(words, bits); }
    /// A short for each lane, in its upper half.
    static Ints high_shorts(const std::uint16_t* from) {
        return shift_left(_mm256_cvtepu16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))), 16);
    }
    /// `Count` bits of each byte, from bit `First` on.
    template <int First, int Count>
    static Ints bit_field(Ints x) {
        return (First == 0 ? x : shift_right(x, First)) & splat_byte((1U << Count) - 1);
    }
    /// Bytes of six bits: from the top down, the top two of `a`, of `b` and of `c`.
    static Ints top_pairs(Ints a, Ints b, Ints c) {
        const Ints top = splat_byte(0xC0);
        return shift_right(a & top, 2) | shift_right(b & top, 4) | shift_right(c & top, 6);
    }
    /// For each byte, which is below 16, that entry of `table` plus `bias`.
    static Ints look_up(const std::int8_t* table, std::uint8_t bias, Ints bytes) {
        const Ints entries =
            _mm256_broadcastsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i*>(table)));
        return _mm256_shuffle_epi8(_mm256_add_epi8(entries, splat_byte(bias)), bytes);
    }
    /// The signed low, or high, byte of each short, as a short.
    static Ints low_bytes(Ints x) { return _mm256_maddubs_epi16(_mm256_set1_epi16(1), x); }
    static Ints high_bytes(Ints x) { return _mm256_srai_epi16(x, 8); }
    /// Two unsigned bytes of each lane, as its two shorts.
    static Ints pick_bytes(Ints x, int first, int second) {
        const Ints lanes = _mm256_setr_epi32(0, 0x40004, 0x80008, 0xC000C, 0, 0x40004, 0x80008, 0xC000C);
        const auto picks = static_cast<int>(0x80008000U | static_cast<unsigned>(first | second << 16));
        return _mm256_shuffle_epi8(x, lanes | _mm256_set1_epi32(picks));
    }

    static Ints max_shorts(Ints a, Ints b) { return _mm256_max_epi16(a, b); }
    /// The low short of each lane of `low`, and then that of `high`.
    static Ints join_shorts(Ints low, Ints high) {
        return _mm256_blend_epi16(low, shift_left(high, 16), 0xAA);
    }
    /// Lane j of x[i] changes places with lane i of x[j].
    static void transpose(std::array<Ints, kLanes>& x) {
        std::array<Ints, kLanes> y;
        unroll<kLanes / 4>([&](auto run) {
            const Ints* from = &x[4 * run];
            const Ints a = _mm256_unpacklo_epi32(from[0], from[1]);
            const Ints b = _mm256_unpacklo_epi32(from[2], from[3]);
            const Ints c = _mm256_unpackhi_epi32(from[0], from[1]);
            const Ints d = _mm256_unpackhi_epi32(from[2], from[3]);
            y[4 * run] = _mm256_unpacklo_epi64(a, b);
            y[(4 * run) + 1] = _mm256_unpackhi_epi64(a, b);
            y[(4 * run) + 2] = _mm256_unpacklo_epi64(c, d);
            y[(4 * run) + 3] = _mm256_unpackhi_epi64(c, d);
        });
        unroll<4>([&](auto i) {
            x[i] = _mm256_permute2x128_si256(y[i], y[i + 4], 0x20);
            x[i + 4] = _mm256_permute2x128_si256(y[i], y[i + 4], 0x31);
        });
    }

    /// Adds to each word the products of its two pairs of shorts.
    static Ints dot_shorts(Ints words, Ints a, Ints b) {
        return in_register(_mm256_add_epi32(words, _mm256_madd_epi16(a, b)));
    }

    // A partial sum of byte products, in whatever form is quickest. Here it is two shorts that may wrap
    // around, each for two of a lane's bytes, and must end as values that shorts can hold.

    static std::uint32_t partial_of(int low, int high) {
        return (static_cast<std::uint32_t>(low) & 0xFFFFU) | static_cast<std::uint32_t>(high) << 16;
    }
    /// Adds to each lane's partial sum the products of its four weights and four signed bytes.
    static Ints dot_bytes(Ints partial, Ints weights, Ints signed_bytes) {
        return in_register(_mm256_add_epi16(partial, _mm256_maddubs_epi16(weights, signed_bytes)));
    }
    static Ints words_of(Ints partial) { return _mm256_madd_epi16(partial, _mm256_set1_epi16(1)); }
    /// What `add_scaled` takes for a number that stands in both shorts of its lane.
    static Ints factor_of(Ints shorts) { return shorts; }
    static Ints add_scaled(Ints words, Ints partial, Ints factor) {
        return dot_shorts(words, partial, factor);
    }

    static void store_shorts(std::int16_t* to, Ints a, Ints b) {
        _mm256_storeu_si256(reinterpret_cast<__m256i*>(to),
                            _mm256_permute4x64_epi64(_mm256_packs_epi32(a, b), 0xD8));
    }
    /// Stores 32 lanes as bytes.
    static void store_bytes(std::int8_t* to, const std::array<Ints, 4>& x) {
        const Ints mixed = _mm256_packs_epi16(_mm256_packs_epi32(x[0], x[1]), _mm256_packs_epi32(x[2], x[3]));
        _mm256_storeu_si256(reinterpret_cast<__m256i*>(to),
                            _mm256_permutevar8x32_epi32(mixed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
    }
    /// The sums of the 16 bytes at `from` that lie in the low and in the high half of their word.
    static std::array<std::int16_t, 2> short_sums(const std::int8_t* from) {
        __m128i sums =
            _mm_maddubs_epi16(_mm_set1_epi8(1), _mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
        sums = _mm_add_epi16(sums, _mm_shuffle_epi32(sums, 0x4E));
        const int both = _mm_cvtsi128_si32(_mm_add_epi16(sums, _mm_shuffle_epi32(sums, 0xB1)));
        return {static_cast<std::int16_t>(both), static_cast<std::int16_t>(both >> 16)};
    }

    /// Makes the compiler put `x` in a register here. Left to itself, it loads an operand again for each
    /// use, and computes all the terms of an integer sum before adding any.
    template <typename Vector>
    static Vector in_register(Vector x) {
        asm volatile("" : "+x"(x));
        return x;
    }
};

}  // namespace reame::kernels
