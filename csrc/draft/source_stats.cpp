#include "draft/source_stats.h"

namespace reame {
namespace {

constexpr double kFreeSeconds = 100e-6;
constexpr double kFreeShare = 0.005;
constexpr double kCostRate = 0.25;
constexpr double kAccuracyRate = 0.04;
// Probing may take this share of the model's time, and goes in runs that are long enough to learn from.
constexpr double kProbeShare = 0.005;
constexpr int kProbeGuesses = 8;
// Answers rarely fill their `max_tokens`, so a backlog must pay for itself within this many.
constexpr int kHorizonTokens = 64;
constexpr double kLongestSeconds = 60;

/// Follows `sample`, but a stall of the host can no more than double the estimate.
void follow(double& estimate, double sample) {
    estimate += kCostRate * (std::min(sample, (5 * estimate) + kFreeSeconds) - estimate);
}

}  // namespace

SourceStats::SourceStats(std::string name, const Experience& experience) : name_(std::move(name)) {
    auto& tallies = calibration_.tallies();
    std::ranges::copy(sound_row(experience, "odds " + name_, tallies.size(), 0, Calibration::kLargestTally),
                      tallies.begin());
    if (const auto row = sound_row(experience, "cost " + name_, 3, 0, kLongestSeconds); !row.empty()) {
        accuracy_ = std::min(1.0, row[0]);
        guess_seconds_ = row[1];
        backlog_token_seconds_ = row[2];
    }
}

bool SourceStats::is_free(int backlog, const Prices& prices) const {
    return guess_seconds_ + (backlog * backlog_token_seconds_) <=
           std::max(kFreeSeconds, kFreeShare * prices.token);
}

bool SourceStats::is_worth_asking(float chance, float rival, int backlog, int tokens_left,
                                  const Prices& prices) {
    const auto gain = [&](double right) {
        return std::max(0.0, (chance * right * prices.token) - prices.width);
    };
    const double catching_up = backlog * backlog_token_seconds_;
    const double cost = guess_seconds_ + (catching_up / std::clamp(tokens_left, 1, kHorizonTokens));
    if (gain(accuracy_) - gain(rival) > cost) return true;

    if (chance < 1) return false;                         // Only a draft's first token is sure to be checked.
    if (credit_seconds_ < catching_up) probes_left_ = 0;  // Perhaps another sequence, with a longer backlog.
    if (probes_left_ == 0 && credit_seconds_ >= catching_up + (kProbeGuesses * guess_seconds_))
        probes_left_ = kProbeGuesses;
    return probes_left_ > 0;
}

void SourceStats::note_guess(double seconds, int backlog) {
    if (probes_left_ > 0) {
        credit_seconds_ -= seconds;
        if (backlog < kProbeGuesses) --probes_left_;
    }
    // A few tokens more ride along in a guess at little cost; many tell what each of them takes.
    if (backlog < kProbeGuesses) {
        follow(guess_seconds_, seconds);
    } else if (const double each = std::max(0.0, seconds - guess_seconds_) / backlog;
               backlog_token_seconds_ == 0) {
        backlog_token_seconds_ = each;
    } else {
        follow(backlog_token_seconds_, each);
    }
}

void SourceStats::note_outcome(bool right) { accuracy_ += kAccuracyRate * ((right ? 1 : 0) - accuracy_); }

void SourceStats::earn(double seconds) {
    credit_seconds_ = std::min(kLongestSeconds, credit_seconds_ + (kProbeShare * seconds));
}

void SourceStats::save(Experience& experience) const {
    experience["odds " + name_] = calibration_.tallies();
    experience["cost " + name_] = {accuracy_, guess_seconds_, backlog_token_seconds_};
}

}  // namespace reame
