#pragma once

#include "kernels/avx2.h"

namespace reame::kernels {

/// The operations of `Avx2`, which says what each does, at twice the width.
struct Avx512 {
    static constexpr int kLanes = 16;
    static constexpr int kRegisters = 32;
    static constexpr int kSums = 8;
    static constexpr bool kWidePartials = false;
    static constexpr bool kSignedWeights = false;
    static constexpr bool kQuickShorts = true;
    static constexpr bool kPairedRows = false;
    static constexpr bool kSlowStores = false;
    using Floats = float __attribute__((vector_size(64)));
    using Ints = long long __attribute__((vector_size(64)));

    static Floats splat(float value) { return _mm512_set1_ps(value); }
    static Floats load(const float* from) { return _mm512_loadu_ps(from); }
    static Floats load(const Half* from) {
        return _mm512_cvtph_ps(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
    }
    static void store(float* to, Floats x) { _mm512_storeu_ps(to, x); }
    static float to_float(Half half) { return Avx2::to_float(half); }
    static Floats to_floats(Ints x) { return _mm512_cvtepi32_ps(x); }
    static Ints round(Floats x) { return _mm512_cvtps_epi32(x); }
    static Floats fma(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
    static Floats times(Floats x, const float* factor) { return x * splat(*factor); }
    static Floats abs(Floats x) { return _mm512_abs_ps(x); }
    static Floats max(Floats a, Floats b) { return _mm512_max_ps(a, b); }
    static Floats power_of_two(Ints n) {
        return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_add_epi32(n, _mm512_set1_epi32(127)), 23));
    }
    static Floats select(unsigned bits, Floats set, Floats clear) {
        return _mm512_mask_blend_ps(static_cast<__mmask16>(bits), clear, set);
    }
    static float largest(Floats x) { return _mm512_reduce_max_ps(x); }
    static float sum(Floats x) { return _mm512_reduce_add_ps(x); }
    template <typename Combine>
    static Floats across(const std::array<Floats, kLanes>& x, const Combine& combine) {
        const auto two = [&](int i) -> Floats {
            return combine(_mm512_mask_blend_ps(0xCCCC, x[i], x[i + 1]),
                           _mm512_shuffle_ps(x[i], x[i + 1], 0x4E));
        };
        const auto four = [&](int i) -> Floats {
            const Floats a = two(i);
            const Floats b = two(i + 2);
            return combine(_mm512_shuffle_ps(a, b, 0x88), _mm512_shuffle_ps(a, b, 0xDD));
        };
        const auto halves = [&](Floats a, Floats b) -> Floats {
            return combine(_mm512_shuffle_f32x4(a, b, 0x88), _mm512_shuffle_f32x4(a, b, 0xDD));
        };
        return halves(halves(four(0), four(4)), halves(four(8), four(12)));
    }

    static Ints load(const std::uint32_t* from) { return _mm512_loadu_si512(from); }
    static Ints splat_word(const void* from) { return _mm512_set1_epi32(value_at<int>(from)); }
    static Ints operand(const void* from) { return splat_word(from); }
    static Ints widen(const void* bytes) {
        return _mm512_cvtepi8_epi32(_mm_loadu_si128(static_cast<const __m128i*>(bytes)));
    }
    static Ints splat_byte(std::uint8_t byte) { return _mm512_set1_epi8(static_cast<char>(byte)); }
    static Ints shift_right(Ints words, int bits) { return _mm512_srli_epi32(words, bits); }
    static Ints shift_left(Ints words, int bits) { return _mm512_slli_epi32(words, bits); }
    static Ints high_shorts(const std::uint16_t* from) {
        return shift_left(_mm512_cvtepu16_epi32(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from))),
                          16);
    }
    template <int First, int Count>
    static Ints bit_field(Ints x) {
        return (First == 0 ? x : shift_right(x, First)) & splat_byte((1U << Count) - 1);
    }
    static Ints top_pairs(Ints a, Ints b, Ints c) {
        const Ints top = splat_byte(0xC0);
        return shift_right(a & top, 2) | shift_right(b & top, 4) | shift_right(c & top, 6);
    }
    static Ints look_up(const std::int8_t* table, std::uint8_t bias, Ints bytes) {
        const Ints entries = _mm512_broadcast_i32x4(_mm_loadu_si128(reinterpret_cast<const __m128i*>(table)));
        return _mm512_shuffle_epi8(_mm512_add_epi8(entries, splat_byte(bias)), bytes);
    }
    static Ints low_bytes(Ints x) { return _mm512_maddubs_epi16(_mm512_set1_epi16(1), x); }
    static Ints high_bytes(Ints x) { return _mm512_srai_epi16(x, 8); }
    static Ints pick_bytes(Ints x, int first, int second) {
        const Ints lanes = _mm512_set4_epi32(0xC000C, 0x80008, 0x40004, 0);
        const auto picks = static_cast<int>(0x80008000U | static_cast<unsigned>(first | second << 16));
        return _mm512_shuffle_epi8(x, lanes | _mm512_set1_epi32(picks));
    }

    static Ints max_shorts(Ints a, Ints b) { return _mm512_max_epi16(a, b); }
    static Ints join_shorts(Ints low, Ints high) {
        return _mm512_mask_shuffle_epi8(low, 0xCCCCCCCCCCCCCCCC, high,
                                        _mm512_set4_epi32(0x0D0C0000, 0x09080000, 0x05040000, 0x01000000));
    }
    static void transpose(std::array<Ints, kLanes>& x) {
        // Each round interleaves the two halves of the vectors, which turns an index by one bit.
        const Ints low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
        const Ints high = low | _mm512_set1_epi32(8);
        unroll<4>([&](auto /*round*/) {
            const std::array<Ints, kLanes> before = x;
            unroll<kLanes / 2>([&](auto i) {
                x[2 * i] = _mm512_permutex2var_epi32(before[i], low, before[i + 8]);
                x[(2 * i) + 1] = _mm512_permutex2var_epi32(before[i], high, before[i + 8]);
            });
        });
    }

    static Ints dot_shorts(Ints words, Ints a, Ints b) {
        return in_register(_mm512_add_epi32(words, _mm512_madd_epi16(a, b)));
    }

    static std::uint32_t partial_of(int low, int high) { return Avx2::partial_of(low, high); }
    static Ints dot_bytes(Ints partial, Ints weights, Ints signed_bytes) {
        return in_register(_mm512_add_epi16(partial, _mm512_maddubs_epi16(weights, signed_bytes)));
    }
    static Ints words_of(Ints partial) { return _mm512_madd_epi16(partial, _mm512_set1_epi16(1)); }
    static Ints factor_of(Ints shorts) { return shorts; }
    static Ints add_scaled(Ints words, Ints partial, Ints factor) {
        return dot_shorts(words, partial, factor);
    }

    static void store_shorts(std::int16_t* to, Ints a, Ints b) {
        _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm512_cvtsepi32_epi16(a));
        _mm256_storeu_si256(reinterpret_cast<__m256i*>(to) + 1, _mm512_cvtsepi32_epi16(b));
    }
    static void store_bytes(std::int8_t* to, const std::array<Ints, 2>& x) {
        _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm512_cvtsepi32_epi8(x[0]));
        _mm_storeu_si128(reinterpret_cast<__m128i*>(to) + 1, _mm512_cvtsepi32_epi8(x[1]));
    }
    static std::array<std::int16_t, 2> short_sums(const std::int8_t* from) { return Avx2::short_sums(from); }

    template <typename Vector>
    static Vector in_register(Vector x) {
        asm volatile("" : "+v"(x));
        return x;
    }
};

}  // namespace reame::kernels
