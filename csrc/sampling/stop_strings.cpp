#include "sampling/stop_strings.h"

#include <algorithm>
#include <utility>

namespace reame {

StopStrings::StopStrings(std::vector<std::string> stops) : stops_(std::move(stops)) {
    std::erase(stops_, "");
    // Where two end on the same byte, the longer is the one to cut.
    std::ranges::sort(stops_, std::greater{}, &std::string::size);
}

bool StopStrings::add(std::string_view piece) {
    for (const char byte : piece) {
        text_ += byte;
        const auto stop = std::ranges::find_if(stops_, [&](const auto& s) { return text_.ends_with(s); });
        if (stop != stops_.end()) {
            text_.resize(text_.size() - stop->size());
            return true;
        }
    }
    return false;
}

bool StopStrings::names(std::string_view marker) const {
    return std::ranges::find(stops_, marker) != stops_.end();
}

std::string StopStrings::take_settled() {
    std::string_view held = text_;
    const auto begins_stop = [&](const std::string& stop) { return stop.starts_with(held); };
    while (!held.empty() && std::ranges::none_of(stops_, begins_stop)) held.remove_prefix(1);

    std::string settled = text_.substr(0, text_.size() - held.size());
    text_.erase(0, settled.size());
    return settled;
}

std::string StopStrings::take_all() { return std::exchange(text_, {}); }

}  // namespace reame
