#include "model/chat.h"

#include <chat.h>
#include <llama.h>

#include <algorithm>
#include <stdexcept>

#include "model/deep_stack.h"
#include "model/quoting.h"
#include "model/utf8.h"

namespace reame {
namespace {

// llama.cpp recurses over a tool's schema, and over the nesting of what the model wrote.
constexpr std::size_t kParserStack = std::size_t{256} << 20U;

common_chat_templates_inputs inputs_of(const std::vector<Message>& messages, const ChatOptions& options,
                                       const SpecialTokens& specials) {
    common_chat_templates_inputs inputs;
    for (const Message& message : messages) {
        auto& theirs = inputs.messages.emplace_back();
        theirs.role = message.role;
        theirs.content = quote(message.content, specials);
        theirs.reasoning_content = quote(message.reasoning, specials);
        theirs.tool_name = quote(message.name, specials);
        theirs.tool_call_id = quote(message.tool_call_id, specials);
        for (const auto& [id, name, arguments] : message.tool_calls) {
            theirs.tool_calls.push_back(
                {quote(name, specials), quote_json(arguments, specials), quote(id, specials)});
        }
    }
    for (const auto& [name, description, parameters] : options.tools) {
        inputs.tools.push_back({name, quote(description, specials), quote_json(parameters, specials)});
    }
    for (const auto& [name, value] : options.variables) {
        inputs.chat_template_kwargs[name] = quote_json(value, specials);
    }
    inputs.tool_choice = options.may_call ? COMMON_CHAT_TOOL_CHOICE_AUTO : COMMON_CHAT_TOOL_CHOICE_NONE;
    inputs.parallel_tool_calls = options.several_calls;
    inputs.enable_thinking = options.thinking;
    inputs.reasoning_format = COMMON_REASONING_FORMAT_DEEPSEEK;
    return inputs;
}

common_chat_params apply(const common_chat_templates& templates, const common_chat_templates_inputs& inputs) {
    common_chat_params applied;
    const auto work = [&] { applied = common_chat_templates_apply(&templates, inputs); };
    inputs.tools.empty() ? work() : call_with_stack(kParserStack, work);
    return applied;
}

/// Its prompt is still quoted.
common_chat_params render(const common_chat_templates& templates, const std::vector<Message>& messages,
                          const ChatOptions& options, const SpecialTokens& specials) try {
    common_chat_templates_inputs inputs = inputs_of(messages, options, specials);
    common_chat_params applied = apply(templates, inputs);
    if (options.may_call && !std::ranges::equal(inputs.tools, options.tools, {},
                                                &common_chat_tool::parameters, &Tool::parameters)) {
        // The grammar and the parser need the schemas as they were written.
        for (std::size_t i = 0; i < inputs.tools.size(); ++i)
            inputs.tools[i].parameters = options.tools[i].parameters;
        common_chat_prompt prompt = std::move(applied.prompt);
        applied = apply(templates, inputs);
        applied.prompt = std::move(prompt);
    }
    return applied;
} catch (const std::exception& error) {
    throw std::invalid_argument(std::string("the model's chat template failed: ") + error.what());
}

/// What takes the model from the end of its prompt straight to the words of the answer.
std::string way_to_answer(Thought thought, const AnswerForm& form) {
    if (thought == Thought::kNotBegun) return form.opening;
    if (thought == Thought::kOpen) return form.thought_end + form.bridge;
    return is_blank(form.bridge) ? "" : form.bridge;
}

/// For a template that goes by a variable of its own, and has closed the thought that was asked for.
void reopen_thought(common_chat_params& applied, const AnswerForm& form) {
    const std::string end = string_strip(form.thought_end);
    const auto at = applied.generation_prompt.rfind(end);
    if (end.empty() || at == std::string::npos) return;
    applied.generation_prompt.erase(at, end.size());
    applied.prompt.replace_last(end, "");
}

std::string pattern_of(const common_grammar_trigger& trigger) {
    if (trigger.type == COMMON_GRAMMAR_TRIGGER_TYPE_PATTERN) return trigger.value;
    if (trigger.type == COMMON_GRAMMAR_TRIGGER_TYPE_PATTERN_FULL) return "^(?:" + trigger.value + ")$";
    return regex_escape(trigger.value);
}

/// The parser knows markers by their tokens. Of any other character it needs only where it starts.
common_chat_input parser_input(const std::string& text, const TextEncoder& encoder) {
    common_chat_input input(text);
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (!Utf8Reader::is_continuation(text[at])) input.tokens[at] = encoder.model().vocabulary().size();
    }
    for (const auto& [begin, end, token] : encoder.specials().find(text, std::vector<bool>(text.size()))) {
        const std::string& piece = encoder.model().vocabulary()[token].piece;
        const std::size_t at = std::string_view(text).substr(0, end).find(piece, begin);
        if (at == std::string_view::npos) continue;
        std::fill_n(&input.tokens[at], piece.size(), LLAMA_TOKEN_NULL);
        input.tokens[at] = token;
    }
    return input;
}

}  // namespace

