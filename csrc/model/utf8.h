#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

namespace reame {

/// Reads UTF-8 a byte at a time, since a token may end inside a character.
class Utf8Reader {
public:
    /// False if no valid text goes on with `byte`.
    [[nodiscard]] bool read(std::uint8_t byte) {
        if (pending()) {
            if (!is_continuation(byte)) return false;
            value_ = value_ << 6U | (byte & 0x3FU);
            --missing_;
        } else if (byte < 0x80) {
            value_ = byte;
            size_ = 1;
            return true;
        } else {
            size_ = std::countl_one(byte);
            if (size_ < 2 || size_ > 4) return false;
            missing_ = size_ - 1;
            value_ = byte & (0x7FU >> size_);
        }
        const bool surrogate = lowest() >= 0xD800 && highest() <= 0xDFFF;
        return lowest() <= highest() && !surrogate;
    }

    [[nodiscard]] bool pending() const { return missing_ > 0; }

    /// The code points that the last character may turn out to be. They are equal once it is whole.
    [[nodiscard]] std::uint32_t lowest() const { return std::max(value_ << (6 * missing_), kLeast[size_]); }
    [[nodiscard]] std::uint32_t highest() const {
        return std::min(((value_ + 1) << (6 * missing_)) - 1, std::uint32_t{0x10FFFF});
    }

    [[nodiscard]] static bool is_continuation(std::uint8_t byte) { return byte >> 6U == 2; }

private:
    static constexpr std::array<std::uint32_t, 5> kLeast{0, 0, 0x80, 0x800, 0x10000};  // By size.

    std::uint32_t value_ = 0;
    unsigned size_ = 0;
    unsigned missing_ = 0;
};

/// Of a text that is not empty.
[[nodiscard]] inline std::string_view first_character(std::string_view text) {
    return {text.begin(), std::find_if_not(text.begin() + 1, text.end(), Utf8Reader::is_continuation)};
}

inline void append_utf8(std::string& text, std::uint32_t character) {
    if (character < 0x80) {
        text += static_cast<char>(character);
        return;
    }
    // One more byte holds up to 11 bits, two hold 16, and three 21.
    const unsigned more = (std::bit_width(std::min(character, 0x1FFFFFU)) - 2) / 5;
    text += static_cast<char>(0xFF80U >> more | character >> (6 * more));
    for (unsigned left = more; left-- > 0;) {
        text += static_cast<char>(0x80U | (character >> (6 * left) & 0x3FU));
    }
}

}  // namespace reame
