#pragma once

#include <set>

#include "model/backend.h"

namespace reame {

/// What a request wants of the model's hidden states, in place of an answer. Layers count from 1.
struct Reading {
    /// Both kinds together.
    [[nodiscard]] std::set<int> layers() const;
    /// Whether all that it asks for exists.
    [[nodiscard]] bool suits(std::span<const Token> prompt, const Limits& limits) const;

    /// The prompt's first tokens, which are cached as any prompt is, and have no states. The rest go only as
    /// far as the highest layer that is wanted, so their cells are never shared or saved.
    int prefix = 0;
    std::vector<int> token_layers;
    std::vector<int> pooled_layers;
    Range averaged;           ///< The positions that the mean covers.
    bool unit_length = true;  ///< Each state is scaled to length 1 before anything else.
};

/// What has been read of a prompt, past its prefix.
struct States {
    /// Takes the states of `position` from an entry of the backend's last `read`. Positions come in order.
    /// One that comes again, after a preemption, is ignored.
    void add(const Reading& reading, int position, const Backend& backend, int entry);

    int count = 0;              ///< How many tokens were read.
    std::vector<float> tokens;  ///< By token, then layer.
    // These three are by layer.
    std::vector<float> mean;
    std::vector<float> first;
    std::vector<float> last;
};

}  // namespace reame
