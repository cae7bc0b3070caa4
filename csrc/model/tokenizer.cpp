#include "model/tokenizer.h"

#include <chat.h>
#include <llama.h>

#include <algorithm>
#include <stdexcept>

namespace reame {

Tokenizer::Tokenizer(std::shared_ptr<const Model> model)
    : encoder_(std::make_shared<TextEncoder>(std::move(model))) {}

Tokens Tokenizer::encode(const std::string& text, bool begins) const {
    Tokens tokens = encoder_->encode(MarkedText::markup(text), begins);
    return begins ? encoder_->with_bos(std::move(tokens)) : tokens;
}

Tokens Tokenizer::encode_text(const std::string& text, bool begins) const {
    return encoder_->encode(MarkedText::plain(text), begins);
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
        std::ranges::copy(encode_text(text, false), std::back_inserter(tokens));
    }
    return encoder_->with_bos(std::move(tokens));
}

std::string Tokenizer::decode(const Tokens& tokens) const {
    if (!std::ranges::all_of(tokens, [&](Token token) { return model().vocabulary().contains(token); })) {
        throw std::invalid_argument("a token is not in the model's vocabulary");
    }
    return common_detokenize(vocab(), tokens, /*special=*/true);
}

Chat Tokenizer::chat(const std::vector<Message>& messages, const ChatOptions& options) const {
    return {encoder_, chat_template(), messages, options};
}

bool Tokenizer::knows_tools() const {
    const common_json abilities = common_chat_templates_get_caps(chat_template().parsed.get());
    return abilities.at("supports_tools").get<bool>() && abilities.at("supports_tool_calls").get<bool>();
}

Tokens Tokenizer::suppressed() const {
    std::int32_t count = 0;
    const Token* first = llama_vocab_get_suppress_tokens(vocab(), &count);
    return {first, first + count};
}

std::map<std::string, std::string> Tokenizer::description() const {
    std::map<std::string, std::string> facts;
    for (const auto& [name, token] :
         {std::pair("bos_token", llama_vocab_bos(vocab())), std::pair("eos_token", llama_vocab_eos(vocab())),
          std::pair("pad_token", llama_vocab_pad(vocab()))}) {
        if (model().vocabulary().contains(token)) facts[name] = model().vocabulary()[token].piece;
    }
    if (const char* source = llama_model_chat_template(model().handle(), nullptr))
        facts["chat_template"] = source;
    return facts;
}

const llama_vocab* Tokenizer::vocab() const { return llama_model_get_vocab(model().handle()); }

const ChatTemplate& Tokenizer::chat_template() const {
    const std::scoped_lock lock(template_mutex_);
    if (template_) return *template_;
    try {
        const std::shared_ptr parsed = common_chat_templates_init(model().handle(), "");
        return template_.emplace(ChatTemplate{parsed, AnswerForm(*parsed, encoder_->specials())});
    } catch (const std::exception& error) {
        throw std::invalid_argument(std::string("the model's chat template is broken: ") + error.what());
    }
}

}  // namespace reame
