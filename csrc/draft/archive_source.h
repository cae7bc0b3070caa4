#pragma once

#include <mutex>

#include "draft/ngram_trie.h"

namespace reame {

/// Guesses from past generations. Any thread may add to it while the engine reads.
class ArchiveSource final : public DraftSource {
public:
    /// It remembers at least the newest half of `token_budget`, and about all of it at the most.
    explicit ArchiveSource(std::size_t token_budget) : token_budget_(token_budget) {}

    void add(std::span<const Token> context, std::span<const Token> text);
    [[nodiscard]] std::string_view name() const override { return "archive"; }
    [[nodiscard]] std::optional<Guess> guess(const DraftContext& context) override;

private:
    std::size_t token_budget_;
    mutable std::mutex mutex_;
    // A trie cannot unlearn, so old text is forgotten a whole trie at a time.
    NgramTrie newer_;
    NgramTrie older_;
};

}  // namespace reame
