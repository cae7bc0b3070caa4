#include "engine/reading.h"

#include <pybind11/numpy.h>

#include "bindings/bindings.h"
#include "engine/readout.h"

namespace reame::bindings {
namespace {

using Floats = py::array_t<float, py::array::c_style | py::array::forcecast>;

std::vector<float> to_vector(const Floats& values) { return {values.data(), values.data() + values.size()}; }

/// A member of `States` as a flat array, which copies nothing and keeps its owner alive.
auto viewing(std::vector<float> States::* member) {
    return [member](const States& self) {
        return py::array_t<float>(std::ssize(self.*member), (self.*member).data(), py::cast(&self));
    };
}

Readout create(const Floats& mean, const Floats& scale, const Floats& matrix, const Floats& bias,
               float clip) {
    if (matrix.ndim() != 2 || matrix.shape(0) != mean.size()) {
        throw py::value_error("a read-out's matrix must have a row for each input");
    }
    return {to_vector(mean), to_vector(scale), to_vector(matrix), to_vector(bias), clip};
}

py::array_t<float> apply(const Readout& readout, const Floats& rows) {
    if (rows.ndim() != 2 || std::cmp_not_equal(rows.shape(1), readout.inputs())) {
        throw py::value_error("the rows are not as wide as the read-out");
    }
    py::array_t<float> results({rows.shape(0), static_cast<py::ssize_t>(readout.outputs())});
    const std::span output(results.mutable_data(), results.size());
    {
        const py::gil_scoped_release released;
        readout.apply(std::span(rows.data(), rows.size()), output);
    }
    return results;
}

}  // namespace

void bind_reading(py::module_& module) {
    py::class_<Reading>(module, "Reading")
        .def(py::init([](int prefix, std::vector<int> token_layers, std::vector<int> pooled_layers,
                         std::pair<int, int> averaged, bool unit_length) {
                 return Reading{prefix, std::move(token_layers), std::move(pooled_layers),
                                Range{averaged.first, averaged.second}, unit_length};
             }),
             py::kw_only(), "prefix"_a, "token_layers"_a, "pooled_layers"_a, "averaged"_a,
             "unit_length"_a = true)
        .def_readonly("prefix", &Reading::prefix);

    py::class_<States>(module, "States")
        .def_property_readonly("tokens", viewing(&States::tokens))
        .def_property_readonly("mean", viewing(&States::mean))
        .def_property_readonly("first", viewing(&States::first))
        .def_property_readonly("last", viewing(&States::last));

    py::class_<Readout>(module, "Readout")
        .def(py::init(&create), py::kw_only(), "mean"_a, "scale"_a, "matrix"_a, "bias"_a, "clip"_a = 5.0F)
        .def_property_readonly("outputs", &Readout::outputs)
        .def("apply", &apply, "rows"_a);
}

}  // namespace reame::bindings
