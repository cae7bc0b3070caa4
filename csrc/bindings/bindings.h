#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

namespace reame::bindings {

namespace py = pybind11;
using namespace py::literals;

using WithoutGil = py::call_guard<py::gil_scoped_release>;

/// A shared pointer that may be None in Python. A plain one may be too, but the stub would not say so.
template <typename T>
struct Nullable : std::optional<std::shared_ptr<T>> {
    using std::optional<std::shared_ptr<T>>::optional;
    operator std::shared_ptr<T>() const { return this->value_or(nullptr); }  // NOLINT(*-explicit-constructor)
};

/// The bytes of a Python buffer, valid while `buffer` lives.
inline std::span<const std::uint8_t> bytes_of(const py::buffer_info& buffer) {
    return {static_cast<const std::uint8_t*>(buffer.ptr),
            static_cast<std::size_t>(buffer.size * buffer.itemsize)};
}

void bind_model(py::module_& module);
void bind_tokenizer(py::module_& module);
void bind_draft_source(py::module_& module);
void bind_backend(py::module_& module);
void bind_prefix(py::module_& module);
void bind_draft(py::module_& module);
void bind_sampling(py::module_& module);
void bind_constraints(py::module_& module);
void bind_reading(py::module_& module);
void bind_messages(py::module_& module);
void bind_engine(py::module_& module);

}  // namespace reame::bindings

template <typename T>
struct pybind11::detail::type_caster<reame::bindings::Nullable<T>>
    : optional_caster<reame::bindings::Nullable<T>> {};
