#pragma once

#include "model/model.h"

namespace reame::probe {

/// What llama.cpp's own `draft-mtp` drafts, in contexts of its own. The first `prompt` tokens
/// are one pass. There is a draft of `length` tokens after each of the others. Without a `drafter`,
/// the model's built-in head makes them.
[[nodiscard]] std::vector<Tokens> llama_cpp_drafts(const Model& model, const Model* drafter,
                                                   const Tokens& tokens, int prompt, int length);

}  // namespace reame::probe
