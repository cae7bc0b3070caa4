#pragma once

#include "draft/source_stats.h"
#include "sampling/sampler.h"

namespace reame {

/// A source's guess at one place in a draft.
struct Offer {
    SourceStats* source;
    Guess guess;
    Calibration::Standing standing = Calibration::Standing::kAlone;
    float chance = 0;
};

struct Draft {
    struct Step {
        float chance;  ///< That it and all before it are accepted. Never rises along a draft.
        const SourceStats* source;
        std::optional<Proposal> proposal;  ///< The distribution that it was sampled from, if any.
    };

    Tokens tokens;
    std::vector<Step> steps;
    /// How many tokens must be verified. To drop a sampled token for what followed it would bias the output.
    int committed = 0;
    /// All that was offered at each place, up to the one where the draft stopped, for learning from.
    std::vector<std::vector<Offer>> offers;

    [[nodiscard]] int size() const { return static_cast<int>(tokens.size()); }
    [[nodiscard]] const Proposal* proposal_at(int place) const {
        if (place >= size()) return nullptr;
        const auto& proposal = steps[place].proposal;
        return proposal ? &*proposal : nullptr;
    }
    void cut(int length) {
        tokens.resize(length);
        steps.resize(length);
    }
};

}  // namespace reame
