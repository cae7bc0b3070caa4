#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/bytes.h"

namespace reame {

using Token = std::int32_t;
using Tokens = std::vector<Token>;

/// Names one line of tokens in the model's KV memory. Slots may share cells.
using Slot = int;

/// The positions [begin, end) of a slot.
struct Range {
    int begin = 0;
    int end = 0;

    [[nodiscard]] int size() const { return end - begin; }
};

struct BatchEntry {
    Token token;
    int position;
    Slot slot;
    bool wants_logits;
};

/// A run of tokens from the position `begin` on, none of which wants logits.
[[nodiscard]] inline std::vector<BatchEntry> entries_for(std::span<const Token> tokens, int begin,
                                                         Slot slot) {
    std::vector<BatchEntry> entries;
    entries.reserve(tokens.size());
    for (const Token token : tokens) entries.push_back({token, begin++, slot, false});
    return entries;
}

/// What the engine must know of each token. Indexed by token.
struct Vocabulary {
    struct Entry {
        std::string piece;     ///< Its bytes, which need not be whole UTF-8.
        bool control = false;  ///< Markup, whose piece is never shown.
        bool ends_generation = false;
    };
    std::vector<Entry> entries;

    [[nodiscard]] int size() const { return static_cast<int>(entries.size()); }
    [[nodiscard]] bool contains(Token token) const { return token >= 0 && token < size(); }
    [[nodiscard]] const Entry& operator[](Token token) const { return entries[token]; }
};

struct Limits {
    int cells = 0;            ///< The KV budget in tokens, shared by all slots.
    int sequence_tokens = 0;  ///< The longest that one sequence may grow.
    int slots = 0;
    int batch_tokens = 0;
    int batch_logits = 0;  ///< How many entries of a batch may want logits.
    int block_tokens = 0;  ///< The longest range that `save_cells` takes.
    /// Whether a slot can be cut back, or shared in part. A recurrent model cannot: its state sums up
    /// all of the slot's tokens, so it resumes only where that state was kept.
    bool rewinds = true;
    int layers = 0;  ///< The highest layer whose output `read` can show, counting from 1.
    int width = 0;   ///< How many numbers a hidden state has.
    /// Whether a token sees only those before it. Otherwise a text must be read whole, in one pass.
    bool causal = true;
};

/// A model and its KV memory. One thread at a time may use it.
class Backend {
public:
    Backend() = default;
    Backend(const Backend&) = delete;
    Backend& operator=(const Backend&) = delete;
    virtual ~Backend() = default;

    [[nodiscard]] virtual const Limits& limits() const = 0;
    [[nodiscard]] virtual const Vocabulary& vocabulary() const = 0;

    /// One pass. A slot's entries are adjacent and continue it without a gap. After a throw, the
    /// batch's slots must be cleared.
    virtual void run(std::span<const BatchEntry> batch) = 0;
    /// What to take the last pass to have cost. A scripted model names a price, so that tests are not timed.
    [[nodiscard]] virtual double pass_seconds(double measured) const { return measured; }
    /// The logits of an entry of the last pass, valid until the next.
    [[nodiscard]] virtual std::span<const float> logits(int entry) = 0;

    /// As `run`, but without logits: it keeps the outputs of `layers`, which ascend, and ends after the last.
    /// The slots lack the layers above from then on, and are fit only to be read no higher, or cleared.
    virtual void read(std::span<const BatchEntry> batch, std::span<const int> layers) = 0;
    /// A hidden state of an entry of the last `read`, valid until the next pass.
    [[nodiscard]] virtual std::span<const float> state(int entry, int layer) const = 0;

    /// Gives the empty slot `to` the first `length` cells of `from`, without copying them.
    virtual void share(Slot from, Slot to, int length) = 0;
    /// Keeps a slot's first `length` cells. Zero clears it, on every kind of model.
    virtual void truncate(Slot slot, int length) = 0;

    [[nodiscard]] virtual Bytes save_cells(Slot slot, Range range) = 0;
    /// Appends `range` to a slot, out of saved cells that cover it. False leaves the slot unchanged.
    [[nodiscard]] virtual bool restore_cells(Slot slot, Range range, std::span<const std::uint8_t> saved) = 0;

    /// The recurrent state at a slot's end. Only for models that do not rewind.
    [[nodiscard]] virtual Bytes save_state(Slot slot) = 0;
    /// Completes a slot whose cells were restored. After false, the slot must be cleared.
    [[nodiscard]] virtual bool restore_state(Slot slot, std::span<const std::uint8_t> saved) = 0;
};

}  // namespace reame
