#pragma once

#include <algorithm>

namespace reame {

/// Sizes the chunks of a prompt by time. Other streams, new arrivals and cancellations all wait for the
/// pass in progress, and a token's cost differs a hundredfold between models and hosts.
class Pacer {
public:
    /// `urgent` when something else is waiting on every pass.
    [[nodiscard]] int prefill_tokens(bool urgent) const {
        const double most = urgent ? kMostWhenUrgent : kMost;
        const double fitting = (urgent ? kUrgentSeconds : kSeconds) / seconds_per_token_;
        return static_cast<int>(std::clamp<double>(fitting, kFewest, most)) / kStep * kStep;
    }

    void observe(int width, double seconds) {
        if (width >= kFewest) seconds_per_token_ = (seconds_per_token_ + (seconds / width)) / 2;
    }

private:
    static constexpr double kSeconds = 0.7;
    static constexpr double kUrgentSeconds = 0.2;
    static constexpr int kFewest = 32;  ///< A narrower pass would spend its time fetching weights.
    static constexpr int kMostWhenUrgent = 64;
    static constexpr int kMost = 256;
    static constexpr int kStep = 16;  ///< Whole tiles for the kernels.

    double seconds_per_token_ = 0.01;
};

}  // namespace reame
