#pragma once

#include <string>

struct llama_model;
struct llama_model_params;

namespace reame {

/// With `mtp`, also a built-in head, if there is one that loads. The caller frees the model. Throws with
/// llama.cpp's reason.
[[nodiscard]] llama_model* load_weights(const std::string& path, llama_model_params params, bool mtp);

/// Whether it pools a text into one vector, and generates nothing.
[[nodiscard]] bool pools(const llama_model& model);

/// llama.cpp loads tied embeddings twice: to look tokens up, and packed by our kernels to multiply. Where the
/// packed copy can serve for both, this frees the other.
void keep_embeddings_once(llama_model& model);

}  // namespace reame
