#include "model/tokenizer.h"

#include <chat.h>
#include <llama.h>

#include <algorithm>
#include <stdexcept>

#include "model/prompt_writer.h"

namespace reame {

Tokenizer::Tokenizer(std::shared_ptr<const Model> model) : model_(std::move(model)) {}

Tokens Tokenizer::encode(const std::string& text, bool begins) const {
    return begins ? with_bos(vocab(), common_tokenize(vocab(), text, false, true)) : continuation(text, true);
}

Tokens Tokenizer::encode_text(const std::string& text, bool begins) const {
    return begins ? common_tokenize(vocab(), text, false, false) : continuation(text, false);
}

std::pair<Tokens, Tokens> Tokenizer::frame() const {
    const Tokens both = common_tokenize(vocab(), "", /*add_special=*/true, false);
    const bool opens = llama_vocab_get_add_bos(vocab()) || llama_vocab_type(vocab()) == LLAMA_VOCAB_TYPE_WPM;
    const auto middle = both.begin() + (opens && !both.empty() ? 1 : 0);
    return {{both.begin(), middle}, {middle, both.end()}};
}

Tokens Tokenizer::encode_gap(const std::string& prefix, const std::string& suffix) const {
    Tokens tokens;
    for (const auto& [marker, text] :
         {std::pair(llama_vocab_fim_pre(vocab()), prefix), std::pair(llama_vocab_fim_suf(vocab()), suffix),
          std::pair(llama_vocab_fim_mid(vocab()), std::string())}) {
        if (marker == LLAMA_TOKEN_NULL) return {};
        tokens.push_back(marker);
        std::ranges::copy(continuation(text, false), std::back_inserter(tokens));
    }
    return with_bos(vocab(), std::move(tokens));
}

std::string Tokenizer::decode(const Tokens& tokens) const {
    if (!std::ranges::all_of(tokens, [&](Token token) { return model_->vocabulary().contains(token); })) {
        throw std::invalid_argument("a token is not in the model's vocabulary");
    }
    return common_detokenize(vocab(), tokens, /*special=*/true);
}

Chat Tokenizer::chat(const std::vector<Message>& messages, const ChatOptions& options) const {
    return {model_, templates(), messages, options};
}

bool Tokenizer::knows_tools() const {
    const common_json abilities = common_chat_templates_get_caps(&templates());
    return abilities.at("supports_tools").get<bool>() && abilities.at("supports_tool_calls").get<bool>();
}

std::map<std::string, std::string> Tokenizer::description() const {
    std::map<std::string, std::string> facts;
    for (const auto& [name, token] :
         {std::pair("bos_token", llama_vocab_bos(vocab())), std::pair("eos_token", llama_vocab_eos(vocab())),
          std::pair("pad_token", llama_vocab_pad(vocab()))}) {
        if (model_->vocabulary().contains(token)) facts[name] = model_->vocabulary()[token].piece;
    }
    if (const char* source = llama_model_chat_template(model_->handle(), nullptr))
        facts["chat_template"] = source;
    return facts;
}

const llama_vocab* Tokenizer::vocab() const { return llama_model_get_vocab(model_->handle()); }

Tokens Tokenizer::continuation(const std::string& text, bool parse_markers) const {
    const auto tokenize = [&](const std::string& whole) {
        return common_tokenize(vocab(), whole, false, parse_markers);
    };
    if (llama_vocab_type(vocab()) == LLAMA_VOCAB_TYPE_SPM) {
        // SentencePiece puts a space before a text. A line break takes that space, and joins with nothing.
        const Tokens lead = tokenize("\n");
        const Tokens led = tokenize("\n" + text);
        const auto [unmatched, rest] = std::ranges::mismatch(lead, led);
        if (unmatched == lead.end()) return {rest, led.end()};
    }
    return tokenize(text);
}

const common_chat_templates& Tokenizer::templates() const {
    const std::scoped_lock lock(templates_mutex_);
    try {
        if (!templates_) templates_ = common_chat_templates_init(model_->handle(), "");
    } catch (const std::exception& error) {
        throw std::invalid_argument(std::string("the model's chat template is broken: ") + error.what());
    }
    return *templates_;
}

}  // namespace reame
