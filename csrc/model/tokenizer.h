#pragma once

#include <mutex>
#include <optional>

#include "model/chat.h"

struct llama_vocab;

namespace reame {

/// Turns prompts and conversations into a model's tokens. Any thread may call it.
class Tokenizer {
public:
    explicit Tokenizer(std::shared_ptr<const Model> model);

    [[nodiscard]] const Model& model() const { return encoder_->model(); }

    /// A raw prompt, whose markers are parsed. With `begins`, it starts with exactly one BOS
    /// if the model wants one. Without, it continues another text and gains no leading space.
    [[nodiscard]] Tokens encode(const std::string& text, bool begins) const;
    /// A user's text, in which markers stay text. It has no frame, and a leading space only with `begins`.
    [[nodiscard]] Tokens encode_text(const std::string& text, bool begins) const;
    /// The tokens that the model wants before a whole text and after it, such as BOS, or CLS and SEP.
    [[nodiscard]] std::pair<Tokens, Tokens> frame() const;
    /// Asks for what lies between two texts, in which markers stay text. Empty if the model cannot.
    [[nodiscard]] Tokens encode_gap(const std::string& prefix, const std::string& suffix) const;
    /// Throws for an unknown token.
    [[nodiscard]] std::string decode(const Tokens& tokens) const;

    [[nodiscard]] Chat chat(const std::vector<Message>& messages, const ChatOptions& options) const;
    /// Whether the chat template can show tools and their calls.
    [[nodiscard]] bool knows_tools() const;

    /// The tokens that the model's makers say it must never generate.
    [[nodiscard]] Tokens suppressed() const;
    /// The BOS, EOS and padding tokens and the chat template, as far as the model has them.
    [[nodiscard]] std::map<std::string, std::string> description() const;

private:
    [[nodiscard]] const llama_vocab* vocab() const;
    [[nodiscard]] const ChatTemplate& chat_template() const;

    std::shared_ptr<const TextEncoder> encoder_;
    // Parsed on first use, so that a model with a broken template still completes raw prompts.
    mutable std::optional<ChatTemplate> template_;
    mutable std::mutex template_mutex_;
};

}  // namespace reame
