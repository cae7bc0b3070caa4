#pragma once

#include "kernels/panel.h"

// Words whose bytes have fewer than 8 bits, stored without the spare bits.

namespace reame::kernels {

/// Eight words in the room of `Bits`, which is 2, 4, 5 or 8. A fifth bit lies in a word of its own.
template <typename V, int Bits>
struct NarrowWords {
    static constexpr int kWords = 8;
    static constexpr int kLowBits = Bits == 5 ? 4 : Bits;
    static constexpr int kSharing = 8 / kLowBits;  ///< How many words lie in one.
    static constexpr std::uint8_t kLowMask = (1U << kLowBits) - 1;

    std::array<PanelWords, Bits> words;

    /// The row must still be zero.
    void set(int row, int index, std::uint32_t word) {
        words[index / kSharing][row] |= (word & (kLowMask * 0x01010101U)) << (index % kSharing * kLowBits);
        if constexpr (Bits == 5) words[4][row] |= (word >> 4 & 0x01010101U) << index;
    }

    template <int Index>
    [[nodiscard]] V::Ints get(int vector) const {
        const auto low = moved<Index % kSharing * kLowBits, 0>(load_rows<V>(words[Index / kSharing], vector));
        if constexpr (Bits == 5) {
            const auto fifth = moved<Index, 4>(load_rows<V>(words[4], vector));
            return (low & V::splat_byte(kLowMask)) | (fifth & V::splat_byte(0x10));
        } else {
            return Bits == 8 ? low : low & V::splat_byte(kLowMask);
        }
    }

    void unpack(std::array<PanelInts<V>, kWords>& to) const {
        for_tile<kWords>([&](auto index, auto vector) { to[index][vector] = get<index>(vector); });
    }

private:
    /// With the bit at `From` shifted to `To`.
    template <int From, int To>
    static V::Ints moved(V::Ints word) {
        if constexpr (From > To) return V::shift_right(word, From - To);
        if constexpr (From < To) return V::shift_left(word, To - From);
        return word;
    }
};

/// Four words of 6-bit bytes in the room of three: the fourth lies in the others' top bits.
template <typename V>
struct SixBitWords {
    std::array<PanelWords, 3> words;

    void set(int row, const std::array<std::uint32_t, 4>& values) {
        for (int i = 0; i < 3; ++i) words[i][row] = values[i] | (values[3] << ((2 * i) + 2) & 0xC0C0C0C0U);
    }

    /// What `set` was given.
    [[nodiscard]] std::array<std::uint32_t, 4> values_of(int row) const {
        std::array<std::uint32_t, 4> values{};
        for (int i = 0; i < 3; ++i) {
            values[i] = words[i][row] & 0x3F3F3F3FU;
            values[3] |= (words[i][row] & 0xC0C0C0C0U) >> ((2 * i) + 2);
        }
        return values;
    }

    [[nodiscard]] std::array<typename V::Ints, 4> get(int vector) const {
        std::array<typename V::Ints, 4> values{};
        unroll<3>([&](auto i) {
            const auto stored = load_rows<V>(words[i], vector);
            values[i] = stored & V::splat_byte(0x3F);
            values[3] |= V::shift_right(stored ^ values[i], (2 * i) + 2);
        });
        return values;
    }
};

}  // namespace reame::kernels
