#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace reame {

/// Cuts generated text at the first stop string to be completed, however the text is split into pieces.
class StopStrings {
public:
    explicit StopStrings(std::vector<std::string> stops);

    /// Adds a piece. True when it completes a stop string, which is dropped with all that follows.
    [[nodiscard]] bool add(std::string_view piece);
    /// Whether `marker`, the spelling of a token that shows no text, is itself a stop string.
    [[nodiscard]] bool names(std::string_view marker) const;

    /// Removes and returns the text that can no longer turn out to begin a stop string.
    [[nodiscard]] std::string take_settled();
    /// Removes and returns all the text, once no more will come.
    [[nodiscard]] std::string take_all();

private:
    std::vector<std::string> stops_;
    std::string text_;
};

}  // namespace reame
