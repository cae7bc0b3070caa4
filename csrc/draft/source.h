#pragma once

#include <optional>

#include "prefix/chain_hash.h"
#include "sampling/logits.h"

namespace reame {

struct DraftContext {
    std::span<const Token> tokens;  ///< The prompt, what was generated, and the draft so far.
    int drafted = 0;                ///< How many of the last tokens are the draft.
    Slot slot = -1;                 ///< Where the model holds the sequence.
    Key space{};  ///< What a source computes for one context may serve only others of the same space.
};

/// A guess at the next token, with its evidence. `Calibration` learns what such evidence is worth.
struct Guess {
    Token token = 0;
    int matched = 0;  ///< How many of the context's last tokens were seen before, followed by `token`.
    int support = 1;  ///< How many occasions the guess rests on.
    float share = 1;  ///< The part of them that agrees with it; from a model, the token's probability.
    /// From a model, the logits whose highest is `token`. Valid until the source's next guess.
    // NOLINTNEXTLINE(readability-redundant-member-init): without it, GCC warns wherever it is left out.
    std::span<const float> logits{};
};

[[nodiscard]] inline Guess guess_from(std::span<const float> logits) {
    const Token token = likeliest(logits);
    return {.token = token, .share = confidence(logits, token), .logits = logits};
}

/// Matches are followed this far. A longer one predicts no better.
inline constexpr int kLongestMatch = 32;

/// Something that can guess a sequence's next token. A wrong guess costs time and nothing else.
/// The engine's thread alone asks for guesses, in any order, and times each.
class DraftSource {
public:
    DraftSource() = default;
    DraftSource(const DraftSource&) = delete;
    DraftSource& operator=(const DraftSource&) = delete;
    virtual ~DraftSource() = default;

    /// What its statistics and its metrics are kept under.
    [[nodiscard]] virtual std::string_view name() const = 0;
    [[nodiscard]] virtual std::optional<Guess> guess(const DraftContext& context) = 0;
    /// How many tokens, besides the last, it would have to catch up on before it could guess.
    [[nodiscard]] virtual int backlog(const DraftContext& /*context*/) const { return 0; }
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
