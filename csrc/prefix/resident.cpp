#include "prefix/resident.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <utility>

namespace reame {

Resident::Resident(Backend& backend)
    : backend_(backend),
      lines_(backend.limits().slots),
      cells_(backend.limits().cells),
      free_(cells_.size()) {
    std::iota(free_.begin(), free_.end(), 0);
}

Resident::Match Resident::find(const Root& root, std::span<const Token> tokens) const {
    Match best;
    for (Slot slot = 0; slot < std::ssize(lines_); ++slot) {
        const Line& line = lines_[slot];
        if (!may_share(root, line.root)) continue;
        const int common = common_prefix(line.tokens, tokens);
        best.common = std::max(best.common, common);
        if (common > best.length && (backend_.limits().rewinds || common == length(slot))) {
            best.slot = slot;
            best.length = common;
        }
    }
    return best;
}

int Resident::cells_of(std::span<const Match> starts) const {
    std::vector<bool> seen(cells_.size());
    int count = 0;
    for (const Match& start : starts) {
        // Cells are shared from the start of a line, so all those before one that was seen were seen too.
        for (int at = start.length - 1; at >= 0 && !seen[lines_[start.slot].cells[at]]; --at, ++count) {
            seen[lines_[start.slot].cells[at]] = true;
        }
    }
    return count;
}

Slot Resident::acquire(const Root& root, const Match& match) {
    if (match.length > 0) lines_[match.slot].last_used = ++clock_;  // Not the one to evict, then.
    const Slot slot = empty_slot();
    lines_[slot].root = root;
    lines_[slot].pinned = true;
    adopt(slot, match);
    return slot;
}

void Resident::adopt(Slot slot, const Match& match) {
    if (match.length == 0 || match.slot == slot) return;
    truncate(slot, 0);
    copy(match.slot, slot, match.length);
    mark_reused(slot);
}

void Resident::append(Slot slot, std::span<const Token> tokens) {
    if (tokens.size() > free_.size()) throw std::logic_error("the KV budget was overrun");
    for (const Token token : tokens) {
        own(lines_[slot], token, free_.back());
        free_.pop_back();
    }
}

void Resident::truncate(Slot slot, int length) {
    Line& line = lines_[slot];
    // After a failed pass the backend may hold more than was recorded, so a clear always reaches it.
    if (length > 0 && length >= std::ssize(line.tokens)) return;
    backend_.truncate(slot, length);
    for (const int index : std::span(line.cells).subspan(length)) {
        Cell& cell = cells_[index];
        if (line.pinned) unpin(cell);
        if (--cell.owners > 0) continue;
        if (cell.reused) --reused_cells_;
        cell = {};
        free_.push_back(index);
    }
    line.tokens.resize(length);
    line.cells.resize(length);
}

void Resident::release(Slot slot) {
    Line& line = lines_[slot];
    if (!line.root) truncate(slot, 0);
    for (const int cell : line.cells) unpin(cells_[cell]);
    line.pinned = false;
    line.last_used = ++clock_;
}

void Resident::checkpoint(Slot slot) {
    if (lines_[slot].root) keep(slot, lines_[slot].root);
}

void Resident::seclude(Slot slot) {
    const Root root = std::exchange(lines_[slot].root, std::nullopt);
    if (root && find(root, lines_[slot].tokens).length < length(slot)) keep(slot, root);
}

void Resident::keep(Slot slot, const Root& root) {
    const Slot kept = empty_slot();
    lines_[kept].root = root;
    lines_[kept].last_used = ++clock_;
    copy(slot, kept, length(slot));
}

Slot Resident::fork(Slot slot) {
    const Slot fork = acquire(std::nullopt, {});
    copy(slot, fork, length(slot));
    return fork;
}

void Resident::revert(Slot slot, Slot fork) {
    truncate(slot, 0);
    copy(fork, slot, length(fork));
}

void Resident::mark_reused(Slot slot) {
    for (const int cell : lines_[slot].cells) {
        if (!std::exchange(cells_[cell].reused, true)) ++reused_cells_;
    }
}

// Both kinds of eviction take what was used once before what was reused, so that a flood of one-off
// prompts leaves the shared prefixes alone. That favour ends where the reused hold half of all there
// is: otherwise yesterday's prefixes would leave today's no room to be seen twice.

bool Resident::make_room(int cells) {
    while (std::ssize(free_) < cells) {
        const auto has_one_off_tail = [&](const Line& line) {
            return reused_length(line) < std::ssize(line.tokens);
        };
        const bool favour_reused = 2 * reused_cells_ <= backend_.limits().cells;
        if (const auto slot = least_recent(has_one_off_tail); slot && favour_reused) {
            shorten(*slot, reused_length(lines_[*slot]));
        } else if (const auto oldest = least_recent([](const Line&) { return true; })) {
            shorten(*oldest, 0);
        } else {
            return false;
        }
    }
    return true;
}

/// Takes a block off a line's end, leaving at least `floor` tokens. A recurrent line goes whole.
void Resident::shorten(Slot slot, int floor) {
    const Limits& limits = backend_.limits();
    truncate(slot, limits.rewinds ? std::max(floor, length(slot) - limits.block_tokens) : 0);
}

Slot Resident::empty_slot() {
    const auto empty =
        std::ranges::find_if(lines_, [](const Line& line) { return !line.pinned && line.tokens.empty(); });
    if (empty != lines_.end()) return static_cast<Slot>(empty - lines_.begin());

    const auto favoured = [&](const Line& line) { return line.evictable() && sole_holder_of_reused(line); };
    const bool favour_reused =
        2 * std::ranges::count_if(lines_, favoured) <= std::ranges::count_if(lines_, &Line::evictable);
    const auto slot = least_recent([&](const Line& line) { return !(favour_reused && favoured(line)); });
    if (!slot) throw std::logic_error("every slot is pinned");
    truncate(*slot, 0);
    return *slot;
}

void Resident::clear(const Root& root) {
    for (Slot slot = 0; slot < std::ssize(lines_); ++slot) {
        if (lines_[slot].evictable() && (!root || lines_[slot].root == root)) truncate(slot, 0);
    }
}

/// How much of a line was reused, rounded down to where it can be cut.
int Resident::reused_length(const Line& line) const {
    const auto end = std::ranges::partition_point(line.cells, [&](int cell) { return cells_[cell].reused; });
    return backend_.limits().rewinds || end == line.cells.end() ? static_cast<int>(end - line.cells.begin())
                                                                : 0;
}

bool Resident::sole_holder_of_reused(const Line& line) const {
    const int reused = reused_length(line);
    // A longer line has the same cells, but not the recurrent state that goes with them.
    return reused > 0 && (!backend_.limits().rewinds || cells_[line.cells[reused - 1]].owners == 1);
}

template <typename Filter>
std::optional<Slot> Resident::least_recent(Filter eligible) const {
    std::optional<Slot> oldest;
    for (Slot slot = 0; slot < std::ssize(lines_); ++slot) {
        const Line& line = lines_[slot];
        if (line.evictable() && eligible(line) && (!oldest || line.last_used < lines_[*oldest].last_used)) {
            oldest = slot;
        }
    }
    return oldest;
}

void Resident::copy(Slot from, Slot to, int length) {
    backend_.share(from, to, length);
    for (int i = 0; i < length; ++i) own(lines_[to], lines_[from].tokens[i], lines_[from].cells[i]);
}

void Resident::own(Line& line, Token token, int cell) {
    line.tokens.push_back(token);
    line.cells.push_back(cell);
    ++cells_[cell].owners;
    if (line.pinned && cells_[cell].pins++ == 0) ++pinned_cells_;
}

void Resident::unpin(Cell& cell) {
    if (--cell.pins == 0) --pinned_cells_;
}

}  // namespace reame
