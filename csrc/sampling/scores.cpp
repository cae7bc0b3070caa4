#include "sampling/scores.h"

#include <algorithm>
#include <ranges>

#include "sampling/logits.h"

namespace reame {

void Scores::add(Token token, std::span<const float> logits, const Scoring& scoring) {
    const double normaliser = log_sum_exp(logits);
    const auto logprob = [&](Token each) { return static_cast<float>(logits[each] - normaliser); };

    Tokens others(std::min<std::size_t>(scoring.likeliest, logits.size()));
    // Ties go to the lowest id, as they do in a greedy draw.
    std::ranges::partial_sort_copy(
        std::views::iota(Token{0}, static_cast<Token>(logits.size())), others,
        [&](Token a, Token b) { return logits[a] > logits[b] || (logits[a] == logits[b] && a < b); });

    tokens.push_back(token);
    logprobs.push_back(logprob(token));
    for (const Token other : others) {
        other_tokens.push_back(other);
        other_logprobs.push_back(logprob(other));
    }
}

}  // namespace reame
