#include "sampling/sampler.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

#include "sampling/logits.h"

namespace reame {
namespace {

// How far back `repeat_penalty` looks, as in llama.cpp.
constexpr std::size_t kRepeatWindow = 64;
// e^-30 of the likeliest token: a million such tokens together weigh less than a float can add to it.
constexpr float kNegligibleLogWeight = -30;

/// The finaliser of SplitMix64.
std::uint64_t mix(std::uint64_t x) {
    x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27U)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31U);
}

/// A number in [0, 1) that is a function of its arguments alone.
double uniform(std::uint64_t seed, std::uint64_t position) {
    return std::ldexp(static_cast<double>(mix(mix(seed) + ((position + 1) * 0x9e3779b97f4a7c15U)) >> 11U),
                      -53);
}

double total_weight(std::span<const Candidate> candidates) {
    double total = 0;
    for (const auto& candidate : candidates) total += candidate.weight;
    return total;
}

std::span<Candidate> keep_from(std::span<Candidate> candidates, double least) {
    const auto light =
        std::ranges::remove_if(candidates, [least](const auto& c) { return c.weight < least; });
    return {candidates.begin(), light.begin()};
}

constexpr auto heavier = [](const auto& a, const auto& b) {
    return a.weight != b.weight ? a.weight > b.weight : a.token < b.token;
};

std::span<Candidate> keep_top_k(std::span<Candidate> candidates, int count) {
    if (count == 0 || count >= std::ssize(candidates)) return candidates;
    std::ranges::nth_element(candidates, candidates.begin() + count, heavier);
    return candidates.first(count);
}

/// The fewest heaviest candidates that reach `share` of the weight. Bisects, in linear time in all.
std::span<Candidate> keep_top_p(std::span<Candidate> candidates, double share) {
    if (share >= 1) return candidates;
    const double total = total_weight(candidates);
    // However many are lighter than this, together they fit in the share that is left out.
    const double least = std::min(1.0, (1 - share) * total / static_cast<double>(candidates.size()));
    candidates = keep_from(candidates, least);

    double missing = share * total;
    auto open = candidates;  // The last candidate to keep lies here; all before it are kept.
    while (open.size() > 1) {
        const auto heavy = open.first(open.size() / 2);
        std::ranges::nth_element(open, heavy.end(), heavier);
        if (const double weight = total_weight(heavy); weight >= missing) {
            open = heavy;
        } else {
            missing -= weight;
            open = open.subspan(heavy.size());
        }
    }
    return {candidates.data(), open.data() + 1};
}

Token pick(std::span<const Candidate> candidates, double uniform) {
    double remaining = uniform * total_weight(candidates);
    for (const auto& [token, weight] : candidates) {
        remaining -= weight;
        if (remaining < 0) return token;
    }
    return candidates.back().token;
}

}  // namespace

Token Sampler::draw(std::span<const float> logits, std::span<const Token> context, Constraint* constraint,
                    const Proposal* proposal) {
    logits = adjust(logits, context);
    Token token = likeliest(logits);
    // A greedy choice that is allowed needs no mask, which can cost as much as a pass.
    if (constraint != nullptr && !(greedy() && constraint->advance(token))) {
        if (logits.data() != adjusted_.data()) adjusted_.assign(logits.begin(), logits.end());
        constraint->mask(adjusted_);
        token =
            greedy() ? likeliest(adjusted_) : pick(distribution(adjusted_), uniform(options_.seed, drawn_));
        if (!constraint->advance(token))
            throw std::runtime_error("the grammar refused a token that it had allowed");
    } else if (!greedy()) {
        const auto candidates = distribution(logits);
        token = proposal != nullptr ? judge(*proposal, candidates, logits.size())
                                    : pick(candidates, uniform(options_.seed, drawn_));
    }
    ++generated_[token];
    ++drawn_;
    return token;
}

Proposal Sampler::propose(std::span<const float> logits, std::span<const Token> context) {
    const auto candidates = distribution(adjust(logits, context));
    return {pick(candidates, next_uniform()), {candidates.begin(), candidates.end()}};
}

/// Keeps a proposed token with probability min(1, p / q), and otherwise draws from what p has in excess of
/// q. Together that is a draw from p (Leviathan et al., Chen et al., 2023).
Token Sampler::judge(const Proposal& proposal, std::span<Candidate> target, std::size_t vocabulary_size) {
    proposed_.assign(vocabulary_size, 0);
    for (const auto& [token, weight] : proposal.distribution) proposed_[token] = weight;

    const auto own = std::ranges::find(target, proposal.token, &Candidate::token);
    if (own != target.end() && next_uniform() * proposed_[proposal.token] < own->weight)
        return proposal.token;
    for (auto& [token, weight] : target) weight -= proposed_[token];
    const auto excess = keep_from(target, std::numeric_limits<float>::min());
    return excess.empty() ? proposal.token : pick(excess, next_uniform());  // Empty only if p is q.
}

double Sampler::next_uniform() { return uniform(~options_.seed, side_draws_++); }

std::span<const float> Sampler::adjust(std::span<const float> logits, std::span<const Token> context) {
    const auto& o = options_;
    if (o.logit_bias.empty() && o.repeat_penalty == 1 && o.presence_penalty == 0 &&
        o.frequency_penalty == 0) {
        return logits;
    }
    adjusted_.assign(logits.begin(), logits.end());
    for (const Token token : context.last(std::min(kRepeatWindow, context.size()))) {
        const float logit = logits[token];
        adjusted_[token] = logit > 0 ? logit / o.repeat_penalty : logit * o.repeat_penalty;
    }
    for (const auto& [token, count] : generated_) {
        adjusted_[token] -= o.presence_penalty + (o.frequency_penalty * static_cast<float>(count));
    }
    for (const auto& [token, bias] : o.logit_bias) {
        if (token < std::ssize(adjusted_)) adjusted_[token] += bias;  // A draft model may have fewer tokens.
    }
    return adjusted_;
}

/// The tokens that the options leave, with their probabilities.
std::span<Candidate> Sampler::distribution(std::span<const float> logits) {
    const float highest = logits[likeliest(logits)];
    const float lowest = highest + (kNegligibleLogWeight * options_.temperature);
    candidates_.clear();
    for (Token token = 0; token < std::ssize(logits); ++token) {
        if (logits[token] >= lowest) {
            candidates_.push_back({token, std::exp((logits[token] - highest) / options_.temperature)});
        }
    }

    std::span<Candidate> kept = keep_top_p(keep_top_k(candidates_, options_.top_k), options_.top_p);
    kept = keep_from(kept, options_.min_p);  // The likeliest token weighs 1.

    const auto total = static_cast<float>(total_weight(kept));
    for (Candidate& candidate : kept) candidate.weight /= total;
    return kept;
}

}  // namespace reame
