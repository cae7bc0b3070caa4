#pragma once

#include "prefix/resident.h"

namespace reame {

/// What one sequence would like from the next pass.
struct BatchInput {
    Slot slot = 0;
    Root root;
    std::span<const Token> tokens;
    int computed = 0;     ///< How many of `tokens` the slot holds.
    int stop = 0;         ///< How far one pass may take it: all of `tokens`, or to a checkpoint.
    int reusable = 0;     ///< How many of `tokens` it could take over from another.
    bool scores = false;  ///< It wants the logits of every token past those.
    bool generates = true;
    bool reads = false;  ///< Its tokens go into the pass that reads states.
    bool whole = false;  ///< They cannot be divided among passes.
    std::span<const Token> draft;
    int passed_over = 0;  ///< The passes since it last had the first pick of the prefill tokens.

    [[nodiscard]] int pending() const { return static_cast<int>(tokens.size()) - computed; }
};

struct Batch {
    /// One input's run of entries: its own tokens, then its draft.
    struct Share {
        std::size_t input;
        int first_entry;
        int tokens;
        int drafted;
        bool samples;  ///< The last of its own tokens, and each drafted one, has logits.
    };

    std::vector<BatchEntry> entries;
    std::vector<Share> shares;
    /// Those that only read have a pass of their own, which ends early.
    std::vector<BatchEntry> read_entries;
    std::vector<Share> read_shares;
    std::optional<std::size_t> first_prompt;  ///< The input that had the first pick.
};

/// Fills a pass. Every sequence that lacks only its newest token gets in, with its draft. Prompts
/// divide `prefill_tokens` among them, the nearest to done first, unless one was passed over too often. A
/// prompt sits the pass out while another computes tokens that it shares, and takes those over afterwards.
/// Each input may have the logits of one token and of its draft, and all together `spare_logits` more.
[[nodiscard]] Batch assemble_batch(std::span<const BatchInput> inputs, int prefill_tokens, int spare_logits);

}  // namespace reame
