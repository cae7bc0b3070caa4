#pragma once

#include <memory>

#include "draft/odds.h"

namespace reame {

using DraftSources = std::vector<std::shared_ptr<DraftSource>>;

struct Draft {
    Tokens tokens;
    /// For each token, the chance that it and all before it are accepted. Never rising.
    std::vector<float> chances;

    void resize(std::size_t length) {
        tokens.resize(length);
        chances.resize(length);
    }
};

/// Builds drafts a token at a time from whichever source has the best odds, so that one draft can take a
/// key from the archive and its value from the document. Sources are told apart by their place in the list.
class Drafter {
public:
    explicit Drafter(const Vocabulary& vocabulary) : vocabulary_(vocabulary) {}

    [[nodiscard]] Draft draft(const DraftSources& sources, std::span<const Token> context, int longest) const;

    /// Scores every source against the token that really followed `context`, drafted or not. The odds
    /// so keep up even while nothing is worth drafting.
    void learn(const DraftSources& sources, std::span<const Token> context, Token truth);

private:
    [[nodiscard]] std::vector<Odds::Case> consult(const DraftSources& sources,
                                                  std::span<const Token> context) const;

    const Vocabulary& vocabulary_;
    Odds odds_;
};

}  // namespace reame
