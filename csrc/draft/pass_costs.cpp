#include "draft/pass_costs.h"

namespace reame {
namespace {

constexpr double kLevelRate = 0.25;
constexpr double kMostSeen = 25;  ///< The shape's slowest rate is about one over this.
// A width that is no longer tried drifts back to the prior, and so gets another chance.
constexpr double kRelapseRate = 0.0005;
// A stall of the host says little about the width that it happened to hit.
constexpr double kLargestError = 0.3;
// An observation informs the widths within about a fifth of its own.
constexpr double kSpread = 0.2;
constexpr double kLargestShape = 12;
constexpr double kFirstLevelSeconds = 0.03;

/// The first few extra tokens are cheap, and then arithmetic takes over.
double prior_shape(int width) {
    return std::log(1 + (0.11 * std::max(0, width - 1)) + (0.12 * std::max(0, width - 4)));
}

}  // namespace

PassCosts::PassCosts(std::string name, int widest, const Experience& experience)
    : name_(std::move(name)), shape_(widest + 1), seen_(widest + 1) {
    for (int width = 0; width <= widest; ++width) shape_[width] = prior_shape(width);
    std::ranges::copy(sound_row(experience, "shape " + name_, shape_.size(), -kLargestShape, kLargestShape),
                      shape_.begin());
    std::ranges::copy(sound_row(experience, "seen " + name_, seen_.size(), 0, kMostSeen), seen_.begin());
    for (const double level : sound_row(experience, "level " + name_, 1, -kLargestShape, kLargestShape))
        level_ = level;
}

double PassCosts::seconds(int width) const {
    const int known = std::min(width, static_cast<int>(shape_.size()) - 1);
    const double beyond = width > known ? static_cast<double>(width) / known : 1;
    return std::exp(level_.value_or(std::log(kFirstLevelSeconds)) + shape_[known]) * beyond;
}

bool PassCosts::knows(int width) const { return width >= std::ssize(seen_) || seen_[width] >= kMostSeen; }

void PassCosts::observe(int width, double seconds) {
    if (width < 1 || width >= std::ssize(shape_) || seconds <= 0) return;
    const double level_seen = std::log(seconds) - shape_[width];
    const double level = level_.value_or(level_seen);
    const double error = std::clamp(level_seen - level, -kLargestError, kLargestError);
    // The level falls faster than it rises: a pass can be held up, but is never quick by accident.
    level_ = level + (kLevelRate * std::clamp(level_seen - level, -4 * kLargestError, kLargestError));

    for (int other = 1; other < std::ssize(shape_); ++other) {
        const double distance = std::log(static_cast<double>(other) / width) / kSpread;
        const double closeness = std::exp(-distance * distance / 2);
        seen_[other] = std::min(kMostSeen, seen_[other] + closeness);
        shape_[other] +=
            (closeness * error / (seen_[other] + 3)) + (kRelapseRate * (prior_shape(other) - shape_[other]));
    }
}

void PassCosts::save(Experience& experience) const {
    experience["shape " + name_] = shape_;
    experience["seen " + name_] = seen_;
    if (level_) experience["level " + name_] = {*level_};
}

}  // namespace reame
