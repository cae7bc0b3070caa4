#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace reame {

class Model;

/// A context-free grammar over characters and tokens.
struct GrammarRules {
    enum class Kind : std::uint8_t { kEnd, kRule, kCharacter, kToken };

    struct Interval {
        std::uint32_t first;
        std::uint32_t last;
    };

    struct Symbol {
        Kind kind = Kind::kEnd;
        bool negated = false;
        int rule = 0;
        std::vector<Interval> values;  ///< Code points, or token ids.

        [[nodiscard]] bool names(std::uint32_t value) const {
            return std::ranges::any_of(values,
                                       [&](Interval in) { return in.first <= value && value <= in.last; });
        }
        [[nodiscard]] bool matches(std::uint32_t value) const { return names(value) != negated; }
    };

    struct Rule {
        std::string name;
        std::vector<int> alternatives;  ///< Where each starts in `symbols`. It runs to the next `kEnd`.
    };

    std::vector<Symbol> symbols;
    std::vector<Rule> rules;
    int root = 0;
};

/// Reads GBNF with llama.cpp's parser. Without a model, tokens can be named by id alone.
/// Throws `std::invalid_argument`.
[[nodiscard]] GrammarRules parse_gbnf(const std::string& text, const Model* model);

}  // namespace reame
