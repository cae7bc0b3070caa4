#pragma once

#include <arm_neon.h>

#include <array>
#include <cstdint>

#include "kernels/memory.h"

namespace reame::kernels {

/// The operations of `Avx2`, which says what each does, for ARM with the dot product extension.
struct Neon {
    static constexpr int kLanes = 4;
    static constexpr int kRegisters = 32;
    static constexpr int kSums = 16;
    static constexpr bool kWidePartials = true;
    static constexpr bool kSignedWeights = true;
    static constexpr bool kQuickShorts = false;
    static constexpr bool kPairedRows = false;
    static constexpr bool kSlowStores = true;
    using Floats = float32x4_t;
    using Ints = int32x4_t;

    static Floats splat(float value) { return vdupq_n_f32(value); }
    static Floats load(const float* from) { return vld1q_f32(from); }
    static Floats load(const Half* from) { return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from))); }
    static void store(float* to, Floats x) { vst1q_f32(to, x); }
    static float to_float(Half half) { return value_at<__fp16>(&half); }
    static Floats to_floats(Ints x) { return vcvtq_f32_s32(x); }
    static Ints round(Floats x) { return vcvtnq_s32_f32(x); }
    static Floats fma(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
    /// By a lane, since a broadcast would take a turn in the pipes that multiply.
    static Floats fma(Floats a, float b, Floats c) {
        asm("fmla %0.4s, %1.4s, %2.s[0]" : "+w"(c) : "w"(a), "w"(b));
        return c;
    }
    static Floats times(Floats x, const float* factor) {
        asm("fmul %0.4s, %1.4s, %2.s[0]"
            : "=w"(x)
            : "w"(x), "w"(*static_cast<const volatile float*>(factor)));
        return x;
    }
    /// Some finite value in place of any other.
    static Floats finite(Floats x) { return vminnmq_f32(vmaxnmq_f32(x, splat(-1e30F)), splat(1e30F)); }
    static Floats abs(Floats x) { return vabsq_f32(x); }
    static Floats max(Floats a, Floats b) { return vmaxq_f32(a, b); }
    static Floats power_of_two(Ints n) {
        return vreinterpretq_f32_s32(vshlq_n_s32(n + vdupq_n_s32(127), 23));
    }
    static Floats select(unsigned bits, Floats set, Floats clear) {
        return vbslq_f32(vtstq_u32(vdupq_n_u32(bits), uint32x4_t{1, 2, 4, 8}), set, clear);
    }
    static float largest(Floats x) { return vmaxvq_f32(x); }
    static float sum(Floats x) { return vaddvq_f32(x); }
    template <typename Combine>
    static Floats across(const std::array<Floats, kLanes>& x, const Combine& combine) {
        const auto pairs = [&](Floats a, Floats b) -> Floats {
            return combine(vuzp1q_f32(a, b), vuzp2q_f32(a, b));
        };
        return pairs(pairs(x[0], x[1]), pairs(x[2], x[3]));
    }

    static Ints load(const std::uint32_t* from) { return vreinterpretq_s32_u32(vld1q_u32(from)); }
    /// A load that the compiler may not share with another, which would cost a register or a copy.
    static Ints load_anew(const void* from) {
        using Unaligned [[gnu::aligned(1), gnu::may_alias]] = Ints;
        return *static_cast<const volatile Unaligned*>(from);
    }
    static Ints splat_word(const void* from) { return vdupq_n_s32(value_at<int>(from)); }
    /// The multiplier reads one lane for all, so a plain load will do. A broadcast would take a turn in
    /// the two pipes that multiply.
    static float operand(const void* from) { return value_at<float>(from); }
    static Ints widen(const void* bytes) {
        return vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_s32(vdup_n_s32(value_at<int>(bytes))))));
    }
    static Ints splat_byte(std::uint8_t byte) { return vreinterpretq_s32_u8(vdupq_n_u8(byte)); }
    static Ints shift_right(Ints words, int bits) {
        return vreinterpretq_s32_u32(vreinterpretq_u32_s32(words) >> bits);
    }
    static Ints shift_left(Ints words, int bits) {
        return vreinterpretq_s32_u32(vreinterpretq_u32_s32(words) << bits);
    }
    static Ints high_shorts(const std::uint16_t* from) {
        return vreinterpretq_s32_u32(vshll_n_u16(vld1_u16(from), 16));
    }
    template <int First, int Count>
    static Ints bit_field(Ints x) {
        const Ints shifted = vreinterpretq_s32_u8(vreinterpretq_u8_s32(x) >> First);
        return First + Count == 8 ? shifted : shifted & splat_byte((1U << Count) - 1);
    }
    static Ints top_pairs(Ints a, Ints b, Ints c) {
        const uint8x16_t rest = vsriq_n_u8(vreinterpretq_u8_s32(b), vreinterpretq_u8_s32(c), 2);
        return vreinterpretq_s32_u8(vsriq_n_u8(vreinterpretq_u8_s32(a), rest, 2) >> 2);
    }
    static Ints look_up(const std::int8_t* table, std::int8_t bias, Ints bytes) {
        return vreinterpretq_s32_s8(
            vqtbl1q_s8(vld1q_s8(table) + vdupq_n_s8(bias), vreinterpretq_u8_s32(bytes)));
    }
    static Ints low_bytes(Ints x) {
        return vreinterpretq_s32_s16(vshrq_n_s16(vshlq_n_s16(vreinterpretq_s16_s32(x), 8), 8));
    }
    static Ints pick_bytes(Ints x, int first, int second) {
        const uint32x4_t lanes{0, 0x40004, 0x80008, 0xC000C};
        const uint32x4_t picks =
            lanes | vdupq_n_u32(0x80008000U | static_cast<unsigned>(first | second << 16));
        return vreinterpretq_s32_u8(vqtbl1q_u8(vreinterpretq_u8_s32(x), vreinterpretq_u8_u32(picks)));
    }

    static void transpose(std::array<Ints, kLanes>& x) {
        for (int round = 0; round < 2; ++round)
            x = {vzip1q_s32(x[0], x[2]), vzip2q_s32(x[0], x[2]), vzip1q_s32(x[1], x[3]),
                 vzip2q_s32(x[1], x[3])};
    }

    static Ints dot_shorts(Ints words, Ints a, float b) {
        const int16x4_t pair = vreinterpret_s16_f32(vdup_n_f32(b));
        return vmlal_lane_s16(vmlal_lane_s16(words, vmovn_s32(a), pair, 0), vshrn_n_s32(a, 16), pair, 1);
    }

    static std::uint32_t partial_of(int low, int high) { return low + high; }
    static Ints dot_bytes(Ints partial, Ints weights, float signed_bytes) {
        // No intrinsic takes a lane whose neighbours are undefined.
        asm("sdot %0.4s, %1.16b, %2.4b[0]" : "+w"(partial) : "w"(weights), "w"(signed_bytes));
        return partial;
    }
    /// The same, with the four bytes in one lane of `signed_bytes`.
    template <int Lane>
    static Ints dot_lane(Ints partial, Ints weights, Ints signed_bytes) {
        return vdotq_laneq_s32(partial, vreinterpretq_s8_s32(weights), vreinterpretq_s8_s32(signed_bytes),
                               Lane);
    }
    static Ints words_of(Ints partial) { return partial; }
    static Ints factor_of(Ints shorts) { return vshrq_n_s32(shorts, 16); }
    static Ints add_scaled(Ints words, Ints partial, Ints factor) {
        return vmlaq_s32(words, partial, factor);
    }

    static void store_bytes(std::int8_t* to, const std::array<Ints, 8>& x) {
        const auto shorts = [&](int i) { return vqmovn_high_s32(vqmovn_s32(x[i]), x[i + 1]); };
        vst1q_s8(to, vqmovn_high_s16(vqmovn_s16(shorts(0)), shorts(2)));
        vst1q_s8(to + 16, vqmovn_high_s16(vqmovn_s16(shorts(4)), shorts(6)));
    }
    /// Only the total of the two matters to a wide partial sum.
    static std::array<std::int16_t, 2> short_sums(const std::int8_t* from) {
        return {vaddlvq_s8(vld1q_s8(from)), 0};
    }

    template <typename Vector>
    static Vector in_register(Vector x) {
        asm volatile("" : "+w"(x));
        return x;
    }
};

}  // namespace reame::kernels
