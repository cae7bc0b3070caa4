#pragma once

#include <optional>

#include "draft/drafter.h"

namespace reame {

/// Decides how much of each draft is worth verifying, from what passes of each width cost on this host.
class Controller {
public:
    explicit Controller(int widest);

    /// Shortens the drafts, one for each sequence of a pass, to those with the most expected tokens a
    /// second. That may be none. At most `room` drafted tokens are left in all.
    void trim(std::span<Draft* const> drafts, int room) const;

    /// Reports a pass in which every token wanted logits.
    void observe(int width, double seconds);

private:
    // The time of a pass is level * shape[width], both kept as logarithms. The level follows the host's
    // load and the depth of the context, quickly; the shape, which alone decides, moves slowly.
    std::optional<double> level_;
    std::vector<double> shape_;
};

}  // namespace reame
