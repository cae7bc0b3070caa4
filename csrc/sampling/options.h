#pragma once

#include <cstdint>
#include <map>

#include "model/backend.h"

/// Each option's type, name and default. The struct and its binding are both made from this list.
/// Python sets them by name, from reame/request/sampling.py.
#define REAME_SAMPLING_OPTIONS(OPTION)                          \
    OPTION(float, temperature, 1) /* Zero is greedy. */         \
    OPTION(int, top_k, 0)         /* Zero keeps every token. */ \
    OPTION(float, top_p, 1)                                     \
    OPTION(float, min_p, 0)                                     \
    OPTION(float, presence_penalty, 0)                          \
    OPTION(float, frequency_penalty, 0)                         \
    OPTION(float, repeat_penalty, 1)                            \
    OPTION(LogitBias, logit_bias, {})                           \
    OPTION(std::uint64_t, seed, 0)                              \
    OPTION(bool, repeatable, true) /* The seed is the caller's, and must decide the text alone. */

namespace reame {

using LogitBias = std::map<Token, float>;

struct SamplingOptions {
#define REAME_DECLARE(Type, name, initial) Type name = initial;
    REAME_SAMPLING_OPTIONS(REAME_DECLARE)  // NOLINT(readability-redundant-member-init)
#undef REAME_DECLARE
};

}  // namespace reame
