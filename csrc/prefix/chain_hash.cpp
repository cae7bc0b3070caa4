#include "prefix/chain_hash.h"

#include <hash/hash.h>

#include <algorithm>
#include <bit>
#include <stdexcept>

namespace reame {

static_assert(std::endian::native == std::endian::little, "stored keys and tokens are little-endian");

Key chain_hash(const Key& parent, std::span<const Token> tokens) {
    const auto* token_bytes = reinterpret_cast<const std::uint8_t*>(tokens.data());
    Bytes message(parent.size() + tokens.size_bytes());
    std::copy_n(token_bytes, tokens.size_bytes(), std::ranges::copy(parent, message.begin()).out);
    return hash_sha256(message.data(), message.size());
}

std::vector<Key> chain_keys(const Key& root, std::span<const Token> tokens, int block_tokens) {
    if (block_tokens <= 0) throw std::invalid_argument("a block holds at least one token");
    std::vector<Key> keys{root};
    for (; std::ssize(tokens) >= block_tokens; tokens = tokens.subspan(block_tokens)) {
        keys.push_back(chain_hash(keys.back(), tokens.first(block_tokens)));
    }
    return keys;
}

Key vocabulary_key(const Vocabulary& vocabulary) {
    std::string message;
    for (const auto& entry : vocabulary.entries)
        message += std::to_string(entry.piece.size()) + ':' + entry.piece;
    return hash_sha256(message.data(), message.size());
}

int common_prefix(std::span<const Token> a, std::span<const Token> b) {
    return static_cast<int>(std::ranges::mismatch(a, b).in1 - a.begin());
}

}  // namespace reame
