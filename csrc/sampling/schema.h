#pragma once

#include "sampling/constraint.h"
#include "sampling/lexicon.h"
#include "sampling/llguidance.h"

namespace reame {

/// llguidance, set up for one vocabulary. That takes a while, so all schemas share one.
class SchemaCompiler {
public:
    using Matcher = std::unique_ptr<llguidance::Matcher, void (*)(llguidance::Matcher*)>;

    SchemaCompiler(std::shared_ptr<const Lexicon> lexicon, const std::string& library);

    [[nodiscard]] const Lexicon& lexicon() const { return *lexicon_; }
    [[nodiscard]] const llguidance::Api& api() const { return api_; }

    /// `kind` is "json_schema", or "lark" for an object or else prose. Throws `std::invalid_argument`.
    [[nodiscard]] Matcher compile(const std::string& schema, const std::string& kind) const;

private:
    std::shared_ptr<const Lexicon> lexicon_;
    llguidance::Api api_;
    std::unique_ptr<llguidance::Tokenizer, void (*)(llguidance::Tokenizer*)> tokenizer_;
};

/// A compiled JSON Schema. Any thread may start constraints from it.
class Schema {
public:
    Schema(std::shared_ptr<const SchemaCompiler> compiler, const std::string& text, const std::string& kind)
        : compiler_(std::move(compiler)),
          unused_(compiler_->compile(text, kind)),
          allows_prose_(kind == "lark") {}

    [[nodiscard]] std::unique_ptr<Constraint> start() const;

private:
    std::shared_ptr<const SchemaCompiler> compiler_;
    SchemaCompiler::Matcher unused_;  ///< Each constraint has a copy.
    bool allows_prose_;
};

}  // namespace reame
