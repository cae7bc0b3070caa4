#pragma once

#include <algorithm>

#include "engine/sequence.h"

namespace reame {

/// The `parallel` setting counts seats. A request takes one, and so do this many of one group together.
inline constexpr int kSeatWidth = 8;

/// How many seats are taken by the running sequences whose requests are `counted`.
template <typename Filter>
[[nodiscard]] int seats(const Sequences& running, Filter counted) {
    std::map<std::uint64_t, int> members;
    return static_cast<int>(std::ranges::count_if(running, [&](const Sequence& sequence) {
        const Request& request = sequence.request;
        return counted(request) && (request.group == 0 || members[request.group]++ % kSeatWidth == 0);
    }));
}

/// Whether there is room for a request on a seat that its group already has.
[[nodiscard]] inline bool has_seat(const Sequences& running, const Request& request) {
    const auto group_of = [](const Sequence& sequence) { return sequence.request.group; };
    return request.group != 0 && std::ranges::count(running, request.group, group_of) % kSeatWidth != 0;
}

}  // namespace reame
