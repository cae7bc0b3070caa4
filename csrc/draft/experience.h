#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace reame {

/// What drafting has learned on this host, as named rows of numbers that outlive the process.
using Experience = std::map<std::string, std::vector<double>, std::less<>>;

/// A row that has been on disk may hold anything. Empty unless it is `size` numbers within the bounds.
[[nodiscard]] inline std::span<const double> sound_row(const Experience& experience, std::string_view name,
                                                       std::size_t size, double least, double most) {
    const auto found = experience.find(name);
    const auto within = [&](double value) { return value >= least && value <= most; };
    const bool sound = found != experience.end() && found->second.size() == size &&
                       std::ranges::all_of(found->second, within);
    return sound ? found->second : std::span<const double>{};
}

}  // namespace reame
