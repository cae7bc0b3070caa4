#include "draft/calibration.h"

#include <algorithm>
#include <array>

namespace reame {
namespace {

// The prior counts as this many observations.
constexpr double kPriorWeight = 6;
constexpr double kBestPrior = 0.97;
// A tally remembers about its last hundred cases, so that it follows a change of workload.
constexpr double kRetained = 1 - (1 / Calibration::kLargestTally);

constexpr std::array kMatchSteps{2, 3, 4, 6, 10, 16};
constexpr std::array kSupportSteps{2, 4};
constexpr std::array kShareSteps{0.25F, 0.45F, 0.7F, 0.93F};
constexpr std::size_t kStandings = 4;
constexpr std::size_t kFamilies = (kMatchSteps.size() + 1) * (kShareSteps.size() + 1);
constexpr std::size_t kKindsInFamily = (kSupportSteps.size() + 1) * kStandings;

std::size_t grade(auto value, const auto& steps) {
    return std::ranges::upper_bound(steps, value) - steps.begin();
}

/// Where a guess is tallied: with its whole family, which learns soon, and with its own kind, which learns
/// the finer points.
std::array<std::size_t, 2> places(const Guess& guess, Calibration::Standing standing) {
    const std::size_t family =
        (grade(guess.matched, kMatchSteps) * (kShareSteps.size() + 1)) + grade(guess.share, kShareSteps);
    const std::size_t kind =
        (grade(guess.support, kSupportSteps) * kStandings) + static_cast<std::size_t>(standing);
    return {2 * family, 2 * (kFamilies + (family * kKindsInFamily) + kind)};
}

/// A match of one token is right about a tenth of the time, and one of three about half.
double prior(const Guess& guess) {
    const double matched = guess.logits.empty() ? guess.matched : kLongestMatch;
    return guess.share * kBestPrior * matched * matched / ((matched * matched) + 8);
}

}  // namespace

Calibration::Calibration() : tallies_(2 * kFamilies * (1 + kKindsInFamily)) {}

float Calibration::chance(const Guess& guess, Standing standing) const {
    double chance = prior(guess);
    for (const std::size_t at : places(guess, standing)) {
        chance = (tallies_[at] + (kPriorWeight * chance)) / (tallies_[at + 1] + kPriorWeight);
    }
    return static_cast<float>(std::min(1.0, chance));
}

void Calibration::record(const Guess& guess, Standing standing, bool right) {
    for (const std::size_t at : places(guess, standing)) {
        tallies_[at] = (tallies_[at] * kRetained) + (right ? 1 : 0);
        tallies_[at + 1] = (tallies_[at + 1] * kRetained) + 1;
    }
}

}  // namespace reame
