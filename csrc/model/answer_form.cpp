#include "model/answer_form.h"

#include <chat.h>

#include <algorithm>
#include <optional>

namespace reame {
namespace {

constexpr const char* kThought = "ExampleThought";
constexpr const char* kAnswer = "ExampleAnswer";

enum class Turn : std::uint8_t { kAsked, kAnswered, kThoughtAndAnswered, kThoughtAndContinued };

/// Empty if the template refuses.
common_chat_params render(const common_chat_templates& templates, Turn turn, bool thinking) {
    common_chat_templates_inputs inputs;
    inputs.enable_thinking = thinking;
    inputs.reasoning_format = COMMON_REASONING_FORMAT_DEEPSEEK;
    inputs.add_generation_prompt = turn == Turn::kAsked;
    inputs.messages.resize(turn == Turn::kAsked ? 1 : 2);
    inputs.messages[0].role = "user";
    inputs.messages[0].content = "ExampleQuestion";
    if (turn != Turn::kAsked) {
        inputs.messages[1].role = "assistant";
        inputs.messages[1].content = kAnswer;
        inputs.messages[1].reasoning_content = turn == Turn::kAnswered ? "" : kThought;
    }
    if (turn == Turn::kThoughtAndContinued) inputs.continue_final_message = COMMON_CHAT_CONTINUATION_CONTENT;
    try {
        return common_chat_templates_apply(&templates, inputs);
    } catch (const std::exception&) {
        return {};
    }
}

/// From the question on. What comes before it may hold the time.
std::string turn_of(const common_chat_params& applied) {
    const std::string text = applied.prompt.str();
    return text.substr(std::min(text.find("ExampleQuestion"), text.size()));
}

std::optional<std::string> between(std::string_view text, std::string_view before, std::string_view after) {
    const auto begin = text.find(before);
    if (begin == std::string_view::npos) return std::nullopt;
    text.remove_prefix(begin + before.size());
    const auto end = text.find(after);
    if (end == std::string_view::npos) return std::nullopt;
    return std::string(text.substr(0, end));
}

/// Where the thought's end tag ends in `closing`. Where llama.cpp knows none, the first marker is taken.
std::size_t end_of_tag(const std::string& closing, const common_chat_params& applied,
                       const SpecialTokens& specials) {
    for (const std::string& tag : applied.thinking_end_tags) {
        if (const auto at = closing.find(tag); at != std::string::npos) return at + tag.size();
    }
    for (const auto& match : specials.find(closing, std::vector<bool>(closing.size()))) {
        if (specials.is_marker(match.token)) return match.end;
    }
    return closing.size();
}

}  // namespace

AnswerForm::AnswerForm(const common_chat_templates& templates, const SpecialTokens& specials) {
    const common_chat_params thinker = render(templates, Turn::kAsked, true);
    const common_chat_params plain = render(templates, Turn::kAsked, false);
    const std::string asked_to_think = turn_of(thinker);
    const auto lead_in = [&](const std::string& prompt, bool thinking) {
        const auto lead = between(turn_of(render(templates, Turn::kAnswered, thinking)), prompt, kAnswer);
        return lead && !is_blank(*lead) ? *lead : "";
    };
    opening = lead_in(turn_of(plain), false);
    if (!thinker.supports_thinking) return;

    // Many templates leave the thoughts of earlier turns out. llama.cpp then knows how they are written.
    std::string example = turn_of(render(templates, Turn::kThoughtAndAnswered, true));
    const bool shows_thoughts = example.find(kThought) != std::string::npos;
    if (!shows_thoughts) example = turn_of(render(templates, Turn::kThoughtAndContinued, true));
    const std::string closing = between(example, kThought, kAnswer).value_or("");
    const std::size_t tag_end = end_of_tag(closing, thinker, specials);
    thought_start = between(example, asked_to_think, kThought).value_or("");
    if (is_blank(thought_start)) thought_start = thinker.thinking_start_tag;
    thought_end = closing.substr(0, tag_end);
    bridge = closing.substr(tag_end);

    // That leaves out any wrapper around the answer, which an earlier turn does show.
    if (const std::string lead = lead_in(asked_to_think, true);
        !shows_thoughts && bridge.empty() && lead.find(string_strip(thought_end)) == std::string::npos) {
        bridge = lead;
    }
    const bool has_switch = plain.prompt.str().size() != thinker.prompt.str().size();
    if (opening.empty() && shows_thoughts && !has_switch) opening = thought_start + closing;
}

Thought thought_after(const common_chat_params& applied) {
    const auto ends_in = [&](std::string_view text) {
        return std::ranges::any_of(applied.thinking_end_tags,
                                   [&](const auto& tag) { return text.find(tag) != std::string_view::npos; });
    };
    std::string_view tail = applied.generation_prompt;
    // Some templates open the assistant's turn whether or not they are asked to.
    if (const auto& parts = applied.prompt.parts; tail.empty() && !parts.empty() && !parts.back().is_input) {
        tail = parts.back().text;
    }
    const auto start = tail.rfind(applied.thinking_start_tag);
    if (applied.thinking_start_tag.empty() || start == std::string_view::npos) {
        return ends_in(applied.generation_prompt) ? Thought::kClosed : Thought::kNotBegun;
    }
    return ends_in(tail.substr(start)) ? Thought::kClosed : Thought::kOpen;
}

}  // namespace reame
