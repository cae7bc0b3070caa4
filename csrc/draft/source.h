#pragma once

#include <optional>

#include "model/backend.h"

namespace reame {

/// A guess at the next token, with its evidence. `Odds` learns what such evidence is worth.
struct Guess {
    Token token = 0;
    int matched = 0;  ///< How many of the context's last tokens were seen before, followed by `token`.
    int support = 1;  ///< How many occasions the guess rests on.
    float share = 1;  ///< The part of them that agrees with it.
};

/// Matches are followed this far. A longer one predicts no better.
inline constexpr int kLongestMatch = 32;

/// Something that can guess a sequence's next token. A wrong guess costs time and nothing else.
class DraftSource {
public:
    DraftSource() = default;
    DraftSource(const DraftSource&) = delete;
    DraftSource& operator=(const DraftSource&) = delete;
    virtual ~DraftSource() = default;

    /// `context` is the prompt, what was generated, and the draft so far.
    [[nodiscard]] virtual std::optional<Guess> guess(std::span<const Token> context) const = 0;
};

/// How many tokens two lines have in common at their ends, up to `kLongestMatch`.
[[nodiscard]] inline int common_suffix(std::span<const Token> a, std::span<const Token> b) {
    int length = 0;
    for (auto i = a.rbegin(), j = b.rbegin(); i != a.rend() && j != b.rend() && *i == *j; ++i, ++j) {
        if (++length == kLongestMatch) break;
    }
    return length;
}

}  // namespace reame
