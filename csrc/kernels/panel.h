#pragma once

#define GGML_COMMON_DECL_CPP
#define GGML_COMMON_IMPL_CPP
#include <ggml-common.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "kernels/isa.h"
#include "kernels/unroll.h"

// What the weight formats share. A matrix is stored as panels of consecutive rows, one row to a lane, so
// that one instruction multiplies a word of activations into all of them and no sum crosses lanes.
//
// A format is a class template over the instruction set, with:
//   Source, kColumns   ggml's block, and how many weights it holds
//   Input              a block of activations
//   Packed, pack       that block of every row of a panel, as it is stored: no larger than in ggml,
//                      and zero before `pack`
//   source_of          undoes `pack`; only in Q8_0 and Q6_K, which llama.cpp gives tied embeddings
//   Unpacked, unpack   the same, ready to multiply; made once for many tokens
//   InPlace            made from `Packed` to stand in for `Unpacked`: a word is unpacked as it is multiplied
//   multiply<Tokens>   adds the block's products to each token's sums, and calls `Prefetcher::run`
//                      for as many `PanelWords` as `Packed` has room for

namespace reame::kernels {

/// Two vectors halve the loads of activations, which would outnumber the multiplications. A taller panel
/// would be read in longer bursts, which stall a narrow pass.
constexpr int kPanelRows = std::max(16, 2 * Isa::kLanes);
constexpr int kPanelVectors = kPanelRows / Isa::kLanes;
constexpr int kTileTokens = Isa::kSums / kPanelVectors;

constexpr std::int64_t panels_of(std::int64_t rows) { return divide_up(rows, kPanelRows); }

/// A value for each row of a panel: as it is stored, and in vectors.
template <typename T>
using PerRow = std::array<T, kPanelRows>;
using PanelWords = PerRow<std::uint32_t>;
template <typename V>
using PanelInts = std::array<typename V::Ints, kPanelVectors>;
template <typename V>
using PanelFloats = std::array<typename V::Floats, kPanelVectors>;

template <typename T>
const T* rows_of(const PerRow<T>& stored, int vector) {
    return stored.data() + (std::ptrdiff_t{vector} * Isa::kLanes);
}

template <typename V, typename T>
auto load_rows(const PerRow<T>& stored, int vector) {
    return V::load(rows_of(stored, vector));
}

/// Where a word of a row's weights is stored.
struct Seat {
    int row;
    int word;
};

/// With paired rows, two words of a vector's four rows become eight bytes of its first two, and of its last
/// two.
constexpr Seat seat_of(int row, int word) {
    if (!Isa::kPairedRows) return {.row = row, .word = word};
    return {.row = (row / 4 * 4) + (row % 2 * 2) + (word % 2), .word = (word / 2 * 2) + (row / 2 % 2)};
}

inline std::uint32_t word_at(const void* bytes) { return value_at<std::uint32_t>(bytes); }
inline void set_word(void* bytes, std::uint32_t word) { std::memcpy(bytes, &word, sizeof(word)); }

/// Fetches weights ahead of their use, a few lines at a time. Fetched in one burst, they would stall the
/// arithmetic that is meant to hide them.
struct Prefetcher {
    static constexpr int kLines = sizeof(PanelWords) / kCacheLine;

    const std::byte* next;
    std::ptrdiff_t step;  ///< Less than a line when several tiles of tokens share the work.

    template <int Count>
    void run() {
        unroll<Count * kLines>([&](auto /*line*/) {
            prefetch(next);
            next += step;
        });
    }
};

/// For a caller that fetches the weights itself.
struct NoPrefetcher {
    template <int Count>
    void run() {}
};

// A little more than memory delivers to one core within its latency. Cores with taller panels draw more.
constexpr std::ptrdiff_t kPrefetchBytes = std::ptrdiff_t{3072} * Prefetcher::kLines;

/// Calls `body(token, vector)` for every accumulator of a tile. A body that takes plain integers is
/// unrolled just as well as a generic one, and compiles much sooner.
template <int Tokens, typename Body>
void for_tile(const Body& body) {
    unroll<Tokens * kPanelVectors>([&](int i) { body(i / kPanelVectors, i % kPanelVectors); });
}

/// Calls `body(word, vector)`, with the word as a compile-time constant.
template <int Words, typename Body>
void for_words(const Body& body) {
    unroll<Words>([&](auto word) { unroll<kPanelVectors>([&](int vector) { body(word, vector); }); });
}

/// One step of a tile: sums[token][vector] = dot(sums[token][vector], weights[vector], *word_of(token)).
template <typename V, auto Dot, std::size_t Tokens, typename WordOf>
void add_products(std::array<PanelInts<V>, Tokens>& sums, const PanelInts<V>& weights,
                  const WordOf& word_of) {
    PanelInts<V> held = weights;
    // With wide partial sums no instruction could load them again, and this would only copy them.
    if constexpr (!V::kWidePartials) unroll<kPanelVectors>([&](int i) { held[i] = V::in_register(held[i]); });
    unroll<Tokens>([&](int token) {
        const auto word = V::operand(word_of(token));
        unroll<kPanelVectors>(
            [&](int vector) { sums[token][vector] = Dot(sums[token][vector], held[vector], word); });
    });
}

}  // namespace reame::kernels
