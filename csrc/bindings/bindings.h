#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstdint>
#include <span>

namespace reame::bindings {

namespace py = pybind11;
using namespace py::literals;

using WithoutGil = py::call_guard<py::gil_scoped_release>;

/// The bytes of a Python buffer, valid while `buffer` lives.
inline std::span<const std::uint8_t> bytes_of(const py::buffer_info& buffer) {
    return {static_cast<const std::uint8_t*>(buffer.ptr),
            static_cast<std::size_t>(buffer.size * buffer.itemsize)};
}

void bind_kernels(py::module_& module);
void bind_model(py::module_& module);
void bind_tokenizer(py::module_& module);
void bind_backend(py::module_& module);
void bind_scripted_backend(py::module_& module);
void bind_prefix(py::module_& module);
void bind_draft(py::module_& module);
void bind_mtp(py::module_& module);
void bind_controller(py::module_& module);
void bind_sampling(py::module_& module);
void bind_constraints(py::module_& module);
void bind_batch(py::module_& module);
void bind_messages(py::module_& module);
void bind_engine(py::module_& module);

}  // namespace reame::bindings
