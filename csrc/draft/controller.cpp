#include "draft/controller.h"

#include <algorithm>
#include <cmath>

namespace reame {
namespace {

constexpr double kLevelRate = 0.3;
constexpr double kShapeRate = 0.05;
// A width that is no longer tried drifts back to the prior, and so gets another chance.
constexpr double kRelapseRate = 0.001;
// A stall of the host says little about the width that it happened to hit.
constexpr double kLargestError = 0.3;
// An observation informs the widths within about a quarter of its own.
constexpr double kSpread = 0.25;

/// A narrow pass waits for memory, so its first few extra tokens are cheap. Then arithmetic takes over.
double prior_shape(int width) { return std::log(1 + (0.07 * (width - 1)) + (0.08 * std::max(0, width - 4))); }

}  // namespace

Controller::Controller(int widest) : shape_(widest + 1) {
    for (int width = 1; width <= widest; ++width) shape_[width] = prior_shape(width);
}

void Controller::trim(std::span<Draft* const> drafts, int room) const {
    // Chances never rise along a draft, so the likeliest n tokens overall are a prefix of each.
    std::vector<std::pair<float, std::size_t>> offers;
    for (std::size_t index = 0; index < drafts.size(); ++index) {
        for (const float chance : drafts[index]->chances) offers.emplace_back(chance, index);
    }
    std::ranges::sort(offers, std::greater{});

    const auto base = std::ssize(drafts);
    const auto most = std::min({std::ssize(offers), std::ptrdiff_t{room}, std::ssize(shape_) - 1 - base});
    auto expected = static_cast<double>(base);
    double best_rate = expected / std::exp(shape_.at(base));
    std::size_t best = 0;
    for (int count = 1; count <= most; ++count) {
        expected += offers[count - 1].first;
        if (const double rate = expected / std::exp(shape_[base + count]); rate > best_rate) {
            best_rate = rate;
            best = count;
        }
    }

    std::vector<std::size_t> lengths(drafts.size());
    for (const auto& offer : std::span(offers).first(best)) ++lengths[offer.second];
    for (std::size_t index = 0; index < drafts.size(); ++index) drafts[index]->resize(lengths[index]);
}

void Controller::observe(int width, double seconds) {
    if (width < 1 || width >= std::ssize(shape_) || seconds <= 0) return;
    const double level_seen = std::log(seconds) - shape_[width];
    const double level = level_.value_or(level_seen);
    const double error = std::clamp(level_seen - level, -kLargestError, kLargestError);
    level_ = level + (kLevelRate * error);

    for (int other = 1; other < std::ssize(shape_); ++other) {
        const double distance = std::log(static_cast<double>(other) / width) / kSpread;
        shape_[other] += (kShapeRate * error * std::exp(-distance * distance / 2)) +
                         (kRelapseRate * (prior_shape(other) - shape_[other]));
    }
}

}  // namespace reame
