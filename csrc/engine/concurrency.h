#pragma once

#include <algorithm>

#include "engine/sequence.h"

namespace reame {

/// The `parallel` setting limits concurrency. A request counts as one, and so do this many of one group.
/// One that reads does not count: it is gone after a pass or a few, and a pass has room for dozens.
inline constexpr int kGroupWidth = 8;

/// The concurrency of the running sequences whose requests are `counted`.
template <typename Filter>
[[nodiscard]] int concurrency(const Sequences& running, Filter counted) {
    std::map<std::uint64_t, int> members;
    return static_cast<int>(std::ranges::count_if(running, [&](const Sequence& sequence) {
        const Request& request = sequence.request;
        if (request.reading) return false;
        return counted(request) && (request.group == 0 || members[request.group]++ % kGroupWidth == 0);
    }));
}

/// Whether a request can run beside the rest of its group without raising the concurrency.
[[nodiscard]] inline bool joins_group(const Sequences& running, const Request& request) {
    const auto group_of = [](const Sequence& sequence) { return sequence.request.group; };
    if (request.reading) return false;
    return request.group != 0 && std::ranges::count(running, request.group, group_of) % kGroupWidth != 0;
}

}  // namespace reame
