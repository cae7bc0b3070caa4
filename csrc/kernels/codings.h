#pragma once

#include "kernels/narrow_words.h"

// How ggml lays out the formats in which a weight is its block's scale * (value - bias). A coding has:
//   Source, kColumns   ggml's block, and how many weights it holds
//   Words, kBias       what keeps the values of a panel, and how much too high it gives them
//   kLargest           the largest magnitude of value - bias
//   values_at          the values of four columns, a byte each
//   Scales             the rest of a panel's block

namespace reame::kernels {

/// For values that fill a signed byte. Without wide partial sums they are multiplied as shorts.
template <typename V>
constexpr int kByteBias = V::kWidePartials && !V::kSignedWeights ? 128 : 0;

/// Of 32 columns in 16 bytes. The upper four bits of each value are not cleared.
inline std::uint32_t nibbles_at(const std::uint8_t* bytes, int column) {
    return word_at(bytes + (column % 16)) >> (column / 16 * 4);
}

template <typename V>
struct HalfScales {
    PerRow<Half> scales;

    void set(const auto& source, int row) { scales[row] = source.d; }
    [[nodiscard]] V::Floats scale(int vector) const { return load_rows<V>(scales, vector); }
};

/// A weight is scale * value + minimum.
template <typename V>
struct ScalesAndMinima : HalfScales<V> {
    PerRow<Half> minima;

    void set(const auto& source, int row) {
        const std::uint32_t halves = word_at(&source);
        this->scales[row] = static_cast<Half>(halves);
        minima[row] = static_cast<Half>(halves >> 16);
    }
    [[nodiscard]] V::Floats minimum(int vector) const { return load_rows<V>(minima, vector); }
};

/// Q4_0, and with minima Q4_1.
template <typename V, bool Minima = false>
struct Q4Coding {
    static constexpr int kColumns = 32, kBias = 8, kLargest = 8;
    using Source = std::conditional_t<Minima, block_q4_1, block_q4_0>;
    using Words = NarrowWords<V, 4>;
    using Scales = std::conditional_t<Minima, ScalesAndMinima<V>, HalfScales<V>>;

    static std::uint32_t values_at(const Source& source, int column) { return nibbles_at(source.qs, column); }
};

/// Q5_0, and with minima Q5_1.
template <typename V, bool Minima = false>
struct Q5Coding {
    static constexpr int kColumns = 32, kBias = 16, kLargest = 16;
    using Source = std::conditional_t<Minima, block_q5_1, block_q5_0>;
    using Words = NarrowWords<V, 5>;
    using Scales = std::conditional_t<Minima, ScalesAndMinima<V>, HalfScales<V>>;

    static std::uint32_t values_at(const Source& source, int column) {
        // The product spreads four bits over four bytes.
        const std::uint32_t high = (word_at(source.qh) >> column & 0xFU) * 0x00204081U;
        return (nibbles_at(source.qs, column) & every_byte(0x0F)) | (high & every_byte(1)) << 4;
    }
};

template <typename V>
struct Q8Coding {
    static constexpr int kColumns = 32, kBias = kByteBias<V>, kLargest = 128;
    using Source = block_q8_0;
    using Words = NarrowWords<V, 8>;
    using Scales = HalfScales<V>;

    static std::uint32_t values_at(const Source& source, int column) {
        return word_at(&source.qs[column]) ^ every_byte(kBias);
    }

    static Source source_of(const Scales& scales, int row, const auto& values_at) {
        Source source{.d = scales.scales[row], .qs = {}};
        for (int column = 0; column < kColumns; column += 4)
            set_word(&source.qs[column], values_at(column) ^ every_byte(kBias));
        return source;
    }
};

template <typename V>
struct TernaryCoding {
    static constexpr int kColumns = 256, kBias = 1, kLargest = 2;
    using Source = block_tq2_0;
    using Words = NarrowWords<V, 2>;
    using Scales = HalfScales<V>;

    static std::uint32_t values_at(const Source& source, int column) {
        return word_at(&source.qs[(column / 128 * 32) + (column % 32)]) >> (column % 128 / 32 * 2);
    }
};

template <typename V>
struct Iq4NlCoding {
    static constexpr int kColumns = 32, kBias = kByteBias<V>, kLargest = 127;
    using Source = block_iq4_nl;
    using Words = TableWords<V, kvalues_iq4nl, kBias>;
    using Scales = HalfScales<V>;

    static std::uint32_t values_at(const Source& source, int column) { return nibbles_at(source.qs, column); }
};

template <typename V>
struct Mxfp4Coding {
    static constexpr int kColumns = 32, kLargest = 12, kBias = V::kSignedWeights ? 0 : kLargest;
    using Source = block_mxfp4;
    using Words = TableWords<V, kvalues_mxfp4, kBias>;

    struct Scales {
        PerRow<std::int8_t> exponents;

        /// The two smallest scales are below any normal float, and become zero.
        void set(const Source& source, int row) {
            exponents[row] = static_cast<std::int8_t>(std::max(source.e - 128, -127));
        }
        [[nodiscard]] V::Floats scale(int vector) const {
            return V::power_of_two(V::widen(rows_of(exponents, vector)));
        }
    };

    static std::uint32_t values_at(const Source& source, int column) { return nibbles_at(source.qs, column); }
};

}  // namespace reame::kernels
