#pragma once

#include "kernels/panel.h"

// A few words for each row of a panel, stored without the bits that their bytes do not need. All have:
//   kWords               how many
//   set(row, index, w)   for a row that is still zero there; the spare bits of `w` may be anything
//   get<Index>(vector)   that word of a vector's rows

namespace reame::kernels {

constexpr std::uint32_t every_byte(std::uint32_t byte) { return byte * 0x01010101U; }

/// Eight words in the room of `Bits`, which is 2, 4, 5 or 8. A fifth bit lies in a word of its own.
template <typename V, int Bits>
struct NarrowWords {
    static constexpr int kWords = 8;
    static constexpr int kLowBits = Bits == 5 ? 4 : Bits;
    static constexpr int kSharing = 8 / kLowBits;  ///< How many words lie in one.
    static constexpr std::uint8_t kLowMask = (1U << kLowBits) - 1;

    std::array<PanelWords, Bits> words;

    void set(int row, int index, std::uint32_t word) {
        words[index / kSharing][row] |= (word & every_byte(kLowMask)) << (index % kSharing * kLowBits);
        if constexpr (Bits == 5) words[4][row] |= (word >> 4 & every_byte(1)) << index;
    }

    [[nodiscard]] std::uint32_t word_of(int row, int index) const
        requires(Bits == 8)
    {
        return words[index][row];
    }

    template <int Index>
    [[nodiscard]] V::Ints get(int vector) const {
        const auto stored = load_rows<V>(words[Index / kSharing], vector);
        const auto low = V::template bit_field<Index % kSharing * kLowBits, kLowBits>(stored);
        if constexpr (Bits == 5) {
            return low | (moved<Index, 4>(load_rows<V>(words[4], vector)) & V::splat_byte(0x10));
        } else {
            return low;
        }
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

/// Four bits that choose one of the 16 values in `Table`, which `get` gives `Bias` too high.
template <typename V, const std::int8_t* Table, int Bias>
struct TableWords : NarrowWords<V, 4> {
    template <int Index>
    [[nodiscard]] V::Ints get(int vector) const {
        return V::look_up(Table, Bias, NarrowWords<V, 4>::template get<Index>(vector));
    }
};

/// Four words of 6-bit bytes in the room of three: the fourth lies in the others' top bits.
template <typename V>
struct SixBitWords {
    static constexpr int kWords = 4;

    std::array<PanelWords, 3> words;

    void set(int row, int index, std::uint32_t word) {
        if (index < 3) {
            words[index][row] |= word & every_byte(0x3F);
        } else {
            for (int i = 0; i < 3; ++i) words[i][row] |= word << ((2 * i) + 2) & every_byte(0xC0);
        }
    }

    [[nodiscard]] std::uint32_t word_of(int row, int index) const {
        if (index < 3) return words[index][row] & every_byte(0x3F);
        std::uint32_t word = 0;
        for (int i = 0; i < 3; ++i) word |= (words[i][row] & every_byte(0xC0)) >> ((2 * i) + 2);
        return word;
    }

    template <int Index>
    [[nodiscard]] V::Ints get(int vector) const {
        const auto stored = [&](int i) { return load_rows<V>(words[i], vector); };
        if constexpr (Index < 3) {
            return stored(Index) & V::splat_byte(0x3F);
        } else {
            return V::top_pairs(stored(0), stored(1), stored(2));
        }
    }
};

/// Eight words of 3-bit bytes, which `get` gives eight times too large: as 6-bit bytes.
template <typename V>
struct ThreeBitWords {
    static constexpr int kWords = 8;

    SixBitWords<V> pairs;

    void set(int row, int index, std::uint32_t word) {
        pairs.set(row, index / 2, (word & every_byte(7)) << (index % 2 * 3));
    }

    template <int Index>
    [[nodiscard]] V::Ints get(int vector) const {
        const auto pair = pairs.template get<Index / 2>(vector);
        return (Index % 2 == 0 ? V::shift_left(pair, 3) : pair) & V::splat_byte(0x38);
    }
};

/// What `get` gives of such words, worked out once for many tokens.
template <typename V, int Count>
struct WideWords {
    std::array<PanelInts<V>, Count> words;

    void unpack(const auto& narrow) {
        for_words<Count>(
            [&](auto index, int vector) { words[index][vector] = narrow.template get<index>(vector); });
    }

    template <int Index>
    [[nodiscard]] V::Ints get(int vector) const {
        return words[Index][vector];
    }
};

/// Fills a row of a block's weights with `values_at(column)`, which gives four columns, a byte each.
template <typename Words, std::size_t Strips>
void set_weights(std::array<Words, Strips>& weights, int row, const auto& values_at) {
    for (int word = 0; word < static_cast<int>(Strips) * Words::kWords; ++word) {
        const Seat seat = seat_of(row, word % Words::kWords);
        weights[word / Words::kWords].set(seat.row, seat.word, values_at(4 * word));
    }
}

/// What `set_weights` was given.
template <typename Words, std::size_t Strips>
std::uint32_t weights_at(const std::array<Words, Strips>& weights, int row, int column) {
    const Seat seat = seat_of(row, column / 4 % Words::kWords);
    return weights[column / 4 / Words::kWords].word_of(seat.row, seat.word);
}

}  // namespace reame::kernels
