#pragma once

#include "draft/draft.h"
#include "draft/pass_costs.h"

namespace reame {

/// Decides how much of each draft is worth verifying, from what passes cost on this host.
class Controller {
public:
    /// One sequence of a pass.
    struct SequenceDraft {
        Draft* draft;
        int depth;        ///< The length of its context.
        int pending = 1;  ///< The tokens that it brings besides its draft.
    };

    Controller(int widest, bool rewinds, const Experience& experience);

    [[nodiscard]] Prices prices(std::span<const SequenceDraft> sequences) const;
    /// Shortens the drafts to those with the most expected tokens a second, which may be none. At most
    /// `room` drafted tokens are left in all.
    void trim(std::span<const SequenceDraft> sequences, int room);
    /// Reports the pass that ran these sequences, and nothing else.
    void observe(std::span<const SequenceDraft> sequences, double seconds);
    void save(Experience& experience) const;

private:
    [[nodiscard]] static std::size_t depth_grade(std::span<const SequenceDraft> sequences);
    [[nodiscard]] double seconds(std::span<const SequenceDraft> sequences,
                                 std::span<const int> lengths) const;

    bool rewinds_;
    std::vector<PassCosts> costs_;  ///< By depth.
    int decisions_ = 0;
    int close_calls_ = 0;
};

}  // namespace reame
