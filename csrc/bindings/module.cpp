#include "bindings/bindings.h"

PYBIND11_MODULE(_native, module) {
    using namespace reame::bindings;
    module.doc() = "Reame's native engine. Private: use reame.Engine.";
    bind_model(module);
    bind_backend(module);
}
