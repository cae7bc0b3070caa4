#pragma once

#include <unordered_map>

#include "sampling/constraint.h"
#include "sampling/options.h"

namespace reame {

struct Candidate {
    Token token;
    float weight;
};

/// A drafted token, and the distribution that it was sampled from.
struct Proposal {
    Token token;
    std::vector<Candidate> distribution;
};

/// Chooses the tokens of one generation: bias, penalties and the constraint, then temperature, top-k, top-p
/// and min-p.
///
/// The random number behind a token depends only on the seed and on how many tokens came before it. A
/// draft is accepted when it equals this draw and is otherwise replaced by it, so drafting changes
/// neither the distribution nor, under one seed, the text. Where the text need not repeat, a sampled draft
/// is judged by its distribution instead, which accepts more often.
class Sampler {
public:
    explicit Sampler(SamplingOptions options) : options_(std::move(options)) {}

    /// Draws the token that follows `context`, counts it as generated, and advances `constraint` over it.
    [[nodiscard]] Token draw(std::span<const float> logits, std::span<const Token> context,
                             Constraint* constraint = nullptr, const Proposal* proposal = nullptr);

    [[nodiscard]] bool takes_proposals() const { return !greedy() && !options_.repeatable; }
    /// Samples a draft model's logits as it would the model's own.
    [[nodiscard]] Proposal propose(std::span<const float> logits, std::span<const Token> context);

private:
    [[nodiscard]] bool greedy() const { return options_.temperature == 0; }
    [[nodiscard]] std::span<const float> adjust(std::span<const float> logits,
                                                std::span<const Token> context);
    [[nodiscard]] std::span<Candidate> distribution(std::span<const float> logits);
    [[nodiscard]] Token judge(const Proposal& proposal, std::span<Candidate> target,
                              std::size_t vocabulary_size);
    /// From a stream of its own, whose use depends on timing.
    [[nodiscard]] double next_uniform();

    SamplingOptions options_;
    std::uint64_t drawn_ = 0;
    std::uint64_t side_draws_ = 0;
    std::unordered_map<Token, int> generated_;
    std::vector<float> adjusted_;
    std::vector<float> proposed_;
    std::vector<Candidate> candidates_;
};

}  // namespace reame
