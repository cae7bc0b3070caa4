#pragma once

#include <unordered_map>

#include "draft/source.h"

namespace reame {

/// Learns how often guesses come true, from their source and their evidence. A trie's counts and a
/// look-up's match length cannot be compared with each other; the odds that they have earned can.
class Odds {
public:
    /// How a guess stands among those of the other sources.
    enum class Standing : std::uint8_t { kAlone, kSeconded, kBestMatch, kOutmatched };

    struct Case {
        std::size_t source = 0;
        Guess guess;
        Standing standing = Standing::kAlone;
    };

    [[nodiscard]] float chance(const Case& c) const;
    void record(const Case& c, bool right);

private:
    struct Tally {
        float right = 0;
        float all = 0;
    };

    std::unordered_map<std::size_t, Tally> tallies_;
};

}  // namespace reame
