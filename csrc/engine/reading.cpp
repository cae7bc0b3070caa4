#include "engine/reading.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace reame {
namespace {

// Sums that run side by side, which a compiler may vectorise without changing their order.
constexpr std::size_t kLanes = 8;

void scale_to_unit_length(std::span<float> state) {
    std::array<float, kLanes> squares{};
    const std::size_t whole = state.size() - (state.size() % kLanes);
    for (std::size_t begin = 0; begin < whole; begin += kLanes) {
        for (std::size_t lane = 0; lane < kLanes; ++lane)
            squares[lane] += state[begin + lane] * state[begin + lane];
    }
    for (const float value : state.subspan(whole)) squares[0] += value * value;
    const float length = std::sqrt(std::accumulate(squares.begin(), squares.end(), 0.0F));
    if (length == 0) return;
    for (float& value : state) value /= length;
}

}  // namespace

std::set<int> Reading::layers() const {
    std::set<int> both(token_layers.begin(), token_layers.end());
    both.insert(pooled_layers.begin(), pooled_layers.end());
    return both;
}

bool Reading::suits(std::span<const Token> prompt, const Limits& limits) const {
    const std::set<int> wanted = layers();
    const int length = static_cast<int>(prompt.size());
    return !wanted.empty() && *wanted.begin() >= 1 && *wanted.rbegin() <= limits.layers && prefix >= 0 &&
           prefix < (limits.causal ? length : 1) && prefix <= averaged.begin && averaged.size() >= 0 &&
           averaged.end <= length;
}

void States::add(const Reading& reading, int position, const Backend& backend, int entry) {
    if (position != reading.prefix + count) return;
    const auto append = [&](std::vector<float>& to, std::span<const int> layers) {
        for (const int layer : layers) {
            const auto state = backend.state(entry, layer);
            to.insert(to.end(), state.begin(), state.end());
            if (reading.unit_length) scale_to_unit_length(std::span(to).last(state.size()));
        }
    };
    append(tokens, reading.token_layers);
    last.clear();
    append(last, reading.pooled_layers);

    if (count++ == 0) {
        first = last;
        mean.assign(last.size(), 0);
    }
    const Range averaged = reading.averaged;
    if (position < averaged.begin || position >= averaged.end) return;
    std::ranges::transform(mean, last, mean.begin(), std::plus());
    if (position + 1 == averaged.end) {
        for (float& sum : mean) sum /= static_cast<float>(averaged.size());
    }
}

}  // namespace reame
