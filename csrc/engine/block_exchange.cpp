#include "engine/block_exchange.h"

#include <algorithm>

namespace reame {

void BlockExchange::fetch(Sequence& sequence) {
    if (!stores(sequence)) return;
    sequence.parked = true;
    const auto wanted = sequence.reusable();
    events_.push(
        Fetch{sequence.request.id, Tokens(wanted.begin(), wanted.end()), resident_.length(sequence.slot)});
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

void BlockExchange::save_whole_blocks(Sequence& sequence) {
    if (!stores(sequence) || sequence.parked) return;
    const int block = backend_.limits().block_tokens;
    for (; sequence.saved + block <= resident_.length(sequence.slot); sequence.saved += block) {
        const Range range{sequence.saved, sequence.saved + block};
        save(sequence, range, false);
    }
}

void BlockExchange::save_to_end(Sequence& sequence) {
    const int end = resident_.length(sequence.slot);
    if (!stores(sequence) || sequence.parked || end == 0) return;
    save_whole_blocks(sequence);
    const Range last{(end - 1) - ((end - 1) % backend_.limits().block_tokens), end};
    if (sequence.saved < end) save(sequence, last, false);
    if (!backend_.limits().rewinds) save(sequence, last, true);
}

void BlockExchange::save(Sequence& sequence, Range range, bool is_state) {
    Bytes data;
    try {
        data = is_state ? backend_.save_state(sequence.slot) : backend_.save_cells(sequence.slot, range);
    } catch (const std::exception&) {
        return;  // Out of memory, most likely. That costs a later miss, and must not cost this request.
    }
    const int block = backend_.limits().block_tokens;
    const std::span<const Token> tokens = sequence.tokens;
    auto& chain = sequence.chain;
    while (std::ssize(chain) <= range.begin / block) {
        chain.push_back(chain_hash(chain.back(), tokens.subspan((chain.size() - 1) * block, block)));
    }
    events_.push(Saved{.id = sequence.request.id,
                       .parent = chain[range.begin / block],
                       .begin = range.begin,
                       .tokens = Tokens(tokens.begin() + range.begin, tokens.begin() + range.end),
                       .data = std::make_shared<const Bytes>(std::move(data)),
                       .is_state = is_state});
}

}  // namespace reame
