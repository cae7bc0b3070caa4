#pragma once

#include "draft/drafter.h"
#include "prefix/resident.h"
#include "sampling/constraint.h"
#include "sampling/sampler.h"

namespace reame {

using RequestId = std::uint64_t;

struct Request {
    RequestId id = 0;
    Tokens prompt;
    Root root;
    int max_tokens = 0;  ///< Zero computes the prompt and generates nothing.
    SamplingOptions sampling;
    std::vector<std::string> stops;
    bool ignore_eos = false;
    bool stream = false;  ///< Report text as it settles, and not only at the end.
    bool idle = false;    ///< Run only while no other kind of request wants the model.
    /// Prompt lengths at which a recurrent model keeps its state, besides those it finds itself.
    std::vector<int> checkpoints;
    DraftSources sources;
    std::shared_ptr<Constraint> constraint;
};

}  // namespace reame
