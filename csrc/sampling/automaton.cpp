#include "sampling/automaton.h"

#include <limits>
#include <stdexcept>
#include <unordered_set>

#include "sampling/constraint.h"

namespace reame {
namespace {

// An ambiguous grammar can double its stacks with each character, and every other request waits while
// they are followed. The limits are in stacks: those visited for one token, and those kept in all.
constexpr std::size_t kMostWork = 2'000'000;
constexpr std::size_t kMostHeld = 4'000'000;
constexpr std::size_t kFrameWeight = 4;
// How many rules may open before a first character, as in llama.cpp. Left recursion opens them for ever.
constexpr int kMostOpenRules = 256;
constexpr int kAnyHeight = std::numeric_limits<int>::max();

template <typename T>
void sort_unique(std::vector<T>& values) {
    std::ranges::sort(values);
    values.erase(std::ranges::unique(values).begin(), values.end());
}

std::size_t interval_of(const std::vector<std::uint32_t>& bounds, std::uint32_t value) {
    return std::ranges::upper_bound(bounds, value) - bounds.begin();
}

}  // namespace

Automaton::Automaton(std::shared_ptr<const GrammarRules> grammar) : grammar_(std::move(grammar)) {
    frames_.push_back({static_cast<int>(grammar_->symbols.size()) - 1, kEmpty, 0});  // Its top is an end.
    static_cast<void>(state_of({}));
}

void Automaton::check_rules() {
    for (int rule = 0; rule < std::ssize(grammar_->rules); ++rule) {
        const auto stacks = expand(openings(rule, kEmpty), kMostOpenRules);
        if (!stacks || stacks->empty()) {
            throw std::invalid_argument("the rule '" + grammar_->rules[rule].name +
                                        "' leads to left recursion");
        }
    }
}

void Automaton::refuel() { work_ = 0; }

Automaton::State Automaton::start() {
    return state_of(expand(openings(grammar_->root, kEmpty), kAnyHeight).value_or(Stacks()));
}

Automaton::State Automaton::step(State from, Kind kind, std::uint32_t value) {
    const auto edges = kind == Kind::kToken ? &Node::tokens : &Node::characters;
    const std::size_t edge = interval_of((nodes_[from].*edges).bounds, value);
    if (const State known = (nodes_[from].*edges).targets[edge]; known != kUnknown) return known;

    Stacks moved;
    spend(nodes_[from].stacks->size());
    for (const Stack stack : *nodes_[from].stacks) {
        if (top(stack).kind == kind && top(stack).matches(value)) moved.push_back(after_top(stack));
    }
    const State target = state_of(expand(std::move(moved), kAnyHeight).value_or(Stacks()));
    return (nodes_[from].*edges).targets[edge] = target;
}

Automaton::State Automaton::either(State one, State other) {
    if (one == kDead || other == kDead) return std::max(one, other);
    Stacks both = *nodes_[one].stacks;
    both.insert(both.end(), nodes_[other].stacks->begin(), nodes_[other].stacks->end());
    return state_of(std::move(both));
}

bool Automaton::complete(State state) const {
    return state != kDead && nodes_[state].stacks->front() == kEmpty;
}

bool Automaton::can_go_on(State state) const {
    return state != kDead && nodes_[state].stacks->back() != kEmpty;
}

bool Automaton::takes_character_in(State state, GrammarRules::Interval interval) {
    for (std::uint32_t value = interval.first; value <= interval.last;) {
        if (step(state, Kind::kCharacter, value) != kDead) return true;
        const auto& bounds = nodes_[state].characters.bounds;
        const std::size_t next = interval_of(bounds, value);
        if (next == bounds.size()) break;
        value = bounds[next];
    }
    return false;
}

std::optional<std::uint32_t> Automaton::only_character(State state) const {
    const auto& bounds = nodes_[state].characters.bounds;
    const auto is_plain = [&](Stack stack) {
        return top(stack).kind == Kind::kCharacter && !top(stack).negated;
    };
    if (bounds.size() != 2 || bounds[0] + 1 != bounds[1]) return std::nullopt;
    return std::ranges::all_of(*nodes_[state].stacks, is_plain) ? std::optional(bounds[0]) : std::nullopt;
}

const GrammarRules::Symbol& Automaton::top(Stack stack) const {
    return grammar_->symbols[frames_[stack].symbol];
}

Automaton::Stack Automaton::push(int symbol, Stack below) {
    // A rule with nothing left takes no frame, so a repetition comes back to the same stack.
    if (grammar_->symbols[symbol].kind == Kind::kEnd) return below;
    const std::uint64_t key = static_cast<std::uint64_t>(symbol) << 32U | static_cast<std::uint32_t>(below);
    const auto [found, is_new] = stack_ids_.try_emplace(key, frames_.size());
    if (is_new) {
        frames_.push_back({symbol, below, frames_[below].height + 1});
        held_ += kFrameWeight;
    }
    return found->second;
}

Automaton::Stack Automaton::after_top(Stack stack) {
    return push(frames_[stack].symbol + 1, frames_[stack].below);
}

Automaton::Stacks Automaton::openings(int rule, Stack below) {
    Stacks stacks;
    spend(grammar_->rules[rule].alternatives.size());
    for (const int symbol : grammar_->rules[rule].alternatives) stacks.push_back(push(symbol, below));
    return stacks;
}

/// Opens the rules on top of the stacks until none is left there. Nothing, if one grows too high.
std::optional<Automaton::Stacks> Automaton::expand(Stacks pending, int most_height) {
    Stacks ready;
    std::unordered_set<Stack> opened;
    while (!pending.empty()) {
        const Stack stack = pending.back();
        pending.pop_back();
        if (frames_[stack].height > most_height) return std::nullopt;
        if (top(stack).kind != Kind::kRule) {
            ready.push_back(stack);
        } else if (opened.insert(stack).second) {
            const Stacks more = openings(top(stack).rule, after_top(stack));
            pending.insert(pending.end(), more.begin(), more.end());
        }
    }
    return ready;
}

Automaton::State Automaton::state_of(Stacks stacks) {
    sort_unique(stacks);
    if (const auto known = state_ids_.find(stacks); known != state_ids_.end()) return known->second;
    Node node{nullptr, edges_of(stacks, Kind::kCharacter), edges_of(stacks, Kind::kToken)};
    held_ += stacks.size() + node.characters.targets.size() + node.tokens.targets.size();
    const auto added = state_ids_.emplace(std::move(stacks), nodes_.size()).first;
    node.stacks = &added->first;
    nodes_.push_back(std::move(node));
    return added->second;
}

Automaton::Edges Automaton::edges_of(const Stacks& stacks, Kind kind) {
    Edges edges;
    for (const Stack stack : stacks) {
        if (top(stack).kind != kind) continue;
        spend(top(stack).values.size());
        for (const auto [first, last] : top(stack).values) {
            edges.bounds.insert(edges.bounds.end(), {first, last + 1});
        }
    }
    sort_unique(edges.bounds);
    edges.targets.assign(edges.bounds.size() + 1, kUnknown);
    return edges;
}

void Automaton::spend(std::size_t work) {
    work_ += work;
    if (work_ > kMostWork || held_ > kMostHeld) {
        throw DeadEnd("the grammar is too ambiguous: it reads one text in too many ways");
    }
}

}  // namespace reame
