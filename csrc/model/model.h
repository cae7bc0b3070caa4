#pragma once

#include <memory>
#include <string>

#include "model/backend.h"

struct llama_context;
struct llama_context_params;
struct llama_model;

namespace reame {

/// An object of llama.cpp's, with the function that frees it.
template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

struct ModelOptions {
    bool own_kernels = true;
    /// Map the file, so that processes share the weights. Mapped weights are not repacked.
    bool use_mmap = false;
    bool use_mlock = false;
    bool huge_pages = true;
    bool interleave = false;  ///< Spread the weights and the KV over the NUMA nodes.
    bool mtp = true;          ///< Load the file's built-in MTP head, if it has one that we can run.
    /// The longest sequence that it will be given, or 0 for its own limit. LongRoPE picks its factors by it.
    int context = 0;
};

/// The weights and metadata of a GGUF. Immutable once loaded, so any thread may read it.
class Model {
public:
    /// `path` is the file, or the first of its parts. Throws with llama.cpp's reason.
    Model(const std::string& path, const ModelOptions& options);

    [[nodiscard]] llama_model* handle() const { return handle_.get(); }
    [[nodiscard]] const ModelOptions& options() const { return options_; }
    [[nodiscard]] const Vocabulary& vocabulary() const { return vocabulary_; }
    [[nodiscard]] int trained_context() const;
    /// How many layers, from the lowest, are computed for tokens whose logits nobody wants.
    [[nodiscard]] int readable_layers() const;
    [[nodiscard]] bool has_built_in_head() const;
    /// Whether it is an MTP head in a file of its own, which cannot run alone.
    [[nodiscard]] bool is_drafter() const;

    /// The caller frees it. Throws with llama.cpp's reason.
    [[nodiscard]] llama_context* create_context(const llama_context_params& params) const;

    /// Whether our kernels were asked for, and cover this CPU.
    [[nodiscard]] bool uses_own_kernels() const;

    /// Names all that decides the last bits of a result: the pin, the instruction set, the kernels.
    /// It also names LongRoPE's factors, and a built-in head, whose cells are saved with the model's.
    [[nodiscard]] std::string numerics() const;

private:
    ModelOptions options_;
    Owned<llama_model> handle_;
    Vocabulary vocabulary_;
};

}  // namespace reame
