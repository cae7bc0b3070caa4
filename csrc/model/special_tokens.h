#pragma once

#include <bitset>
#include <unordered_map>

#include "model/backend.h"

struct llama_vocab;

namespace reame {

/// The tokens that are matched whole before a text is split into words. Most are markers, which give a
/// conversation its structure. The rest are ordinary text, such as runs of spaces.
///
/// llama.cpp's own search takes quadratic time, and cannot be told to leave a user-defined marker as text.
class SpecialTokens {
public:
    /// Its range includes any whitespace that the token swallows.
    struct Match {
        std::size_t begin;
        std::size_t end;
        Token token;
    };

    /// Makes llama.cpp match none of them unless it is asked to parse markers. Once, as the model is loaded.
    static void take_over(const llama_vocab* vocab);

    explicit SpecialTokens(const llama_vocab* vocab);

    /// What llama.cpp would match, in order, except the markers that touch a byte which is `literal`.
    [[nodiscard]] std::vector<Match> find(std::string_view text, const std::vector<bool>& literal) const;
    [[nodiscard]] bool starts_with_marker(std::string_view text) const;
    [[nodiscard]] bool is_marker(Token token) const { return markers_[token]; }

private:
    static constexpr int kNone = -1;

    struct Entry {
        Token token;
        std::size_t size;
        bool strips_left;
        bool strips_right;
        int shorter = kNone;  ///< The longest other entry with which it starts.
    };

    [[nodiscard]] static Match take(const Entry& entry, std::string_view text, std::size_t begin,
                                    std::vector<bool>& taken);
    void add_to_trie(std::string_view text, int entry);
    /// The longest entry with which `text` starts.
    [[nodiscard]] int longest(std::string_view text) const;

    std::vector<Entry> entries_;  ///< The longest first, which is their order of precedence.
    std::vector<bool> markers_;   ///< By token.
    std::bitset<256> first_bytes_;
    std::unordered_map<std::uint64_t, std::uint32_t> children_;  ///< By node and byte. The root is node 0.
    std::vector<int> entry_at_{kNone};                           ///< By node.
};

}  // namespace reame
