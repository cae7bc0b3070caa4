#include "model/quoting.h"

#include <chat.h>

#include <random>

#include "model/utf8.h"

namespace reame {
namespace {

/// Digits come through every filter unchanged. They are random, so that no text has them.
const std::string& seam() {
    static const std::string digits = [] {
        std::random_device random;
        std::string drawn = "0";  // Keys are then sorted alike in every process.
        while (drawn.size() < 20) drawn += static_cast<char>('1' + (random() % 9));
        return drawn;
    }();
    return digits;
}

/// Where the JSON string that opens at `begin` ends.
std::size_t end_of_string(std::string_view json, std::size_t begin) {
    std::size_t at = begin + 1;
    while (at < json.size() && json[at] != '"') at += json[at] == '\\' ? 2 : 1;
    return std::min(at + 1, json.size());
}

bool is_role(std::string_view text) {
    return text == "system" || text == "user" || text == "assistant" || text == "tool";
}

}  // namespace

std::string quote(std::string_view text, const SpecialTokens& specials) {
    std::string quoted;
    while (!text.empty()) {
        const std::string_view character = first_character(text);
        quoted += character;
        if (specials.starts_with_marker(text)) quoted += seam();
        text.remove_prefix(character.size());
    }
    return quoted;
}

std::string quote_json(std::string_view json, const SpecialTokens& specials) {
    std::string quoted;
    for (std::size_t begin = 0; (begin = json.find('"')) != std::string_view::npos;) {
        const std::size_t end = end_of_string(json, begin);
        const std::string spelt(json.substr(begin, end - begin));
        const auto text = common_json::parse(spelt).get<std::string>();
        const std::string changed = quote(text, specials);
        quoted += json.substr(0, begin);
        quoted += changed == text ? spelt : common_json::make(changed).dump();
        json.remove_prefix(end);
    }
    return quoted += json;
}

MarkedText unquote(const common_chat_prompt& prompt) {
    MarkedText marked;
    for (const auto& part : prompt.parts) {
        // Some templates spell a marker around the role, as in "<|" + role + "|>".
        const bool literal = part.is_input && !is_role(part.text);
        std::string_view rest = part.text;
        for (std::size_t at = 0; (at = rest.find(seam())) != std::string_view::npos;) {
            marked.append(rest.substr(0, at), literal);
            if (!marked.text.empty()) marked.literal.back() = true;
            rest.remove_prefix(at + seam().size());
        }
        marked.append(rest, literal);
    }
    return marked;
}

}  // namespace reame
