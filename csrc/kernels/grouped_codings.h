#pragma once

#include "kernels/codings.h"

// The codings in which a weight is its block's scale * its group's scale * (value - bias). They also have
// `kGroups`, and `Scales::groups`, which gives the groups' scales as signed bytes, four to a word.

namespace reame::kernels {

/// 16 groups of 16 six-bit values.
template <typename V>
struct Q6KCoding {
    static constexpr int kColumns = 256, kGroups = 16, kBias = 32, kLargest = 32;
    using Source = block_q6_K;
    using Words = SixBitWords<V>;

    struct Scales : HalfScales<V> {
        std::array<PanelWords, kGroups / 4> bytes;

        void set(const Source& source, int row) {
            HalfScales<V>::set(source, row);
            for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i][row] = word_at(&source.scales[4 * i]);
        }
        template <int Index>
        [[nodiscard]] V::Ints groups(int vector) const {
            return load_rows<V>(bytes[Index], vector);
        }
    };

    static std::uint32_t values_at(const Source& source, int column) {
        const auto [low, low_shift, high, high_shift] = place_of(column);
        return (word_at(&source.ql[low]) >> low_shift & every_byte(0x0F)) |
               (word_at(&source.qh[high]) >> high_shift & every_byte(3)) << 4;
    }

    static Source source_of(const Scales& scales, int row, const auto& values_at) {
        Source source{};
        for (std::size_t i = 0; i < scales.bytes.size(); ++i)
            set_word(&source.scales[4 * i], scales.bytes[i][row]);
        source.d = scales.scales[row];
        for (int column = 0; column < kColumns; column += 4) {
            const std::uint32_t values = values_at(column);
            const auto [low, low_shift, high, high_shift] = place_of(column);
            set_word(&source.ql[low], word_at(&source.ql[low]) | (values & every_byte(0x0F)) << low_shift);
            set_word(&source.qh[high], word_at(&source.qh[high]) | (values >> 4 & every_byte(3))
                                                                       << high_shift);
        }
        return source;
    }

private:
    /// Where ggml keeps a column's four low bits, and its two high bits.
    struct Place {
        int low, low_shift, high, high_shift;
    };

    static Place place_of(int column) {
        const int half = column / 128;
        const int quarter = column % 128 / 32;
        return {.low = (64 * half) + (column % 64),
                .low_shift = quarter / 2 * 4,
                .high = (32 * half) + (column % 32),
                .high_shift = 2 * quarter};
    }
};

/// 16 groups of 16 three-bit values. Made eight times too large, they are multiplied just as Q6_K's are.
template <typename V>
struct Q3KCoding {
    static constexpr int kColumns = 256, kGroups = 16, kBias = 32, kLargest = 32;
    using Source = block_q3_K;
    using Words = ThreeBitWords<V>;

    /// A group's scale has six bits, which become the top of a byte, and so four times too large.
    struct Scales : HalfScales<V> {
        SixBitWords<V> sixes;

        void set(const Source& source, int row) {
            HalfScales<V>::set(source, row);
            for (int i = 0; i < kGroups / 4; ++i) {
                const std::uint32_t low = word_at(&source.scales[i % 2 == 0 ? 0 : 4]) >> (i / 2 * 4);
                const std::uint32_t high = word_at(&source.scales[8]) >> (2 * i) << 4;
                sixes.set(row, i,
                          (low & every_byte(0x0F)) | (~high & every_byte(0x20)) | (high & every_byte(0x10)));
            }
        }
        [[nodiscard]] V::Floats scale(int vector) const {
            return HalfScales<V>::scale(vector) * V::splat(1.0F / (8 * 4));
        }
        template <int Index>
        [[nodiscard]] V::Ints groups(int vector) const {
            return V::shift_left(sixes.template get<Index>(vector), 2);
        }
    };

    static std::uint32_t values_at(const Source& source, int column) {
        const std::uint32_t low =
            word_at(&source.qs[(column / 128 * 32) + (column % 32)]) >> (column % 128 / 32 * 2);
        const std::uint32_t high = word_at(&source.hmask[column % 32]) >> (column / 32);
        return (low & every_byte(3)) | (high & every_byte(1)) << 2;
    }
};

/// 8 groups of 32 of IQ4_NL's values.
template <typename V>
struct Iq4XsCoding {
    static constexpr int kColumns = 256, kGroups = 8, kBias = kByteBias<V>, kLargest = 127;
    using Source = block_iq4_xs;
    using Words = Iq4NlCoding<V>::Words;

    /// A group's scale has six bits, which become the top of a byte, and so four times too large.
    struct Scales : HalfScales<V> {
        PerRow<std::uint16_t> bottoms;  ///< Two bits of each group.
        PanelWords tops;                ///< Four bits: groups 0 to 3 in the low nibbles.

        void set(const Source& source, int row) {
            HalfScales<V>::set(source, row);
            for (int group = 0; group < kGroups; ++group) {
                const unsigned low = source.scales_l[group / 2] >> (group % 2 * 4) & 0xFU;
                const unsigned bits = (low | (source.scales_h >> (2 * group) & 3U) << 4) ^ 0x20U;
                const int byte = group % 4;
                tops[row] |= bits >> 2 << ((8 * byte) + (group / 4 * 4));
                bottoms[row] |= (bits & 3U) << ((byte % 2 * 8) + (byte < 2 ? 4 : 0) + (group / 4 * 2));
            }
        }
        [[nodiscard]] V::Floats scale(int vector) const {
            return HalfScales<V>::scale(vector) * V::splat(0.25F);
        }
        template <int Index>
        [[nodiscard]] V::Ints groups(int vector) const {
            const auto aligned = [](V::Ints bits, int by) {
                return Index == 0 ? V::shift_left(bits, by) : bits;
            };
            const auto shorts = V::high_shorts(rows_of(bottoms, vector));
            const auto bottom =
                shorts | V::shift_right(shorts, 20);  // Each byte has its own in its low nibble.
            return (aligned(load_rows<V>(tops, vector), 4) & V::splat_byte(0xF0)) |
                   (aligned(bottom, 2) & V::splat_byte(0x0C));
        }
    };

    static std::uint32_t values_at(const Source& source, int column) {
        return nibbles_at(&source.qs[(column - (column % 32)) / 2], column % 32);
    }
};

/// A group's scale, in both shorts of each row's lane.
template <typename V, int Group>
V::Ints group_scale(const auto& scales, int vector) {
    return V::low_bytes(V::pick_bytes(scales.template groups<Group / 4>(vector), Group % 4, Group % 4));
}

}  // namespace reame::kernels
