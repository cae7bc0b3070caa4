#include "model/chat.h"

#include <chat.h>
#include <llama.h>

#include <algorithm>
#include <optional>
#include <stdexcept>

#include "model/deep_stack.h"
#include "model/prompt_writer.h"
#include "model/utf8.h"

namespace reame {
namespace {

// llama.cpp recurses over a tool's schema, and over the nesting of what the model wrote.
constexpr std::size_t kParserStack = std::size_t{256} << 20U;

/// A template's `tojson` forgets which text was the caller's. A zero-width space keeps a marker there text.
class Defuser {
public:
    explicit Defuser(const Vocabulary& vocabulary) : vocabulary_(vocabulary) {}

    std::string operator()(std::string text) {
        if (!markers_) markers_ = find_markers();  // Most chats have nothing to defuse.
        for (const std::string& marker : *markers_) {
            const auto second =
                std::find_if_not(marker.begin() + 1, marker.end(), Utf8Reader::is_continuation);
            string_replace_all(text, marker, std::string(marker).insert(second - marker.begin(), "\u200b"));
        }
        return text;
    }

private:
    /// Each as it is, and as JSON spells it.
    [[nodiscard]] std::vector<std::string> find_markers() const {
        std::vector<std::string> markers;
        for (const auto& entry : vocabulary_.entries) {
            if (!entry.control || entry.piece.size() < 2) continue;
            const std::string in_json = common_json(entry.piece).dump();
            markers.push_back(entry.piece);
            markers.push_back(in_json.substr(1, in_json.size() - 2));
        }
        return markers;
    }

    const Vocabulary& vocabulary_;
    std::optional<std::vector<std::string>> markers_;
};

common_chat_templates_inputs inputs_of(const std::vector<Message>& messages, const ChatOptions& options,
                                       const Vocabulary& vocabulary) {
    Defuser defused(vocabulary);
    common_chat_templates_inputs inputs;
    for (const Message& message : messages) {
        auto& theirs = inputs.messages.emplace_back();
        theirs.role = message.role;
        theirs.content = message.role == "tool" ? defused(message.content) : message.content;
        theirs.reasoning_content = message.reasoning;
        theirs.tool_name = message.name;
        theirs.tool_call_id = message.tool_call_id;
        for (const auto& [id, name, arguments] : message.tool_calls) {
            theirs.tool_calls.push_back({defused(name), defused(arguments), defused(id)});
        }
    }
    for (const auto& [name, description, parameters] : options.tools) {
        inputs.tools.push_back({name, defused(description), defused(parameters)});
    }
    for (const auto& [name, value] : options.variables) {
        inputs.chat_template_kwargs[name] = defused(value);
    }
    inputs.tool_choice = options.may_call ? COMMON_CHAT_TOOL_CHOICE_AUTO : COMMON_CHAT_TOOL_CHOICE_NONE;
    inputs.parallel_tool_calls = options.several_calls;
    inputs.enable_thinking = options.thinking;
    inputs.reasoning_format = COMMON_REASONING_FORMAT_DEEPSEEK;
    return inputs;
}

common_chat_params apply(const common_chat_templates& templates, const common_chat_templates_inputs& inputs) {
    try {
        common_chat_params applied;
        const auto render = [&] { applied = common_chat_templates_apply(&templates, inputs); };
        inputs.tools.empty() ? render() : call_with_stack(kParserStack, render);
        return applied;
    } catch (const std::exception& error) {
        throw std::invalid_argument(std::string("the model's chat template failed: ") + error.what());
    }
}

bool opens_thinking(const common_chat_params& applied) {
    const std::string& opening = applied.generation_prompt;
    const auto start = opening.rfind(applied.thinking_start_tag);
    return !applied.thinking_start_tag.empty() && start != std::string::npos &&
           std::ranges::all_of(applied.thinking_end_tags, [&](const auto& end) {
               return opening.find(end, start) == std::string::npos;
           });
}

std::string pattern_of(const common_grammar_trigger& trigger) {
    if (trigger.type == COMMON_GRAMMAR_TRIGGER_TYPE_PATTERN) return trigger.value;
    if (trigger.type == COMMON_GRAMMAR_TRIGGER_TYPE_PATTERN_FULL) return "^(?:" + trigger.value + ")$";
    return regex_escape(trigger.value);
}

}  // namespace

Chat::Chat(std::shared_ptr<const Model> model, const common_chat_templates& templates,
           const std::vector<Message>& messages, const ChatOptions& options)
    : model_(std::move(model)) {
    const llama_vocab* vocab = llama_model_get_vocab(model_->handle());
    common_chat_params applied = apply(templates, inputs_of(messages, options, model_->vocabulary()));
    if (options.thinking && !applied.supports_thinking) throw CannotThink();
    const bool thinks = options.thinking || (applied.supports_thinking && opens_thinking(applied));
    if (thinks && options.constrained && !opens_thinking(applied)) {
        applied.prompt.append(applied.thinking_start_tag);
        applied.generation_prompt += applied.thinking_start_tag;
    }
    tokens = write_prompt(vocab, applied.prompt);
    if (!thinks && !options.may_call) return;

    if (thinks) {
        for (const auto& tag : applied.thinking_end_tags) thinking_ends.push_back(regex_escape(tag));
    }
    if (options.may_call) call_grammar = applied.grammar;
    if (applied.grammar_lazy) {
        std::ranges::transform(applied.grammar_triggers, std::back_inserter(call_cues), pattern_of);
    } else if (!call_grammar.empty()) {
        call_lead = applied.preserved_tokens.emplace_back(applied.generation_prompt);
        thinking_ends.clear();  // The grammar covers the thinking.
    }
    for (const std::string& marker : applied.preserved_tokens) {
        for (const Token token : common_tokenize(vocab, marker, false, /*parse_special=*/true)) {
            if (model_->vocabulary()[token].control) markers.push_back(token);
        }
    }
    for (Token token = 0; token < model_->vocabulary().size(); ++token) {
        if (model_->vocabulary()[token].control &&
            call_grammar.find("<[" + std::to_string(token) + "]>") != std::string::npos) {
            markers.push_back(token);
        }
    }
    stops = applied.additional_stops;

    auto parser = std::make_shared<common_chat_parser_params>(applied);
    parser->generation_prompt = common_chat_input_tokenize(vocab, applied.generation_prompt);
    parser->parser = std::move(applied.parser);
    parser_ = std::move(parser);
}

Message Chat::read(const std::string& answer, bool complete) const {
    Message message;
    message.content = answer;
    if (!has_parts()) return message;
    const auto input = common_chat_input_tokenize(llama_model_get_vocab(model_->handle()), answer);
    common_chat_msg parsed;
    const auto parses = [&](bool in_part) {
        try {
            call_with_stack(kParserStack, [&] { parsed = common_chat_parse(input, in_part, *parser_); });
            return true;
        } catch (const std::exception&) {
            return false;
        }
    };
    const bool whole = complete && parses(false);
    if (!whole && !parses(true)) return message;
    message.content = parsed.content;
    message.reasoning = parsed.reasoning_content;
    for (const auto& call : parsed.tool_calls)
        message.tool_calls.push_back({call.id, call.name, call.arguments});
    return message;
}

}  // namespace reame
