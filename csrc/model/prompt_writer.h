#pragma once

#include "model/backend.h"

struct common_chat_prompt;
struct llama_vocab;

namespace reame {

/// Tokenises a rendered template so that only the template's own markers become control tokens.
[[nodiscard]] Tokens write_prompt(const llama_vocab* vocab, const common_chat_prompt& prompt);

/// Starts `tokens` with exactly one BOS, if the model wants one.
[[nodiscard]] Tokens with_bos(const llama_vocab* vocab, Tokens tokens);

}  // namespace reame