Chat::Chat(std::shared_ptr<const TextEncoder> encoder, const ChatTemplate& chat_template,
           const std::vector<Message>& messages, const ChatOptions& options)
    : encoder_(std::move(encoder)) {
    const AnswerForm& form = chat_template.form;
    common_chat_params applied = render(*chat_template.parsed, messages, options, encoder_->specials());
    if (options.thinking && !applied.supports_thinking) throw CannotThink();

    if (options.thinking && thought_after(applied) == Thought::kClosed) reopen_thought(applied, form);
    const Thought thought = thought_after(applied);
    if (thought == Thought::kOpen && applied.generation_prompt.empty()) {
        applied.generation_prompt = applied.thinking_start_tag;  // For the parser, which sees no more.
    }
    const bool thinks = !options.begun && (options.thinking || thought == Thought::kOpen);
    const bool answers_at_once = options.begun || (options.constrained && !options.may_call && !thinks);
    std::string lead;
    if (answers_at_once) {
        lead = way_to_answer(thought, form);
    } else if (thinks && options.constrained && thought != Thought::kOpen) {
        lead = form.thought_start;
    }
    MarkedText prompt = unquote(applied.prompt);
    prompt.append(lead, false);
    tokens = encoder_->with_bos(encoder_->encode(prompt, true));
    applied.generation_prompt += lead;

    if (thinks) require_thought(applied, form, options.may_call);
    if (options.may_call) allow_calls(applied);
    // A model may think unasked, and some wrap every answer in markers.
    const bool may_think = applied.supports_thinking && thought != Thought::kClosed && !answers_at_once;
    const bool wraps = applied.supports_thinking ? !is_blank(form.bridge) : !form.opening.empty();
    if (thinks || options.may_call || may_think || (wraps && !options.begun)) {
        prepare_parser(std::move(applied), form);
    }
}

void Chat::require_thought(const common_chat_params& applied, const AnswerForm& form, bool may_call) {
    std::vector<std::string> tags = applied.thinking_end_tags;
    if (tags.empty() && !form.thought_end.empty()) tags.push_back(form.thought_end);
    std::ranges::transform(tags, std::back_inserter(thinking_ends), regex_escape);
    if (!may_call && !is_blank(form.bridge))
        bridge = encoder_->encode(MarkedText::markup(form.bridge), false);
}

void Chat::allow_calls(const common_chat_params& applied) {
    call_grammar = applied.grammar;
    if (applied.grammar_lazy) {
        std::ranges::transform(applied.grammar_triggers, std::back_inserter(call_cues), pattern_of);
    } else if (!call_grammar.empty()) {
        call_lead = applied.generation_prompt;
        thinking_ends.clear();  // The grammar covers the thinking.
    }
}

void Chat::prepare_parser(common_chat_params applied, const AnswerForm& form) {
    const Vocabulary& vocabulary = encoder_->model().vocabulary();
    std::vector<std::string> markup = applied.preserved_tokens;
    markup.insert(markup.end(), {call_lead, form.opening, form.thought_start, form.thought_end, form.bridge});
    for (const std::string& text : markup) {
        for (const auto& match : encoder_->specials().find(text, std::vector<bool>(text.size()))) {
            if (vocabulary[match.token].control) markers.push_back(match.token);
        }
    }
    for (Token token = 0; token < vocabulary.size() && !call_grammar.empty(); ++token) {
        if (vocabulary[token].control &&
            call_grammar.find("<[" + std::to_string(token) + "]>") != std::string::npos) {
            markers.push_back(token);
        }
    }
    stops = applied.additional_stops;
    thought_start_ = applied.thinking_start_tag;
    thought_end_ = string_strip(form.thought_end);

    auto parser = std::make_shared<common_chat_parser_params>(applied);
    parser->generation_prompt = parser_input(applied.generation_prompt, *encoder_);
    parser->parser = std::move(applied.parser);
    parser_ = std::move(parser);
}

Message Chat::read(const std::string& answer, Progress progress) const {
    Message message;
    message.content = answer;
    if (!has_parts()) return message;
    const common_chat_input input = parser_input(answer, *encoder_);
    common_chat_msg parsed;
    const auto parses = [&](bool in_part) {
        try {
            call_with_stack(kParserStack, [&] { parsed = common_chat_parse(input, in_part, *parser_); });
            return true;
        } catch (const std::exception&) {
            return false;
        }
    };
    const bool whole = progress == Progress::kComplete && parses(false);
    if (!whole && !parses(true)) return message;
    const auto is_marker = [&](Token token) {
        return encoder_->model().vocabulary().contains(token) && encoder_->specials().is_marker(token);
    };
    // The model has ignored the form, and the parser would drop all that it said.
    if (progress != Progress::kGrowing && parsed.empty() && std::ranges::none_of(input.tokens, is_marker)) {
        return message;
    }
    message.content = parsed.content;
    message.reasoning = parsed.reasoning_content;
    for (const auto& call : parsed.tool_calls)
        message.tool_calls.push_back({call.id, call.name, call.arguments});
    if (message.reasoning.empty() && !thought_start_.empty() && !thought_end_.empty()) {
        split_off_thought(message, progress);
    }
    return message;
}

/// llama.cpp reads no thoughts where a template never writes one, though its model may, as LFM2.5's do.
void Chat::split_off_thought(Message& message, Progress progress) const {
    const bool grows = progress == Progress::kGrowing;
    if (grows && thought_start_.starts_with(message.content)) message.content.clear();
    if (!message.content.starts_with(thought_start_)) return;
    const std::string rest = message.content.substr(thought_start_.size());
    const std::size_t end = rest.find(thought_end_);
    const bool is_open = end == std::string::npos;
    message.reasoning = rest.substr(0, is_open && grows ? string_find_partial_stop(rest, thought_end_) : end);
    message.content = is_open ? "" : rest.substr(end + thought_end_.size());
}

}  // namespace reame
