#include "sampling/preceded.h"

#include <algorithm>
#include <limits>

namespace reame {

void Preceded::mask(std::span<float> logits) {
    if (in_lead()) {
        std::ranges::fill(logits, -std::numeric_limits<float>::infinity());
        logits[lead_[advances_]] = 0;
    } else {
        inner_->mask(logits);
    }
}

bool Preceded::advance(Token token) {
    const bool fits = in_lead() ? token == lead_[advances_] : inner_->advance(token);
    advances_ += fits ? 1 : 0;
    return fits;
}

void Preceded::rollback(int count) {
    if (const int theirs = std::min(count, advances_ - static_cast<int>(lead_.size())); theirs > 0) {
        inner_->rollback(theirs);
    }
    advances_ -= count;
}

Tokens Preceded::forced() {
    return in_lead() ? Tokens(lead_.begin() + advances_, lead_.end()) : inner_->forced();
}

}  // namespace reame
