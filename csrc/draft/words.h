#pragma once

#include <string_view>

namespace reame {

[[nodiscard]] inline bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// A letter, a digit, or any byte of a character beyond ASCII.
[[nodiscard]] inline bool in_word(char c) {
    return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
           static_cast<unsigned char>(c) >= 0x80;
}

/// Where the words that start at `from` end.
[[nodiscard]] inline std::size_t end_of_field(std::string_view line, std::size_t from) {
    const auto joins = [&](std::size_t at) {
        if (at + 1 == line.size()) return false;
        return line[at] == ',' ? is_digit(line[at + 1])
                               : std::string_view(" '-.").find(line[at]) != std::string_view::npos &&
                                     in_word(line[at + 1]);
    };
    while (from < line.size() && (in_word(line[from]) || joins(from))) ++from;
    return from;
}

}  // namespace reame
