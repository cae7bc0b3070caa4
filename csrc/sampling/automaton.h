#pragma once

#include <map>
#include <memory>
#include <optional>
#include <unordered_map>

#include "model/gbnf.h"

namespace reame {

/// A grammar as a deterministic automaton, built as far as it is walked. A state is the set of parse
/// stacks that fit the text so far, and stays valid for ever, so going back costs nothing.
///
/// llama.cpp's own matcher sets no limit to its work, and fills all memory on left recursion that hides
/// behind an empty rule. This one throws `std::runtime_error` when a grammar asks too much.
class Automaton {
public:
    using State = int;
    using Kind = GrammarRules::Kind;
    static constexpr State kDead = 0;

    explicit Automaton(std::shared_ptr<const GrammarRules> grammar);

    /// Throws `std::invalid_argument` if a rule is left-recursive.
    void check_rules();
    /// Allows as much work again as one token may take.
    void refuel();

    [[nodiscard]] State start();
    /// The state after a character or a token.
    [[nodiscard]] State step(State from, Kind kind, std::uint32_t value);
    [[nodiscard]] State either(State one, State other);

    [[nodiscard]] bool complete(State state) const;
    [[nodiscard]] bool can_go_on(State state) const;
    [[nodiscard]] bool takes_character_in(State state, GrammarRules::Interval interval);
    /// The character that must come next, if there is no choice.
    [[nodiscard]] std::optional<std::uint32_t> only_character(State state) const;

private:
    using Stack = int;
    using Stacks = std::vector<Stack>;
    static constexpr Stack kEmpty = 0;
    static constexpr State kUnknown = -1;

    struct Frame {
        int symbol;
        Stack below;
        int height;
    };

    /// All values from one bound up to the next lead to the same state.
    struct Edges {
        std::vector<std::uint32_t> bounds;
        std::vector<State> targets;
    };

    struct Node {
        const Stacks* stacks;  ///< Sorted. Each is empty, or has a character or a token on top.
        Edges characters;
        Edges tokens;
    };

    [[nodiscard]] const GrammarRules::Symbol& top(Stack stack) const;
    [[nodiscard]] Stack push(int symbol, Stack below);
    [[nodiscard]] Stack after_top(Stack stack);
    [[nodiscard]] Stacks openings(int rule, Stack below);
    [[nodiscard]] std::optional<Stacks> expand(Stacks pending, int most_height);
    [[nodiscard]] State state_of(Stacks stacks);
    [[nodiscard]] Edges edges_of(const Stacks& stacks, Kind kind);
    void spend(std::size_t work);

    std::shared_ptr<const GrammarRules> grammar_;
    std::vector<Frame> frames_;
    std::unordered_map<std::uint64_t, Stack> stack_ids_;
    std::vector<Node> nodes_;
    std::map<Stacks, State> state_ids_;
    std::size_t work_ = 0;
    std::size_t held_ = 0;
};

}  // namespace reame
