#pragma once

#include <stdexcept>

#include "model/backend.h"

namespace reame {

/// A text cannot be carried on within its constraint. The constraint is at fault, and not the model.
struct DeadEnd : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// Limits one generation to a language, such as a JSON Schema's or a grammar's. It is the engine's from
/// the moment its request is posted. A method that throws fails that request alone.
class Constraint {
public:
    Constraint() = default;
    Constraint(const Constraint&) = delete;
    Constraint& operator=(const Constraint&) = delete;
    virtual ~Constraint() = default;

    /// Sets the logit of every token that may not come next to minus infinity. Tokens that end a generation
    /// may come exactly where the text is complete.
    virtual void mask(std::span<float> logits) = 0;
    /// Advances over `token` if it may come next. Otherwise nothing changes, and the result is false.
    [[nodiscard]] virtual bool advance(Token token) = 0;
    /// Takes back the last `count` advances. They are a draft's: at most 32, and none ends the generation.
    virtual void rollback(int count) = 0;

    /// The text that must come next, in the tokens that the model would write it in. A last token that
    /// might merge with what follows is left out.
    [[nodiscard]] virtual Tokens forced() = 0;
    /// Whether the text is complete, and nothing more may follow.
    [[nodiscard]] virtual bool finished() = 0;
};

}  // namespace reame
