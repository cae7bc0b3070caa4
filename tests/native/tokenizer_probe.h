#pragma once

#include "model/model.h"

namespace reame::probe {

/// By llama.cpp's own search for special tokens.
[[nodiscard]] Tokens llama_cpp_tokens(const Model& model, const std::string& text);

}  // namespace reame::probe
