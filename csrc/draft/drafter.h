#pragma once

#include <memory>

#include "draft/draft.h"

namespace reame {

/// When several guess the same token, the first of them gets the credit.
using DraftSources = std::vector<std::shared_ptr<DraftSource>>;

/// Builds drafts a token at a time from whichever source has the best odds, so that one draft can take a
/// key from the archive and its value from the document.
class Drafter {
public:
    struct Input {
        const DraftSources& sources;
        DraftContext context;
        int longest = 0;
        int tokens_left = 0;
        Constraint* constraint = nullptr;  ///< Is left as it was found.
        Sampler* sampler = nullptr;        ///< Given when a model's guesses may be sampled.
    };

    Drafter(const Vocabulary& vocabulary, Experience experience)
        : vocabulary_(vocabulary), experience_(std::move(experience)) {}

    [[nodiscard]] Draft draft(const Input& input, const Prices& prices);

    /// Scores all that was offered for a place in a draft, taken or not, against the token that came. The
    /// odds so keep up even while nothing is worth drafting.
    static void learn(const Draft& draft, int place, Token truth);
    /// Reports a pass.
    void observe(double seconds);
    [[nodiscard]] Experience experience() const;

private:
    void extend(Draft& draft, const Input& input, const Prices& prices);
    [[nodiscard]] std::vector<Offer> gather(const Input& input, const DraftContext& context, float chance,
                                            const Prices& prices);
    void offer(std::vector<Offer>& offers, SourceStats& source, const std::optional<Guess>& guess,
               Constraint* constraint) const;
    [[nodiscard]] SourceStats& stats_of(std::string_view name);

    const Vocabulary& vocabulary_;
    Experience experience_;  ///< As it was at the start.
    std::map<std::string, SourceStats, std::less<>> stats_;
};

}  // namespace reame
