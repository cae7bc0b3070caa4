#pragma once

#include <map>
#include <unordered_map>

#include "model/backend.h"

namespace reame {

struct SamplingOptions {
    float temperature = 1;  ///< Zero is greedy.
    int top_k = 0;          ///< Zero keeps every token.
    float top_p = 1;
    float min_p = 0;
    float presence_penalty = 0;
    float frequency_penalty = 0;
    float repeat_penalty = 1;
    std::map<Token, float> logit_bias;
    std::uint64_t seed = 0;
};

/// Chooses the tokens of one generation: bias and penalties, then temperature, top-k, top-p and min-p.
///
/// The random number behind a token depends only on the seed and on how many tokens came before it. A
/// draft is accepted when it equals this draw and is otherwise replaced by it, so drafting changes
/// neither the distribution nor, under one seed, the text.
class Sampler {
public:
    explicit Sampler(SamplingOptions options) : options_(std::move(options)) {}

    /// Draws the token that follows `context`, and counts it as generated.
    [[nodiscard]] Token draw(std::span<const float> logits, std::span<const Token> context);

private:
    struct Candidate {
        Token token;
        float weight;
    };

    [[nodiscard]] std::span<const float> adjust(std::span<const float> logits,
                                                std::span<const Token> context);
    [[nodiscard]] Token sample(std::span<const float> logits, float highest);
    static std::span<Candidate> keep_top_k(std::span<Candidate> candidates, int count);
    static std::span<Candidate> keep_top_p(std::span<Candidate> candidates, double share);

    SamplingOptions options_;
    std::uint64_t drawn_ = 0;
    std::unordered_map<Token, int> generated_;
    std::vector<float> adjusted_;
    std::vector<Candidate> candidates_;
};

}  // namespace reame
