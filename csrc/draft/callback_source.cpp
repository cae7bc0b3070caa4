#include "draft/callback_source.h"

#include <algorithm>

namespace reame {

std::optional<Guess> CallbackSource::guess(const DraftContext& context) {
    const std::size_t length = context.tokens.size();
    const std::size_t committed = length - context.drafted;
    const bool on_course =
        context.drafted > 0 && asked_at_ >= committed && asked_at_ < length &&
        length - asked_at_ < proposal_.size() &&
        std::equal(context.tokens.begin() + asked_at_, context.tokens.end(), proposal_.begin());
    if (!on_course) {
        proposal_ = propose_(context.tokens);
        asked_at_ = length;
    }
    if (proposal_.empty()) return std::nullopt;
    // It gives no evidence. A modest match gets it tried, and its results then speak for it.
    const auto followed = static_cast<int>(length - asked_at_);
    return Guess{.token = proposal_[followed], .matched = 6 + (4 * followed)};
}

}  // namespace reame
