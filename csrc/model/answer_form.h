#pragma once

#include <string>

#include "model/special_tokens.h"

struct common_chat_params;
struct common_chat_templates;

namespace reame {

/// What a template puts between its prompt and the words of an answer, learnt from examples that it renders.
struct AnswerForm {
    /// Empty for a template that refuses the examples.
    AnswerForm(const common_chat_templates& templates, const SpecialTokens& specials);

    /// Leads to an answer that has no thought before it, as gpt-oss's "<|channel|>final<|message|>" does.
    /// For a model that cannot be told not to think, it may hold an empty thought.
    std::string opening;
    std::string thought_start;
    std::string thought_end;
    /// Leads from the end of a thought to the answer.
    std::string bridge;
};

/// How a prompt leaves the model's thinking.
enum class Thought : std::uint8_t { kNotBegun, kOpen, kClosed };

[[nodiscard]] Thought thought_after(const common_chat_params& applied);

[[nodiscard]] inline bool is_blank(std::string_view text) {
    return text.find_first_not_of(" \t\r\n") == std::string_view::npos;
}

}  // namespace reame
