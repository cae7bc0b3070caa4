#include "sampling/sampler.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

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

/// The first of the highest logits. Few runs hold a new maximum, and ruling one out vectorises.
Token likeliest(std::span<const float> logits) {
    constexpr std::size_t kRun = 64;
    float highest = -std::numeric_limits<float>::infinity();
    std::size_t best = 0;
    for (std::size_t start = 0; start < logits.size(); start += kRun) {
        const auto run = logits.subspan(start, std::min(kRun, logits.size() - start));
        int higher = 0;
        for (const float logit : run) higher += logit > highest ? 1 : 0;
        for (std::size_t i = 0; higher > 0 && i < run.size(); ++i) {
            if (run[i] > highest) {
                highest = run[i];
                best = start + i;
            }
        }
    }
    if (!std::isfinite(highest))
        throw std::runtime_error("the model's output is not a number; its file may be damaged");
    return static_cast<Token>(best);
}

double total_weight(const auto& candidates) {
    double total = 0;
    for (const auto& candidate : candidates) total += candidate.weight;
    return total;
}

template <typename Candidate>
std::span<Candidate> keep_from(std::span<Candidate> candidates, double least) {
    const auto light =
        std::ranges::remove_if(candidates, [least](const auto& c) { return c.weight < least; });
    return {candidates.begin(), light.begin()};
}

constexpr auto heavier = [](const auto& a, const auto& b) {
    return a.weight != b.weight ? a.weight > b.weight : a.token < b.token;
};

}  // namespace

Token Sampler::draw(std::span<const float> logits, std::span<const Token> context) {
    logits = adjust(logits, context);
    Token token = likeliest(logits);
    if (options_.temperature > 0) token = sample(logits, logits[token]);
    ++generated_[token];
    ++drawn_;
    return token;
}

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
    for (const auto& [token, bias] : o.logit_bias) adjusted_[token] += bias;
    return adjusted_;
}

Token Sampler::sample(std::span<const float> logits, float highest) {
    const float lowest = highest + (kNegligibleLogWeight * options_.temperature);
    candidates_.clear();
    for (Token token = 0; token < std::ssize(logits); ++token) {
        if (logits[token] >= lowest) {
            candidates_.push_back({token, std::exp((logits[token] - highest) / options_.temperature)});
        }
    }

    std::span<Candidate> kept = keep_top_p(keep_top_k(candidates_, options_.top_k), options_.top_p);
    kept = keep_from(kept, options_.min_p);  // The likeliest token weighs 1.

    double remaining = uniform(options_.seed, drawn_) * total_weight(kept);
    for (const auto& [token, weight] : kept) {
        remaining -= weight;
        if (remaining < 0) return token;
    }
    return kept.back().token;
}

std::span<Sampler::Candidate> Sampler::keep_top_k(std::span<Candidate> candidates, int count) {
    if (count == 0 || count >= std::ssize(candidates)) return candidates;
    std::ranges::nth_element(candidates, candidates.begin() + count, heavier);
    return candidates.first(count);
}

/// The fewest heaviest candidates that reach `share` of the weight. Bisects, in linear time in all.
std::span<Sampler::Candidate> Sampler::keep_top_p(std::span<Candidate> candidates, double share) {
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

}  // namespace reame
