#pragma once

#include "kernels/panel.h"

#ifdef __aarch64__
#include "kernels/neon_products.h"
#else

namespace reame::kernels {

template <typename V, int Word>
PanelInts<V> word_of(const auto& strip) {
    PanelInts<V> word;
    unroll<kPanelVectors>([&](int vector) { word[vector] = strip.template get<Word>(vector); });
    return word;
}

/// Multiplies `Count` of a strip's words, from `First` on, by a tile of tokens. `bytes_of(token)` points at
/// the token's values for that strip. Each partial sum begins as `start(token, vector)`, and ends in
/// `use(token, vector, partial)`. The `Prefetches` are spread over the work.
template <typename V, int Tokens, int First, int Count, int Prefetches>
void multiply_bytes(const auto& strip, const auto& bytes_of, auto& ahead, const auto& start,
                    const auto& use) {
    static_assert(Prefetches <= Count);
    std::array<PanelInts<V>, Tokens> partials;
    for_tile<Tokens>([&](int token, int vector) { partials[token][vector] = start(token, vector); });
    const auto step = [&](const PanelInts<V>& weights, int word) {
        add_products<V, V::dot_bytes>(partials, weights,
                                      [&](int token) { return bytes_of(token) + (4 * word); });
    };
    unroll<Count>([&](auto i) {
        constexpr int kWord = First + decltype(i)::value;
        if constexpr (i < Prefetches) ahead.template run<1>();
        step(word_of<V, kWord>(strip), kWord);
    });
    for_tile<Tokens>([&](int token, int vector) { use(token, vector, partials[token][vector]); });
}

}  // namespace reame::kernels

#endif
