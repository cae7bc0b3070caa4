#pragma once

#include "draft/drafter.h"
#include "engine/reading.h"
#include "prefix/resident.h"
#include "sampling/constraint.h"
#include "sampling/label_search.h"
#include "sampling/sampler.h"
#include "sampling/scores.h"

namespace reame {

using RequestId = std::uint64_t;

/// The first two are the background, which has the model only while no higher tier wants it.
enum class Tier : std::uint8_t { kIdle, kFlex, kDefault, kPriority };

struct Request {
    RequestId id = 0;
    Tokens prompt;
    Root root;
    bool stored = true;  ///< Whether its root's blocks come from the store and go to it.
    int max_tokens = 0;  ///< Zero computes the prompt and generates nothing.
    SamplingOptions sampling;
    std::vector<std::string> stops;
    Tokens shown;  ///< Control tokens that are spelt out in the text.
    bool ignore_eos = false;
    bool stream = false;  ///< Report text as it settles, and not only at the end.
    std::optional<Scoring> scoring;
    int scored_from =
        0;  ///< The first position to score: from 1, or the prompt's length for the answer alone.
    Tier tier = Tier::kDefault;
    std::string tenant;
    /// Requests with one group, other than zero, come from one caller. They count as one against `parallel`.
    std::uint64_t group = 0;
    /// Prompt lengths at which a recurrent model keeps its state, besides those it finds itself.
    std::vector<int> checkpoints;
    DraftSources sources;
    std::shared_ptr<Constraint> constraint;
    std::optional<Reading> reading;       ///< With it, `max_tokens` is zero.
    std::shared_ptr<LabelSearch> search;  ///< Likewise. It scores branches that follow the prompt.
};

/// Whether `a` may make `b` wait. A tier orders a tenant's own requests, and buys no more of the model.
[[nodiscard]] inline bool outranks(const Request& a, const Request& b) {
    return a.tier > b.tier && (b.tier < Tier::kDefault || a.tenant == b.tenant);
}

}  // namespace reame
