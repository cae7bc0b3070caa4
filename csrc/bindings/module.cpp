#include "bindings/bindings.h"

PYBIND11_MODULE(_native, module) {
    using namespace reame::bindings;
    module.doc() = "Reame's native engine. Private: use reame.Engine.";
    // A class comes before the functions that mention it, so that their signatures can name it.
    bind_model(module);
    bind_tokenizer(module);
    bind_draft_source(module);
    bind_backend(module);
    bind_prefix(module);
    bind_draft(module);
    bind_sampling(module);
    bind_constraints(module);
    bind_reading(module);
    bind_messages(module);
    bind_engine(module);
}
