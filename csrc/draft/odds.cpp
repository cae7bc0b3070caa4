#include "draft/odds.h"

#include <algorithm>
#include <array>

namespace reame {
namespace {

// The prior counts as this many observations.
constexpr double kPriorWeight = 4;
// A tally remembers about its last fifty cases, so that it follows a change of workload.
constexpr double kRetained = 1 - (1 / Odds::kLargestTally);

constexpr std::array kMatchSteps{2, 3, 4, 6, 10, 16};
constexpr std::array kSupportSteps{2, 4};
constexpr std::array kShareSteps{0.25F, 0.45F, 0.7F, 0.93F};
constexpr std::size_t kStandings = 4;
constexpr std::size_t kKinds =
    (kMatchSteps.size() + 1) * (kSupportSteps.size() + 1) * (kShareSteps.size() + 1) * kStandings;

/// Guesses of one kind share a tally.
std::size_t kind(const Guess& guess, Odds::Standing standing) {
    auto index = static_cast<std::size_t>(standing);
    const auto add_grade = [&](auto value, const auto& steps) {
        index = (index * (steps.size() + 1)) + (std::ranges::upper_bound(steps, value) - steps.begin());
    };
    add_grade(guess.matched, kMatchSteps);
    add_grade(guess.support, kSupportSteps);
    add_grade(guess.share, kShareSteps);
    return index;
}

double prior(const Guess& guess, Odds::Standing standing) {
    double evidence = guess.logits.empty() ? guess.matched + std::min(guess.support - 1, 4) : kLongestMatch;
    if (standing == Odds::Standing::kSeconded) evidence *= 2;
    if (standing == Odds::Standing::kOutmatched) evidence /= 2;
    return guess.share * evidence / (evidence + 3);
}

}  // namespace

Odds::Odds() : tallies_(2 * kKinds) {}

float Odds::chance(const Guess& guess, Standing standing) const {
    const auto tally = std::span(tallies_).subspan(2 * kind(guess, standing), 2);
    return static_cast<float>(
        std::min(1.0, (tally[0] + (kPriorWeight * prior(guess, standing))) / (tally[1] + kPriorWeight)));
}

void Odds::record(const Guess& guess, Standing standing, bool right) {
    const auto tally = std::span(tallies_).subspan(2 * kind(guess, standing), 2);
    tally[0] = (tally[0] * kRetained) + (right ? 1 : 0);
    tally[1] = (tally[1] * kRetained) + 1;
}

}  // namespace reame
