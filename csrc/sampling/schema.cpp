#include "sampling/schema.h"

#include <algorithm>
#include <array>
#include <limits>
#include <stdexcept>

#include "model/deep_stack.h"
#include "sampling/runaway.h"

namespace reame {
namespace {

constexpr std::size_t kMostForced = 64;  // More than a draft holds.
constexpr char kMarkup = '\xff';         // Never in UTF-8, so llguidance starts special tokens with it.
// llguidance recurses once for each property and each link in a chain of references. A few thousand
// overflow an ordinary stack, which ends the process. This one holds any schema of the size allowed.
constexpr std::size_t kMostSchemaBytes = std::size_t{256} << 10U;
constexpr std::size_t kCompilerStack = std::size_t{256} << 20U;

std::size_t spell(const void* lexicon, const char* text, std::size_t size, Token* out,
                  std::size_t room) noexcept {
    try {
        const Tokens tokens = static_cast<const Lexicon*>(lexicon)->spell({text, size});
        std::copy_n(tokens.begin(), std::min(room, tokens.size()), out);
        return tokens.size();
    } catch (const std::exception&) {
        return 0;  // Nothing may unwind into Rust. This forces no token.
    }
}

/// llguidance's message, without the dump of its state that may follow.
std::string reason(std::string_view error) { return std::string(error.substr(0, error.find("\n<state>"))); }

class SchemaConstraint final : public Constraint {
public:
    SchemaConstraint(std::shared_ptr<const SchemaCompiler> compiler, SchemaCompiler::Matcher matcher,
                     bool allows_prose)
        : compiler_(std::move(compiler)), matcher_(std::move(matcher)), allows_prose_(allows_prose) {}

    void mask(std::span<float> logits) override {
        const std::vector<bool> allowed = allowed_tokens();
        const Token size = lexicon().vocabulary().size();
        for (Token token = 0; token < std::ssize(logits); ++token) {
            if (token >= size || !allowed[token]) logits[token] = -std::numeric_limits<float>::infinity();
        }
    }

    bool advance(Token token) override {
        if (lexicon().ends_generation(token)) return api().matcher_is_accepting(matcher_.get());
        if (lexicon().text(token).empty()) return false;
        const bool fits = api().matcher_validate_tokens(matcher_.get(), &token, 1) == 1;
        check();
        if (!fits) return false;
        // The mask allows forced text in one spelling, whereas any is valid.
        if (const Tokens next = forced(); !next.empty() && next.front() != token) return false;
        if (watching() && runs_away(token) && !allowed_tokens()[token]) return false;
        api().matcher_consume_token(matcher_.get(), token);
        check();
        watch_.add(lexicon().text(token));
        return true;
    }

    void rollback(int count) override {
        api().matcher_rollback(matcher_.get(), count);
        check();
        watch_.rollback(count);
    }

    Tokens forced() override {
        if (finished()) return {};
        Tokens tokens(kMostForced);
        const int count = api().matcher_compute_ff_tokens(matcher_.get(), tokens.data(), tokens.size());
        check();
        tokens.resize(count);
        return tokens;
    }

    bool finished() override {
        check();  // A matcher that failed has stopped too.
        if (api().matcher_is_stopped(matcher_.get())) return true;
        if (!watching() || !api().matcher_is_accepting(matcher_.get())) return false;
        const std::vector<bool> allowed = allowed_tokens();  // A lone number may have all its digits.
        for (Token token = 0; token < std::ssize(allowed); ++token) {
            if (allowed[token] && !lexicon().ends_generation(token)) return false;
        }
        return true;
    }

private:
    [[nodiscard]] const llguidance::Api& api() const { return compiler_->api(); }
    [[nodiscard]] const Lexicon& lexicon() const { return compiler_->lexicon(); }

    /// Those that the schema allows. Any that run away are left out, unless the schema allows no other.
    [[nodiscard]] std::vector<bool> allowed_tokens() {
        api().matcher_compute_mask(matcher_.get());
        check();
        const std::uint32_t* bits = api().matcher_get_mask(matcher_.get());
        const auto has = [&](std::uint32_t token) { return (bits[token / 32] >> (token % 32) & 1U) != 0; };
        std::vector<bool> fitting(lexicon().vocabulary().size());
        const bool complete = has(fitting.size());
        for (Token token = 0; token < std::ssize(fitting); ++token) {
            fitting[token] = has(token) || (complete && lexicon().ends_generation(token));
        }
        if (!watching()) return fitting;

        std::vector<bool> calm = fitting;
        for (Token token = 0; token < std::ssize(calm); ++token)
            calm[token] = calm[token] && !runs_away(token);
        return std::ranges::find(calm, true) == calm.end() ? fitting : calm;
    }

