#pragma once

#include "draft/source.h"

namespace reame {

/// Learns how often one source's guesses come true, from their evidence. A trie's counts and a look-up's
/// match length cannot be compared with each other; the chances that they have earned can.
class Calibration {
public:
    /// How a guess stands among those of the other sources.
    enum class Standing : std::uint8_t { kAlone, kSeconded, kBestMatch, kOutmatched };

    Calibration();

    [[nodiscard]] float chance(const Guess& guess, Standing standing) const;
    void record(const Guess& guess, Standing standing, bool right);

    /// For each kind of evidence, how many guesses were right and how many there were.
    [[nodiscard]] std::vector<double>& tallies() { return tallies_; }
    [[nodiscard]] const std::vector<double>& tallies() const { return tallies_; }
    static constexpr double kLargestTally = 100;

private:
    std::vector<double> tallies_;
};

}  // namespace reame
