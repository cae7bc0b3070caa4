#pragma once

#include "engine/mailbox.h"
#include "engine/sequence.h"

namespace reame {

/// Moves KV between the model's slots and a store that lives outside the engine, by messages alone.
class BlockExchange {
public:
    /// Without `has_store`, nothing is fetched or saved.
    BlockExchange(Backend& backend, Resident& resident, Mailbox<Event>& events, bool has_store)
        : backend_(backend), resident_(resident), events_(events), has_store_(has_store) {}

    /// Parks a sequence that was just admitted, and asks for its blocks.
    void fetch(Sequence& sequence);
    /// Extends a sequence by as much of a supply as loads.
    void restore(Sequence& sequence, const Supply& supply);

    /// Hands over the blocks that have been completed since the last call.
    void save_whole_blocks(Sequence& sequence);
    /// Hands over all that is needed to resume exactly here: the partial block too, and any state.
    void save_to_end(Sequence& sequence);

private:
    [[nodiscard]] bool stores(const Sequence& sequence) const {
        return has_store_ && sequence.request.root && sequence.request.stored && !sequence.secluded;
    }
    [[nodiscard]] bool append(Sequence& sequence, const Supply::Block& block);
    void save(Sequence& sequence, Range range, bool is_state);

    Backend& backend_;
    Resident& resident_;
    Mailbox<Event>& events_;
    bool has_store_;
};

}  // namespace reame
