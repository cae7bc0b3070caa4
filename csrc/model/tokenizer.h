#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "model/model.h"

struct common_chat_templates;

namespace reame {

struct Message {
    std::string role;
    std::string content;
};

/// Turns prompts and conversations into a model's tokens. Any thread may call it.
class Tokenizer {
public:
    explicit Tokenizer(std::shared_ptr<const Model> model);

    [[nodiscard]] const Model& model() const { return *model_; }

    /// A raw prompt, whose control markers are parsed. With `begins`, it starts with exactly one BOS
    /// if the model wants one. Without, it continues another text and gains no leading space.
    [[nodiscard]] Tokens encode(const std::string& text, bool begins) const;

    /// A conversation in the model's template, up to where the assistant answers. Control markers
    /// inside the messages stay text. Throws `std::invalid_argument` when the template refuses.
    [[nodiscard]] Tokens encode_chat(const std::vector<Message>& messages) const;

private:
    [[nodiscard]] const common_chat_templates& templates() const;
    [[nodiscard]] Tokens with_bos(Tokens tokens) const;

    std::shared_ptr<const Model> model_;
    // Parsed on first use, so that a model with a broken template still completes raw prompts.
    mutable std::shared_ptr<common_chat_templates> templates_;
    mutable std::mutex templates_mutex_;
};

}  // namespace reame
