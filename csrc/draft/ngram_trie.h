#pragma once

#include "draft/source.h"

namespace reame {

/// Past text, indexed by context so as to guess what follows.
///
/// A path from the root spells a context backwards, newest token first, and each node votes on the
/// token that comes next. A path is extended only when its node votes wrongly, and then just far
/// enough to tell the two cases apart. Text that is already predictable therefore adds no nodes, which
/// is what repetitive work mostly produces.
class NgramTrie {
public:
    NgramTrie();

    /// Learns `text`, which followed `context`.
    void add(std::span<const Token> context, std::span<const Token> text);
    /// The vote of the longest context that is known.
    [[nodiscard]] std::optional<Guess> guess(std::span<const Token> context) const;

    [[nodiscard]] std::size_t tokens() const { return text_.size(); }

private:
    using Index = std::uint32_t;
    static constexpr Index kRoot = 0;  ///< Nobody's child, so it also stands for "none".

    struct Node {
        Index parent = kRoot;
        Token edge = 0;
        Index position = 0;     ///< The latest place in `text_` where this node's favourite followed.
        std::uint8_t lead = 1;  ///< How many more misses the favourite survives.
        std::uint8_t hits = 1;
        std::uint8_t occasions = 1;
    };

    void learn(Index position);
    void vote(Node& node, Index position);
    [[nodiscard]] std::size_t bucket(Index parent, Token edge) const;
    [[nodiscard]] Index child(Index parent, Token edge) const { return table_[bucket(parent, edge)]; }
    void add_child(Index parent, Token edge, Index position);

    Tokens text_;  ///< Every entry, each after a separator.
    std::vector<Node> nodes_;
    std::vector<Index> table_;  ///< Open addressing from (parent, edge) to the child.
};

}  // namespace reame
