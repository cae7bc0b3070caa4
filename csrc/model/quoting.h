#pragma once

#include "model/text_encoder.h"

struct common_chat_prompt;

namespace reame {

// A template forgets which text was the caller's once it has passed through `tojson` or `join`, and some
// look for markers in it. So each marker in that text is broken by a seam, which `unquote` takes out again.

[[nodiscard]] std::string quote(std::string_view text, const SpecialTokens& specials);
/// Quotes the strings of a JSON text, however they are escaped.
[[nodiscard]] std::string quote_json(std::string_view json, const SpecialTokens& specials);
/// The rendered text, in which only the template's own markers count.
[[nodiscard]] MarkedText unquote(const common_chat_prompt& prompt);

}  // namespace reame
