#pragma once

#include "bindings/bindings.h"

namespace reame::bindings {

void bind_scripted_backend(py::module_& module);
void bind_kernels(py::module_& module);
void bind_mtp(py::module_& module);
void bind_tokenizer_probe(py::module_& module);
void bind_resident(py::module_& module);
void bind_controller(py::module_& module);
void bind_sampler(py::module_& module);
void bind_batch(py::module_& module);

}  // namespace reame::bindings
