#include "bindings/testing.h"
#include "tokenizer_probe.h"

namespace reame::bindings {
namespace {

/// Each token as (piece, is a control token, ends a generation).
py::list vocabulary_of(const Model& model) {
    py::list entries;
    for (const auto& [piece, control, ends_generation] : model.vocabulary().entries) {
        entries.append(py::make_tuple(py::bytes(piece), control, ends_generation));
    }
    return entries;
}

}  // namespace

void bind_tokenizer_probe(py::module_& module) {
    module.def("llama_cpp_tokens", &probe::llama_cpp_tokens, "model"_a, "text"_a, WithoutGil());
    module.def("vocabulary_of", &vocabulary_of, "model"_a);
}

}  // namespace reame::bindings
