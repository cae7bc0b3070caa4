#pragma once

#include <optional>

#include "prefix/chain_hash.h"

namespace reame {

/// The start of a key chain. Only lines with equal roots share KV, and a line with none shares nothing.
using Root = std::optional<Key>;

[[nodiscard]] inline bool may_share(const Root& a, const Root& b) { return a.has_value() && a == b; }

/// Knows which tokens each slot of a backend holds, and which cells the slots share.
///
/// A slot is *pinned* while a sequence runs in it. Once released it stays as a cache entry, until its
/// cells or the slot itself are needed. All changes to the backend's slots go through this class, but
/// for the passes and restores that `append` records.
class Resident {
public:
    struct Match {
        Slot slot = -1;
        int length = 0;  ///< How many tokens `slot` can supply.
        int common = 0;  ///< The longest agreement with any slot. A recurrent model may not reach it.
    };

    explicit Resident(Backend& backend);

    /// The longest prefix of `tokens` that is resident, exact to the token.
    [[nodiscard]] Match find(const Root& root, std::span<const Token> tokens) const;

    /// Pins a slot that starts with `match`, evicting an unpinned one if none is empty.
    [[nodiscard]] Slot acquire(const Root& root, const Match& match);
    /// Replaces what a pinned slot holds by `match`.
    void adopt(Slot slot, const Match& match);
    /// Records tokens that the backend has added to a pinned slot, in room that `make_room` gave.
    void append(Slot slot, std::span<const Token> tokens);
    void truncate(Slot slot, int length);
    /// Unpins a slot. A line without a root is dropped.
    void release(Slot slot);
    /// Keeps a pinned slot's present contents as a cache entry of their own.
    void checkpoint(Slot slot);
    /// Keeps a pinned slot's present contents findable, and takes its root, so that nothing added later is.
    void seclude(Slot slot);
    /// Pins a private copy of a slot, to `revert` to. Releasing the copy drops it.
    [[nodiscard]] Slot fork(Slot slot);
    void revert(Slot slot, Slot fork);
    /// Counts a slot's present contents as used more than once, which shields them from eviction.
    void mark_reused(Slot slot);

    /// Evicts until `cells` are free. False when pinned slots leave fewer.
    [[nodiscard]] bool make_room(int cells);
    /// Drops everything that is not pinned, or only what has this root.
    void clear(const Root& root = std::nullopt);

    [[nodiscard]] int length(Slot slot) const { return static_cast<int>(lines_[slot].tokens.size()); }
    [[nodiscard]] int used_cells() const { return static_cast<int>(cells_.size() - free_.size()); }
    /// The cells that these starts of slots hold between them. One that they share counts once.
    [[nodiscard]] int cells_of(std::span<const Match> starts) const;
    /// The cells that are free or could be made so.
    [[nodiscard]] int unpinned_cells() const { return static_cast<int>(cells_.size()) - pinned_cells_; }

private:
    struct Cell {
        int owners = 0;
        int pins = 0;
        bool reused = false;
    };

    struct Line {
        Root root;
        Tokens tokens;
        std::vector<int> cells;  ///< Indexes into `cells_`, one for each token.
        bool pinned = false;
        std::uint64_t last_used = 0;

        [[nodiscard]] bool evictable() const { return !pinned && !tokens.empty(); }
    };

    [[nodiscard]] Slot empty_slot();
    [[nodiscard]] int reused_length(const Line& line) const;
    [[nodiscard]] bool sole_holder_of_reused(const Line& line) const;
    template <typename Filter>
    [[nodiscard]] std::optional<Slot> least_recent(Filter eligible) const;
    void keep(Slot slot, const Root& root);
    void shorten(Slot slot, int floor);
    void copy(Slot from, Slot to, int length);
    void own(Line& line, Token token, int cell);
    void unpin(Cell& cell);

    Backend& backend_;
    std::vector<Line> lines_;
    std::vector<Cell> cells_;  ///< A ledger only: where the backend puts a cell is its own affair.
    std::vector<int> free_;
    int pinned_cells_ = 0;
    int reused_cells_ = 0;
    std::uint64_t clock_ = 0;
};

}  // namespace reame
