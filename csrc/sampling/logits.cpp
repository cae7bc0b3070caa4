#include "sampling/logits.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

namespace reame {

// Few runs hold a new maximum, and ruling one out vectorises.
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
        throw std::runtime_error(
            "no token can come next: the model's output is not a number, or the grammar allows none");
    return static_cast<Token>(best);
}

float confidence(std::span<const float> logits, Token likeliest) {
    // A quarter of a million logits this far below the highest add up to less than a thousandth of it.
    constexpr float kNegligible = -20;
    const float highest = logits[likeliest];
    float total = 0;
    for (const float logit : logits) {
        if (logit - highest > kNegligible) total += std::exp(logit - highest);
    }
    return 1 / total;
}

double log_sum_exp(std::span<const float> logits) {
    // A quarter of a million logits this far below the highest add a few millionths to the result.
    constexpr float kNegligible = -25;
    const float highest = logits[likeliest(logits)];
    double total = 0;
    for (const float logit : logits) {
        if (logit - highest > kNegligible) total += std::exp(logit - highest);
    }
    return highest + std::log(total);
}

}  // namespace reame
