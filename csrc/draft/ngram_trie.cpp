#include "draft/ngram_trie.h"

#include <limits>

namespace reame {
namespace {

constexpr Token kSeparator = -1;
// Deep enough to see past a record's value to its key, and a bound on the nodes that one miss can add.
constexpr std::uint32_t kDepth = 16;
// A favourite yields after this many misses in a row, so that the trie follows a change of habit.
constexpr std::uint8_t kLargestLead = 4;
constexpr std::size_t kFirstTableSize = 1024;

}  // namespace

NgramTrie::NgramTrie() : nodes_(1), table_(kFirstTableSize) {}

void NgramTrie::add(std::span<const Token> context, std::span<const Token> text) {
    text_.push_back(kSeparator);
    text_.insert(text_.end(), context.begin(), context.end());
    for (const Token token : text) {
        text_.push_back(token);
        learn(static_cast<Index>(text_.size() - 1));
    }
}

std::optional<Guess> NgramTrie::guess(std::span<const Token> context) const {
    Index deepest = kRoot;
    for (std::size_t depth = 0; depth < context.size(); ++depth) {
        const Index next = child(deepest, context[context.size() - 1 - depth]);
        if (next == kRoot) break;
        deepest = next;
    }
    if (deepest == kRoot) return std::nullopt;
    const Node& node = nodes_[deepest];
    return Guess{.token = text_[node.position],
                 .matched = common_suffix(std::span(text_).first(node.position), context),
                 .support = node.occasions,
                 .share = static_cast<float>(node.hits) / static_cast<float>(node.occasions)};
}

void NgramTrie::learn(Index position) {
    Index node = kRoot;
    Index favourite = 0;  // What `node` would have guessed, as a place in the text.
    for (Index back = 1; back <= kDepth && text_[position - back] != kSeparator; ++back) {
        const Token edge = text_[position - back];
        if (node != kRoot && child(node, edge) == kRoot) {
            if (text_[favourite] == text_[position]) return;
            add_child(node, text_[favourite - back], favourite);
        }
        const Index next = child(node, edge);
        if (next == kRoot) {
            add_child(node, edge, position);
            return;
        }
        node = next;
        favourite = nodes_[node].position;
        vote(nodes_[node], position);
    }
}

void NgramTrie::vote(Node& node, Index position) {
    if (node.occasions == std::numeric_limits<std::uint8_t>::max()) {
        node.occasions /= 2;
        node.hits /= 2;
    }
    ++node.occasions;
    if (text_[node.position] == text_[position]) {
        ++node.hits;
        if (node.lead < kLargestLead) ++node.lead;
    } else if (node.lead > 1) {
        --node.lead;
        return;
    }
    node.position = position;
}

std::size_t NgramTrie::bucket(Index parent, Token edge) const {
    const std::uint64_t key = (std::uint64_t{parent} << 32U) | static_cast<std::uint32_t>(edge);
    const std::size_t mask = table_.size() - 1;
    std::size_t at = ((key * 0x9e3779b97f4a7c15U) >> 32U) & mask;
    while (table_[at] != kRoot && (nodes_[table_[at]].parent != parent || nodes_[table_[at]].edge != edge)) {
        at = (at + 1) & mask;
    }
    return at;
}

/// Does nothing when the child exists, or when the context ends here.
void NgramTrie::add_child(Index parent, Token edge, Index position) {
    Index& entry = table_[bucket(parent, edge)];
    if (entry != kRoot || edge == kSeparator) return;
    entry = static_cast<Index>(nodes_.size());
    nodes_.push_back({.parent = parent, .edge = edge, .position = position});

    if (2 * nodes_.size() <= table_.size()) return;
    table_.assign(2 * table_.size(), kRoot);
    for (Index index = 1; index < nodes_.size(); ++index) {
        table_[bucket(nodes_[index].parent, nodes_[index].edge)] = index;
    }
}

}  // namespace reame
