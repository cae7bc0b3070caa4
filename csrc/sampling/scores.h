#pragma once

#include "model/backend.h"

namespace reame {

/// Which tokens to score at each position, beside the one that stands there.
struct Scoring {
    int likeliest = 0;
};

/// The model's own log probabilities, before any temperature, penalty or constraint. A row to a position.
struct Scores {
    Tokens tokens;
    std::vector<float> logprobs;
    Tokens other_tokens;  ///< Those that `Scoring` asks for, row after row.
    std::vector<float> other_logprobs;

    void add(Token token, std::span<const float> logits, const Scoring& scoring);
};

}  // namespace reame
