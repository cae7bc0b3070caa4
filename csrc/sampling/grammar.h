#pragma once

#include "model/gbnf.h"
#include "sampling/constraint.h"
#include "sampling/lexicon.h"

namespace reame {

/// A checked GBNF grammar. Any thread may start constraints from it.
///
/// llguidance, which enforces schemas, cannot stand in for this matcher. It takes GBNF only through a
/// converter to Lark, which has no syntax for tokens (`<[42]>`, `!<[42]>`), and the tool grammars that
/// llama.cpp writes for Qwen3.5, Qwen3-Coder, Gemma 4 and gpt-oss name tokens. The converter also changes
/// what a grammar accepts: its `.` does not match a newline.
class Grammar {
public:
    /// Throws `std::invalid_argument` if the rules cannot be followed.
    Grammar(std::shared_ptr<const Lexicon> lexicon, GrammarRules rules);

    [[nodiscard]] std::unique_ptr<Constraint> start() const { return start_after({}); }
    /// For a text that has begun with `lead`. Null if the grammar does not start so.
    [[nodiscard]] std::unique_ptr<Constraint> start_after(std::string_view lead) const;

private:
    std::shared_ptr<const Lexicon> lexicon_;
    std::shared_ptr<const GrammarRules> rules_;
    std::vector<bool> named_;  ///< The tokens that a rule names. They never count as characters.
};

}  // namespace reame
