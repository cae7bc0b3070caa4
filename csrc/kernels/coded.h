#pragma once

#include "kernels/narrow_words.h"

namespace reame::kernels {

/// How a format stores the blocks of a coding. A strip is as many columns as one `Words` holds.
template <typename Coding>
struct Coded {
    using Source = Coding::Source;
    using Words = Coding::Words;
    static constexpr int kColumns = Coding::kColumns;
    static constexpr int kStrips = kColumns / 4 / Words::kWords;
    /// For the words of a strip. One more covers its share of the scales.
    static constexpr int kStripPrefetches = sizeof(Words) / sizeof(PanelWords);

    struct Packed {
        Coding::Scales scales;
        std::array<Words, kStrips> weights;
    };

    static void pack(const Source& source, int row, Packed& packed) {
        packed.scales.set(source, row);
        set_weights(packed.weights, row, [&](int column) { return Coding::values_at(source, column); });
    }

    static Source source_of(const Packed& packed, int row)
        requires requires { packed.weights[0].word_of(0, 0); }
    {
        return Coding::source_of(packed.scales, row,
                                 [&](int column) { return weights_at(packed.weights, row, column); });
    }
};

/// An `InPlace` for formats whose scales must be unpacked first.
template <typename Packed, typename Scales>
struct WeightsInPlace {
    const decltype(Packed::weights)& weights;
    Scales scales;

    explicit WeightsInPlace(const Packed& packed) : weights(packed.weights) { scales.unpack(packed.scales); }
};

}  // namespace reame::kernels
