#pragma once

#include <cstdint>
#include <string>

struct llama_model;
struct llama_model_params;

namespace reame {

/// With `mtp`, also a built-in head, if there is one that loads. The caller frees the model. Throws with
/// llama.cpp's reason.
[[nodiscard]] llama_model* load_weights(const std::string& path, llama_model_params params, bool mtp);

/// How an embedding model makes one vector of a text's states. A model that generates has none.
enum class Pooling : std::uint8_t { kNone, kMean, kFirst, kLast };

[[nodiscard]] Pooling pooling_of(const llama_model& model);

/// Whether its WordPiece tokenizer must be given text without accents. llama.cpp is told not to strip them,
/// since it would also drop the vowels of Korean and of Indian scripts.
[[nodiscard]] bool wants_no_accents(const llama_model& model);

/// llama.cpp loads tied embeddings twice: to look tokens up, and packed by our kernels to multiply. Where the
/// packed copy can serve for both, this frees the other.
void keep_embeddings_once(llama_model& model);

/// LongRoPE has factors for short contexts and for long ones, and llama.cpp would pick by the number of KV
/// cells. This leaves the model only those for sequences of `context` tokens, or for its own limit with 0.
void settle_rope(llama_model& model, int context);

/// A space and the name of the factors that were left. Empty without LongRoPE.
[[nodiscard]] std::string settled_rope(const llama_model& model);

}  // namespace reame
