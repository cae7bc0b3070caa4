#include "draft/odds.h"

#include <algorithm>
#include <array>

namespace reame {
namespace {

// The prior counts as this many observations.
constexpr float kPriorWeight = 4;
// A tally remembers about its last fifty cases, so that it follows a change of workload.
constexpr float kRetained = 0.98F;

template <typename T, std::size_t N>
std::size_t grade(T value, const std::array<T, N>& steps) {
    return std::ranges::upper_bound(steps, value) - steps.begin();
}

/// Cases of one kind share a tally.
std::size_t kind(const Odds::Case& c) {
    constexpr std::size_t kGrades = 8;
    std::size_t index = c.source;
    for (const std::size_t digit :
         {grade(c.guess.matched, std::array{2, 3, 4, 6, 10, 16}), grade(c.guess.support, std::array{2, 4}),
          grade(c.guess.share, std::array{0.45F, 0.7F, 0.93F}), static_cast<std::size_t>(c.standing)}) {
        index = (index * kGrades) + digit;
    }
    return index;
}

float prior(const Odds::Case& c) {
    auto evidence = static_cast<float>(c.guess.matched + std::min(c.guess.support - 1, 4));
    if (c.standing == Odds::Standing::kSeconded) evidence *= 2;
    if (c.standing == Odds::Standing::kOutmatched) evidence /= 2;
    return c.guess.share * evidence / (evidence + 3);
}

}  // namespace

float Odds::chance(const Case& c) const {
    const auto found = tallies_.find(kind(c));
    const Tally tally = found != tallies_.end() ? found->second : Tally{};
    return (tally.right + (kPriorWeight * prior(c))) / (tally.all + kPriorWeight);
}

void Odds::record(const Case& c, bool right) {
    Tally& tally = tallies_[kind(c)];
    tally.right = (tally.right * kRetained) + (right ? 1.F : 0.F);
    tally.all = (tally.all * kRetained) + 1;
}

}  // namespace reame
