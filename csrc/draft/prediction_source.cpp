#include "draft/prediction_source.h"

#include <algorithm>
#include <cstdlib>

namespace reame {

std::optional<Guess> PredictionSource::guess(const DraftContext& context) {
    const auto answer = context.tokens.subspan(std::min(prompt_length_, context.tokens.size()));
    const std::span<const Token> prediction = prediction_;
    if (answer.size() < prediction.size() && std::ranges::equal(answer, prediction.first(answer.size()))) {
        return Guess{.token = prediction[answer.size()], .matched = kLongestMatch};
    }

    // Of the longest matches, the one nearest to where an unchanged answer would be.
    std::pair<int, std::ptrdiff_t> best{0, 0};
    std::optional<Guess> guess;
    for (std::ptrdiff_t next = 1; next < std::ssize(prediction); ++next) {
        const std::pair rank(common_suffix(prediction.first(next), answer),
                             -std::abs(next - std::ssize(answer)));
        if (rank > best && rank.first > 0) {
            best = rank;
            guess = Guess{.token = prediction[next], .matched = rank.first};
        }
    }
    return guess;
}

}  // namespace reame
