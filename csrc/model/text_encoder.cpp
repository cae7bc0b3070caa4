#include "model/text_encoder.h"

#include <llama-vocab.h>  // Private: the public header does not tell where a space is put.
#include <llama.h>

#include <algorithm>
#include <array>

#include "model/utf8.h"

namespace reame {

TextEncoder::TextEncoder(std::shared_ptr<const Model> model)
    : model_(std::move(model)),
      vocab_(llama_model_get_vocab(model_->handle())),
      specials_(vocab_),
      spacing_(spacing_of(*model_)) {}

Tokens TextEncoder::encode(const MarkedText& marked, bool begins) const {
    const std::string_view text = marked.text;
    Tokens tokens;
    std::size_t done = 0;
    const auto add_words_until = [&](std::size_t end) {
        const bool spaced = done == 0 ? begins : spacing_ == Spacing::kAlsoAfterSpecials;
        if (done < end) add_words(text.substr(done, end - done), spaced, tokens);
    };
    for (const auto& [begin, end, token] : specials_.find(text, marked.literal)) {
        add_words_until(begin);
        tokens.push_back(token);
        done = end;
    }
    add_words_until(text.size());
    return tokens;
}

Tokens TextEncoder::with_bos(Tokens tokens) const {
    const Token bos = llama_vocab_bos(vocab_);
    if (llama_vocab_get_add_bos(vocab_) && (tokens.empty() || tokens.front() != bos)) {
        tokens.insert(tokens.begin(), bos);
    }
    return tokens;
}

TextEncoder::Spacing TextEncoder::spacing_of(const Model& model) {
    const llama_vocab* vocab = llama_model_get_vocab(model.handle());
    if (llama_vocab_type(vocab) == LLAMA_VOCAB_TYPE_SPM) {
        return vocab->get_add_space_prefix() ? Spacing::kAlsoAfterSpecials : Spacing::kNever;
    }
    std::array<char, 8> scheme{};
    llama_model_meta_val_str(model.handle(), "tokenizer.ggml.metaspace.prepend_scheme", scheme.data(),
                             scheme.size());
    const bool first =
        llama_vocab_type(vocab) == LLAMA_VOCAB_TYPE_BPE && std::string_view(scheme.data()) == "first";
    return first ? Spacing::kAtStart : Spacing::kNever;
}

// NOLINTNEXTLINE(misc-no-recursion): only as deep as a marker is long.
void TextEncoder::add_words(std::string_view words, bool spaced, Tokens& tokens) const {
    for (const Token token : split(words, spaced)) {
        if (specials_.is_marker(token) && token != vocab_->token_unk()) {
            // Merges, or a look-up of the whole word, have put a marker together again.
            const std::string_view marker = vocab_->get_token_data(token).text;
            if (const std::size_t first = first_character(marker).size(); first < marker.size()) {
                add_words(marker.substr(0, first), false, tokens);
                add_words(marker.substr(first), false, tokens);
                continue;
            }
        }
        tokens.push_back(token);
    }
}

Tokens TextEncoder::split(std::string_view words, bool spaced) const {
    const auto tokenize = [&](const std::string& text) { return vocab_->tokenize(text, false, false); };
    if (!spaced && spacing_ != Spacing::kNever) {
        // A character that joins with nothing takes the space, and is then left out.
        const std::string loner = spacing_ == Spacing::kAtStart ? "\x01" : "\n";
        const Tokens lead = tokenize(loner);
        const Tokens led = tokenize(loner + std::string(words));
        const auto [unmatched, rest] = std::ranges::mismatch(lead, led);
        if (unmatched == lead.end()) return {rest, led.end()};
    }
    return tokenize(std::string(words));
}

}  // namespace reame
