#include "engine/readout.h"

#include <algorithm>
#include <array>
#include <stdexcept>

namespace reame {
namespace {

// The columns whose sums stay in registers together: eight of the sixteen that the oldest x86-64 has.
constexpr std::size_t kPanel = 32;

std::array<float, kPanel> multiply(std::span<const float> inputs, const float* panel) {
    std::array<float, kPanel> sums{};
    for (const float input : inputs) {
        for (std::size_t column = 0; column < kPanel; ++column) sums[column] += input * panel[column];
        panel += kPanel;
    }
    return sums;
}

}  // namespace

Readout::Readout(std::vector<float> mean, std::vector<float> scale, std::span<const float> matrix,
                 std::vector<float> bias, float clip)
    : mean_(std::move(mean)), scale_(std::move(scale)), bias_(std::move(bias)), clip_(clip) {
    if (matrix.empty() || scale_.size() != inputs() || matrix.size() != inputs() * outputs() || !(clip > 0)) {
        throw std::invalid_argument("a read-out's parts do not fit together");
    }
    for (std::size_t begin = 0; begin < outputs(); begin += kPanel) {
        for (std::size_t input = 0; input < inputs(); ++input) {
            for (std::size_t column = begin; column < begin + kPanel; ++column) {
                panels_.push_back(column < outputs() ? matrix[(input * outputs()) + column] : 0);
            }
        }
    }
}

void Readout::apply(std::span<const float> rows, std::span<float> results) const {
    std::vector<float> standard(inputs());
    for (; !rows.empty(); rows = rows.subspan(inputs()), results = results.subspan(outputs())) {
        for (std::size_t input = 0; input < inputs(); ++input) {
            standard[input] = std::clamp((rows[input] - mean_[input]) * scale_[input], -clip_, clip_);
        }
        for (std::size_t begin = 0; begin < outputs(); begin += kPanel) {
            const auto sums = multiply(standard, &panels_[begin * inputs()]);
            for (std::size_t column = begin; column < std::min(begin + kPanel, outputs()); ++column) {
                results[column] = sums[column - begin] + bias_[column];
            }
        }
    }
}

}  // namespace reame
