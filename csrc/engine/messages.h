#pragma once

#include <limits>
#include <set>
#include <variant>

#include "engine/request.h"

namespace reame {

using Blob = std::shared_ptr<const Bytes>;

// What the engine is told.

struct Cancel {
    RequestId id = 0;
    int after = 0;  ///< It may still finish within this many generated tokens.
};

/// What the store wants of a sequence. Nothing else is copied out of the model.
struct Wanted {
    static constexpr int kTheEnd = std::numeric_limits<int>::max();

    int cells = kTheEnd;  ///< The cells of this many tokens.
    /// A recurrent model's states after these many tokens. One that stops short gives its last instead.
    std::set<int> states;
};

/// The answer to a `Fetch`.
struct Supply {
    struct Block {
        Range range;  ///< The positions to take from it.
        Blob cells;
    };

    RequestId id = 0;
    std::vector<Block> blocks;  ///< In order.
    Blob state;                 ///< A recurrent model's state at the end of the last block.
    int stored = 0;             ///< Tokens whose blocks need not be saved again.
    int common = 0;             ///< The longest agreement with any stored line, usable or not.
    Wanted wanted;
};

/// Drops every cached line from the model's memory.
struct Clear {};

using Command = std::variant<Request, Cancel, Supply, Clear>;

// What the engine tells.

/// A sequence is parked until a `Supply` brings what is stored of `tokens`.
struct Fetch {
    RequestId id;
    Tokens tokens;
    int resident;  ///< How many of them it has already.
    int shared;    ///< How many of them another request has too, among those in the model's memory.
};

/// The KV of one block, which may be partial, or the recurrent state at the end of such a block.
struct Saved {
    RequestId id;
    Key parent;
    int begin;  ///< The position of the first token.
    Tokens tokens;
    Blob data;
    bool is_state;
};

struct Text {
    RequestId id;
    std::string bytes;  ///< May begin or end inside a character.
    Scores scores;
};

enum class FinishReason : std::uint8_t { kStop, kLength, kCancelled, kError };

struct DraftCount {
    int drafted = 0;
    int accepted = 0;
};

struct Tally {
    int cached = 0;    ///< Prompt tokens that were reused.
    int computed = 0;  ///< Prompt tokens that went through the model, again after a preemption.
    int generated = 0;
    std::map<std::string, DraftCount> drafts;  ///< By source.
    double prompt_seconds = 0;
    double generation_seconds = 0;
};

/// A request's last event.
struct Finished {
    RequestId id;
    FinishReason reason;
    std::string bytes;  ///< The text that no `Text` event has carried.
    Scores scores;      ///< Likewise.
    Tokens tokens;
    Tally tally;
    std::string error;
    bool dead_end;  ///< The error is the constraint's.
    States states;
};

using Event = std::variant<Fetch, Saved, Text, Finished>;

}  // namespace reame
