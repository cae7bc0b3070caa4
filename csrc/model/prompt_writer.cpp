#include "model/prompt_writer.h"

#include <chat.h>
#include <llama.h>

#include <utility>

namespace reame {
namespace {

constexpr std::string_view kWhitespace = " \t\n\v\f\r";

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

Tokens write_prompt(const llama_vocab* vocab, const common_chat_prompt& prompt) {
    PromptWriter writer(vocab);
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
    return with_bos(vocab, std::move(writer).finish());
}

Tokens with_bos(const llama_vocab* vocab, Tokens tokens) {
    const Token bos = llama_vocab_bos(vocab);
    if (llama_vocab_get_add_bos(vocab) && (tokens.empty() || tokens.front() != bos)) {
        tokens.insert(tokens.begin(), bos);
    }
    return tokens;
}

}  // namespace reame