    [[nodiscard]] bool watching() const {
        return watch_.alert() && (!allows_prose_ || watch_.text().starts_with('{'));
    }

    /// A number's last digit must leave it within its bounds. It may have more if it cannot end without them.
    [[nodiscard]] bool runs_away(Token token) {
        switch (watch_.judge(lexicon().text(token))) {
            case RunawayWatch::Verdict::kFine:
                return false;
            case RunawayWatch::Verdict::kLastDigit:
                return !value_may_end_after({token});
            case RunawayWatch::Verdict::kTooLong:
                return value_may_end_after({}) || !value_may_end_after({token});
            case RunawayWatch::Verdict::kLoops:
                break;
        }
        return true;
    }

    [[nodiscard]] bool value_may_end_after(const Tokens& tokens) {
        const Tokens end_of_text{lexicon().vocabulary().size()};
        const std::array closers{lexicon().spell(","), lexicon().spell("}"), lexicon().spell("]"),
                                 end_of_text};
        return std::ranges::any_of(closers, [&](Tokens closed) {
            closed.insert(closed.begin(), tokens.begin(), tokens.end());
            return api().matcher_validate_tokens(matcher_.get(), closed.data(), closed.size()) ==
                   std::ssize(closed);
        });
    }

    void check() const {
        if (const char* error = api().matcher_get_error(matcher_.get())) {
            throw DeadEnd("the schema cannot be followed: " + reason(error));
        }
    }

    std::shared_ptr<const SchemaCompiler> compiler_;
    SchemaCompiler::Matcher matcher_;
    bool allows_prose_;
    RunawayWatch watch_;
};

}  // namespace

SchemaCompiler::SchemaCompiler(std::shared_ptr<const Lexicon> lexicon, const std::string& library)
    : lexicon_(std::move(lexicon)), api_(library), tokenizer_(nullptr, api_.free_tokenizer) {
    // One token more than the model has stands for its end tokens, of which it may have several or none.
    const Token end = lexicon_->vocabulary().size();
    std::vector<std::uint32_t> sizes;
    std::string bytes;
    for (Token token = 0; token <= end; ++token) {
        std::string text(lexicon_->text(token));
        if (text.empty() || text.front() == kMarkup) text = kMarkup + std::to_string(token);
        sizes.push_back(text.size());
        bytes += text;
    }
    const llguidance::TokenizerInit init{.vocabulary_size = static_cast<std::uint32_t>(sizes.size()),
                                         .end_token = static_cast<std::uint32_t>(end),
                                         .token_sizes = sizes.data(),
                                         .token_bytes = bytes.data(),
                                         .tokenize_needs_utf8 = true,
                                         .tokenize = spell,
                                         .user = lexicon_.get()};
    std::array<char, 256> error{};
    tokenizer_.reset(api_.new_tokenizer_v2(&init, error.data(), error.size()));
    if (!tokenizer_) throw std::runtime_error(error.data());
}

SchemaCompiler::Matcher SchemaCompiler::compile(const std::string& schema, const std::string& kind) const {
    if (schema.size() > kMostSchemaBytes) throw std::invalid_argument("it is over the limit of 256 KiB");
    llguidance::MatcherInit init;
    api_.constraint_init_set_defaults(&init, tokenizer_.get());
    init.log_buffer_level = init.log_stderr_level = 0;
    Matcher matcher(nullptr, api_.free_matcher);
    call_with_stack(kCompilerStack, [&] {
        matcher.reset(api_.new_matcher(&init, kind.c_str(), schema.c_str()));
        api_.matcher_compute_mask(matcher.get());  // Some schemas show only here that no text fits them.
    });
    if (const char* error = api_.matcher_get_error(matcher.get())) throw std::invalid_argument(reason(error));
    return matcher;
}

std::unique_ptr<Constraint> Schema::start() const {
    SchemaCompiler::Matcher copy(compiler_->api().clone_matcher(unused_.get()), unused_.get_deleter());
    return std::make_unique<SchemaConstraint>(compiler_, std::move(copy), allows_prose_);
}

}  // namespace reame
