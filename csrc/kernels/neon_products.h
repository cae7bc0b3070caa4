#pragma once

#include "kernels/panel.h"

// `multiply_bytes` for ARM. A tile's 16 sums fill half of the registers, so it takes the panel's vectors a
// few at a time, and reads a token's bytes 16 at a time.

namespace reame::kernels {

template <typename V, int Tokens, int First, int Count, int Prefetches>
    requires(!V::kPairedRows)
void multiply_bytes(const auto& strip, const auto& bytes_of, auto& ahead, const auto& start,
                    const auto& use) {
    constexpr int kVectors = kPanelVectors / Tokens;  // Enough for the multipliers never to wait.
    ahead.template run<Prefetches>();
    unroll<kPanelVectors / kVectors>([&](int part) {
        std::array<std::array<typename V::Ints, kVectors>, Tokens> partials;
        std::array<typename V::Ints, Tokens> bytes;
        const auto for_partials = [&](const auto& body) {
            unroll<Tokens * kVectors>([&](int i) {
                body(i % Tokens, (part * kVectors) + (i / Tokens), partials[i % Tokens][i / Tokens]);
            });
        };
        for_partials([&](int token, int vector, V::Ints& partial) { partial = start(token, vector); });
        unroll<Count>([&](auto i) {
            constexpr int kWord = First + decltype(i)::value;
            if constexpr (kWord % 4 == 0)
                unroll<Tokens>(
                    [&](int token) { bytes[token] = V::load_anew(bytes_of(token) + (4 * kWord)); });
            for_partials([&](int token, int vector, V::Ints& partial) {
                partial =
                    V::template dot_lane<kWord % 4>(partial, strip.template get<kWord>(vector), bytes[token]);
            });
        });
        for_partials(use);
    });
}

/// Tokens go in pairs, and a last one is paired with itself. See `seat_of` for the weights.
template <typename V, int Tokens, int First, int Count, int Prefetches>
    requires(V::kPairedRows)
void multiply_bytes(const auto& strip, const auto& bytes_of, auto& ahead, const auto& start,
                    const auto& use) {
    constexpr int kPairs = divide_up(Tokens, 2);
    using Two = std::array<typename V::Ints, 2>;
    const auto zipped = [](int pair, const auto& of) {
        const auto first = of(2 * pair);
        return V::zip_halves(first, (2 * pair) + 1 < Tokens ? of((2 * pair) + 1) : first);
    };
    ahead.template run<Prefetches>();
    std::array<std::array<Two, Count / 4>, kPairs> bytes;
    unroll<kPairs * Count / 4>([&](int i) {
        const int word = First + (i / kPairs * 4);
        bytes[i % kPairs][i / kPairs] =
            zipped(i % kPairs, [&](int token) { return V::load_anew(bytes_of(token) + (4 * word)); });
    });
    unroll<kPanelVectors>([&](int vector) {
        std::array<Two, kPairs> partials;
        unroll<kPairs>([&](int pair) {
            partials[pair] = zipped(pair, [&](int token) { return start(token, vector); });
        });
        unroll<Count>([&](auto word) {
            const auto rows = strip.template get<First + decltype(word)::value>(vector);
            unroll<kPairs>([&](int pair) {
                auto& partial = partials[pair][word % 2];
                partial = V::dot_pairs(partial, rows, bytes[pair][word / 4][word / 2 % 2]);
            });
        });
        unroll<Tokens>([&](int token) {
            const auto [low_rows, high_rows] = partials[token / 2];
            use(token, vector, V::zip_halves(low_rows, high_rows)[token % 2]);
        });
    });
}

}  // namespace reame::kernels
