#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace reame {

/// Follows a JSON text as it is written, and tells which continuations would let it run away: a number in
/// ever more digits, or a string or a list that goes round in a loop.
class RunawayWatch {
public:
    enum class Verdict : std::uint8_t {
        kFine,
        kLastDigit,  ///< The number then has as many digits as it may.
        kTooLong,    ///< It has more.
        kLoops,
    };

    void add(std::string_view token);
    /// Takes back the last `count` tokens.
    void rollback(int count);

    /// While it is false, every token of an ordinary vocabulary is fine.
    [[nodiscard]] bool alert() const;
    [[nodiscard]] Verdict judge(std::string_view token) const;
    [[nodiscard]] std::string_view text() const { return text_; }

private:
    /// Where a byte leaves the text.
    struct Place {
        int depth = 0;
        bool quoted = false;
        bool escaped = false;
        int digits = 0;       ///< Of the number that is being written, or of its exponent.
        int most_digits = 0;  ///< Zero outside a number.

        [[nodiscard]] Place after(char byte) const;
    };

    struct Loop {
        bool in_string;
        int depth;  ///< Otherwise, that of the list or object whose members repeat.
    };

    [[nodiscard]] std::optional<Loop> find_loop() const;

    std::string text_;
    std::vector<Place> places_{Place{}};  ///< Before the first byte, and after each.
    std::vector<std::size_t> starts_;     ///< Of the tokens.
    std::optional<Loop> loop_;
};

}  // namespace reame
