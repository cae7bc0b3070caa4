#pragma once

#include <optional>

#include "draft/experience.h"

namespace reame {

/// Learns what a pass costs on this host at each width, for contexts of about one depth. The curve is no
/// line: a narrow pass waits for memory, and the kernels work in tiles.
class PassCosts {
public:
    PassCosts(std::string name, int widest, const Experience& experience);

    [[nodiscard]] double seconds(int width) const;
    /// Whether it has timed enough passes of about this width to have left its prior behind.
    [[nodiscard]] bool knows(int width) const;
    void observe(int width, double seconds);
    void save(Experience& experience) const;

private:
    std::string name_;
    // A pass takes level * shape[width], both kept as logarithms. The level follows the host's load,
    // quickly. The shape, which alone decides, moves the more slowly the more it has seen.
    std::optional<double> level_;
    std::vector<double> shape_;
    std::vector<double> seen_;
};

}  // namespace reame
