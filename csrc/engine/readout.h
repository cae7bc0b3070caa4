#pragma once

#include <span>
#include <vector>

namespace reame {

/// A linear function of hidden states: each input is standardised and clipped, then come a matrix and a bias.
/// A row's sums are taken in the order of its inputs, so its result does not depend on the rows beside it.
class Readout {
public:
    /// `matrix` has a row of `bias.size()` weights for each input.
    Readout(std::vector<float> mean, std::vector<float> scale, std::span<const float> matrix,
            std::vector<float> bias, float clip);

    [[nodiscard]] std::size_t inputs() const { return mean_.size(); }
    [[nodiscard]] std::size_t outputs() const { return bias_.size(); }

    /// Both hold the same number of whole rows. Any thread may call it.
    void apply(std::span<const float> rows, std::span<float> results) const;

private:
    std::vector<float> mean_;
    std::vector<float> scale_;
    std::vector<float> panels_;  ///< The matrix in strips of a few columns, the last filled up with zeros.
    std::vector<float> bias_;
    float clip_;
};

}  // namespace reame
