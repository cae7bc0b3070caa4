#pragma once

#include "model/backend.h"

namespace reame {

/// The first of the highest logits. Throws when none is a finite number.
[[nodiscard]] Token likeliest(std::span<const float> logits);

/// The probability of the likeliest token, at a temperature of 1. Good to about a percent.
[[nodiscard]] float confidence(std::span<const float> logits, Token likeliest);

/// What to subtract from a logit to make it a log probability.
[[nodiscard]] double log_sum_exp(std::span<const float> logits);

}  // namespace reame
