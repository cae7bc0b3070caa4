#pragma once

#include <deque>

#include "engine/mailbox.h"
#include "engine/sequence.h"

namespace reame {

/// Moves KV between the model's slots and a store that lives outside the engine, by messages alone.
class BlockExchange {
public:
    /// Without `has_store`, nothing is fetched or saved.
    BlockExchange(Backend& backend, Resident& resident, Mailbox<Event>& events, bool has_store)
        : backend_(backend), resident_(resident), events_(events), has_store_(has_store) {}

    /// Parks a sequence that was just admitted, and asks for its blocks. Others have its first `shared`
    /// tokens.
    void fetch(Sequence& sequence, int shared);
    /// Extends a sequence by as much of a supply as loads.
    void restore(Sequence& sequence, const Supply& supply);

    /// Hands over what the store wants, as far as it has been computed.
    void save_due(Sequence& sequence);
    /// The same for a sequence that goes no further, so with its partial block.
    void save_to_end(Sequence& sequence);
    /// Hands over all that is needed to resume exactly here, wanted or not.
    void save_to_resume(Sequence& sequence);

private:
    using Name = std::pair<Key, bool>;  ///< A block's key, and whether the state at its end is meant.

    [[nodiscard]] bool stores(const Sequence& sequence) const {
        return has_store_ && sequence.request.root && sequence.request.stored && !sequence.secluded;
    }
    [[nodiscard]] bool append(Sequence& sequence, const Supply::Block& block);
    void save_whole_blocks(Sequence& sequence, int end);
    void save_up_to(Sequence& sequence, int end, bool with_state);
    void save(Sequence& sequence, Range range, bool is_state);
    [[nodiscard]] bool was_given_meanwhile(const Sequence& sequence, const Name& name) const;

    Backend& backend_;
    Resident& resident_;
    Mailbox<Event>& events_;
    bool has_store_;
    std::size_t given_ = 0;
    std::deque<Name> given_lately_;  ///< The latest first.
};

}  // namespace reame
