#include "engine/block_exchange.h"

#include <algorithm>
#include <utility>

namespace reame {
namespace {

constexpr std::size_t kRemembered = 1024;

}  // namespace

void BlockExchange::fetch(Sequence& sequence, int shared) {
    if (!stores(sequence)) return;
    sequence.parked = true;
    sequence.asked_after = given_;
    const auto tokens = sequence.reusable();
    events_.push(Fetch{.id = sequence.request.id,
                       .tokens = Tokens(tokens.begin(), tokens.end()),
                       .resident = resident_.length(sequence.slot),
                       .shared = shared});
}

void BlockExchange::restore(Sequence& sequence, const Supply& supply) {
    const Slot slot = sequence.slot;
    const int before = resident_.length(slot);
    const bool whole =
        std::ranges::all_of(supply.blocks, [&](const auto& block) { return append(sequence, block); });

    // Cells are of no use to a recurrent model without the state that follows them.
    if (!backend_.limits().rewinds && resident_.length(slot) > before) {
        if (whole && supply.state && backend_.restore_state(slot, *supply.state)) {
            resident_.checkpoint(slot);
        } else {
            resident_.truncate(slot, 0);
        }
    }
    resident_.mark_reused(slot);
    sequence.skip_to(resident_.length(slot));
    sequence.saved = whole ? supply.stored - (supply.stored % backend_.limits().block_tokens) : 0;
    sequence.wanted = supply.wanted;
    sequence.checkpoints.insert(supply.wanted.states.begin(), supply.wanted.states.end());
}

bool BlockExchange::append(Sequence& sequence, const Supply::Block& block) {
    const Range range{resident_.length(sequence.slot), block.range.end};
    if (range.size() <= 0) return true;
    if (range.begin < block.range.begin || range.end > std::ssize(sequence.reusable()) || !block.cells ||
        !resident_.make_room(range.size()) || !backend_.restore_cells(sequence.slot, range, *block.cells)) {
        return false;
    }
    resident_.append(sequence.slot, std::span(sequence.tokens).subspan(range.begin, range.size()));
    return true;
}

void BlockExchange::save_due(Sequence& sequence) {
    if (!stores(sequence) || sequence.parked) return;
    Wanted& wanted = sequence.wanted;
    const int length = resident_.length(sequence.slot);
    if (wanted.states.erase(length) > 0) {
        save_up_to(sequence, length, true);
        if (wanted.cells <= length) wanted.cells = 0;
    } else if (wanted.cells <= length) {
        save_up_to(sequence, std::exchange(wanted.cells, 0), false);
    } else {
        save_whole_blocks(sequence, length);
    }
}

void BlockExchange::save_to_end(Sequence& sequence) {
    if (!stores(sequence) || sequence.parked) return;
    const Wanted wanted = std::exchange(sequence.wanted, {.cells = 0, .states = {}});
    const int length = resident_.length(sequence.slot);
    const bool with_state = wanted.states.lower_bound(length) != wanted.states.end();
    save_up_to(sequence, with_state ? length : std::min(length, wanted.cells), with_state);
}

void BlockExchange::save_to_resume(Sequence& sequence) {
    sequence.wanted = {};
    if (!backend_.limits().rewinds) sequence.wanted.states = {Wanted::kTheEnd};
    save_to_end(sequence);
}

void BlockExchange::save_whole_blocks(Sequence& sequence, int end) {
    const int block = backend_.limits().block_tokens;
    for (; sequence.saved + block <= end; sequence.saved += block) {
        save(sequence, {sequence.saved, sequence.saved + block}, false);
    }
}

void BlockExchange::save_up_to(Sequence& sequence, int end, bool with_state) {
    if (end == 0) return;
    save_whole_blocks(sequence, end);
    const Range last{(end - 1) - ((end - 1) % backend_.limits().block_tokens), end};
    if (sequence.saved < end) save(sequence, last, false);
    if (with_state) save(sequence, last, true);
}

void BlockExchange::save(Sequence& sequence, Range range, bool is_state) {
    const int block = backend_.limits().block_tokens;
    const std::span<const Token> line = sequence.tokens;
    auto& chain = sequence.chain;
    while (std::ssize(chain) <= range.begin / block) {
        chain.push_back(chain_hash(chain.back(), line.subspan((chain.size() - 1) * block, block)));
    }
    const Key& parent = chain[range.begin / block];
    const auto tokens = line.subspan(range.begin, range.size());
    const Name name{chain_hash(parent, tokens), is_state};
    if (was_given_meanwhile(sequence, name)) return;

    Bytes data;
    try {
        data = is_state ? backend_.save_state(sequence.slot) : backend_.save_cells(sequence.slot, range);
    } catch (const std::exception&) {
        return;  // Out of memory, most likely. That costs a later miss, and must not cost this request.
    }
    events_.push(Saved{.id = sequence.request.id,
                       .parent = parent,
                       .begin = range.begin,
                       .tokens = Tokens(tokens.begin(), tokens.end()),
                       .data = std::make_shared<const Bytes>(std::move(data)),
                       .is_state = is_state});
    ++given_;
    given_lately_.push_front(name);
    if (given_lately_.size() > kRemembered) given_lately_.pop_back();
}

/// Sequences that share a prefix all hear that the store lacks it, and the first of them hands it over.
bool BlockExchange::was_given_meanwhile(const Sequence& sequence, const Name& name) const {
    // A request for the prompt alone wants to be sure.
    if (sequence.request.max_tokens == 0 && !sequence.request.search) return false;
    const std::size_t age = std::ranges::find(given_lately_, name) - given_lately_.begin();
    return age < std::min(given_lately_.size(), given_ - sequence.asked_after);
}

}  // namespace reame
