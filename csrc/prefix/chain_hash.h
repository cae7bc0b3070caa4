#pragma once

#include <array>
#include <span>

#include "model/backend.h"

namespace reame {

/// Names a prefix: where its chain began, and every token since.
using Key = std::array<std::uint8_t, 32>;

/// SHA-256 of the parent's key followed by the tokens, each as 4 little-endian bytes.
[[nodiscard]] Key chain_hash(const Key& parent, std::span<const Token> tokens);

/// `root`, then the key of each whole block of `tokens`. Element i is the parent of block i.
[[nodiscard]] std::vector<Key> chain_keys(const Key& root, std::span<const Token> tokens, int block_tokens);

/// Equal for two models exactly when their tokens mean the same.
[[nodiscard]] Key vocabulary_key(const Vocabulary& vocabulary);

/// How many leading tokens two lines have in common.
[[nodiscard]] int common_prefix(std::span<const Token> a, std::span<const Token> b);

}  // namespace reame
