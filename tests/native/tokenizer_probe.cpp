#include "tokenizer_probe.h"

#include <common.h>

namespace reame::probe {

Tokens llama_cpp_tokens(const Model& model, const std::string& text) {
    return common_tokenize(llama_model_get_vocab(model.handle()), text, false, /*parse_special=*/true);
}

}  // namespace reame::probe
