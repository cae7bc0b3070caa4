#include "model/tokenizer.h"

#include <chat.h>
#include <common.h>
#include <llama.h>

#include <algorithm>
#include <stdexcept>

namespace reame {
namespace {

constexpr std::string_view kWhitespace = " \t\n\v\f\r";

/// Tokenises a rendered template so that only the template's own markers become control tokens.
/// Text between two markers is tokenised in one piece, whoever wrote it, as a reference tokenizer would.
class PromptWriter {
public:
    explicit PromptWriter(const llama_vocab* vocab) : vocab_(vocab) {}

    void add_text(std::string_view text) { run_ += text; }

    void add_markup(const std::string& markup) {
        std::string_view rest = markup;
        for (const Token token : common_tokenize(vocab_, markup, false, /*parse_special=*/true)) {
            if (!has(token, LLAMA_TOKEN_ATTR_CONTROL)) continue;
            const std::string_view marker = llama_vocab_get_text(vocab_, token);
            const auto at = rest.find(marker);
            if (at == std::string_view::npos) continue;
            add_text(rest.substr(0, at));
            rest.remove_prefix(at + marker.size());
            if (has(token, LLAMA_TOKEN_ATTR_LSTRIP)) run_.erase(run_.find_last_not_of(kWhitespace) + 1);
            end_run();
            tokens_.push_back(token);
        }
        add_text(rest);
    }

    Tokens finish() && {
        end_run();
        return std::move(tokens_);
    }

private:
    [[nodiscard]] bool has(Token token, llama_token_attr attribute) const {
        return (llama_vocab_get_attr(vocab_, token) & attribute) != 0;
    }

    void end_run() {
        if (!tokens_.empty() && has(tokens_.back(), LLAMA_TOKEN_ATTR_RSTRIP)) {
            run_.erase(0, run_.find_first_not_of(kWhitespace));
        }
        const Tokens run = common_tokenize(vocab_, run_, false, /*parse_special=*/false);
        tokens_.insert(tokens_.end(), run.begin(), run.end());
        run_.clear();
    }

    const llama_vocab* vocab_;
    std::string run_;
    Tokens tokens_;
};

bool is_role(std::string_view text) {
    return text == "system" || text == "user" || text == "assistant" || text == "tool";
}

}  // namespace

Tokenizer::Tokenizer(std::shared_ptr<const Model> model) : model_(std::move(model)) {}

Tokens Tokenizer::encode(const std::string& text, bool begins) const {
    const llama_vocab* vocab = llama_model_get_vocab(model_->handle());
    const auto tokenize = [vocab](const std::string& whole) {
        return common_tokenize(vocab, whole, false, true);
    };
    if (begins) return with_bos(tokenize(text));
    if (llama_vocab_type(vocab) == LLAMA_VOCAB_TYPE_SPM) {
        // SentencePiece puts a space before a text. A line break takes that space, and joins with nothing.
        const Tokens lead = tokenize("\n");
        const Tokens led = tokenize("\n" + text);
        const auto [unmatched, rest] = std::ranges::mismatch(lead, led);
        if (unmatched == lead.end()) return {rest, led.end()};
    }
    return tokenize(text);
}

Tokens Tokenizer::encode_chat(const std::vector<Message>& messages) const {
    common_chat_templates_inputs inputs;
    inputs.enable_thinking = false;
    for (const auto& [role, content] : messages) {
        auto& message = inputs.messages.emplace_back();
        message.role = role;
        message.content = content;
    }

    common_chat_prompt prompt;
    try {
        prompt = common_chat_templates_apply(&templates(), inputs).prompt;
    } catch (const std::exception& error) {
        throw std::invalid_argument(std::string("the model's chat template failed: ") + error.what());
    }

    PromptWriter writer(llama_model_get_vocab(model_->handle()));
    std::string markup;
    for (const auto& part : prompt.parts) {
        // Some templates spell a marker around the role, as in "<|" + role + "|>".
        if (!part.is_input || is_role(part.text)) {
            markup += part.text;
        } else {
            writer.add_markup(std::exchange(markup, {}));
            writer.add_text(part.text);
        }
    }
    writer.add_markup(markup);
    return with_bos(std::move(writer).finish());
}

const common_chat_templates& Tokenizer::templates() const {
    const std::scoped_lock lock(templates_mutex_);
    if (!templates_) templates_ = common_chat_templates_init(model_->handle(), "");
    return *templates_;
}

Tokens Tokenizer::with_bos(Tokens tokens) const {
    const llama_vocab* vocab = llama_model_get_vocab(model_->handle());
    const Token bos = llama_vocab_bos(vocab);
    if (llama_vocab_get_add_bos(vocab) && (tokens.empty() || tokens.front() != bos)) {
        tokens.insert(tokens.begin(), bos);
    }
    return tokens;
}

}  // namespace reame
