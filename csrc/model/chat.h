#pragma once

#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "model/answer_form.h"
#include "model/text_encoder.h"

struct common_chat_params;
struct common_chat_parser_params;
struct common_chat_templates;

namespace reame {

struct ToolCall {
    std::string id;
    std::string name;
    std::string arguments;  ///< JSON.
};

struct Message {
    std::string role;
    std::string content;
    std::string reasoning;
    std::string name;
    std::string tool_call_id;
    std::vector<ToolCall> tool_calls;
};

struct Tool {
    std::string name;
    std::string description;
    std::string parameters;  ///< A JSON Schema.
};

struct ChatOptions {
    std::vector<Tool> tools;
    bool may_call = false;  ///< In the template's own form. Otherwise the tools are only shown.
    bool several_calls = false;
    bool thinking = false;
    /// The answer will be held to a form once the thinking has ended, so the model may not skip it.
    bool constrained = false;
    /// The caller adds the first words of the answer to the prompt, so no thought may come first.
    bool begun = false;
    std::map<std::string, std::string> variables;  ///< For the template, each as JSON.
};

struct CannotThink : std::runtime_error {
    CannotThink() : std::runtime_error("this model's chat template has no thinking") {}
};

/// A model's chat template, parsed.
struct ChatTemplate {
    std::shared_ptr<const common_chat_templates> parsed;
    AnswerForm form;
};

/// How much of an answer there is.
enum class Progress : std::uint8_t { kGrowing, kCutShort, kComplete };

/// A conversation in a model's template, up to where the assistant answers, and how to read that answer.
/// Markers in anything that the caller wrote stay text.
class Chat {
public:
    /// Throws `std::invalid_argument` when the template refuses, and `CannotThink`.
    Chat(std::shared_ptr<const TextEncoder> encoder, const ChatTemplate& chat_template,
         const std::vector<Message>& messages, const ChatOptions& options);

    /// Whether the answer may hold reasoning or calls, and so must go through `read`.
    [[nodiscard]] bool has_parts() const { return parser_ != nullptr; }
    /// Takes apart an answer that shows its `markers`. What fits no form is content.
    [[nodiscard]] Message read(const std::string& answer, Progress progress) const;

    Tokens tokens;
    Tokens markers;  ///< The control tokens that `read` needs to see.
    std::vector<std::string> stops;
    std::vector<std::string> thinking_ends;  ///< Regular expressions. Empty if the model is not thinking.
    Tokens bridge;  ///< Must come between the end of the thinking and an answer that is held to a form.
    /// GBNF. It holds from the first of `call_cues` on or, if there are none, for `call_lead` and the answer.
    std::string call_grammar;
    std::vector<std::string> call_cues;
    std::string call_lead;

private:
    void require_thought(const common_chat_params& applied, const AnswerForm& form, bool may_call);
    void allow_calls(const common_chat_params& applied);
    void prepare_parser(common_chat_params applied, const AnswerForm& form);
    void split_off_thought(Message& message, Progress progress) const;

    std::shared_ptr<const TextEncoder> encoder_;
    std::string thought_start_;
    std::string thought_end_;
    std::shared_ptr<const common_chat_parser_params> parser_;
};

}  // namespace reame
