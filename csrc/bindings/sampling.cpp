#include <pybind11/numpy.h>

#include "bindings/bindings.h"
#include "sampling/constraint.h"
#include "sampling/label_search.h"
#include "sampling/options.h"

namespace reame::bindings {
namespace {

SamplingOptions options_from(const py::kwargs& given) {
    const py::object options = py::cast(SamplingOptions{});
    for (const auto& [name, value] : given) py::setattr(options, name, value);
    return options.cast<SamplingOptions>();
}

}  // namespace

void bind_sampling(py::module_& module) {
    py::class_<SamplingOptions> options(module, "SamplingOptions");
    options.def(py::init(&options_from));
#define REAME_BIND(Type, name, initial) options.def_readwrite(#name, &SamplingOptions::name);
    REAME_SAMPLING_OPTIONS(REAME_BIND)
#undef REAME_BIND

    py::classh<Constraint>(module, "Constraint")
        .def("advance", &Constraint::advance, "token"_a)
        .def("rollback", &Constraint::rollback, "count"_a)
        .def("forced", &Constraint::forced)
        .def("finished", &Constraint::finished)
        .def(
            "mask",
            [](Constraint& self, py::array_t<float, py::array::c_style>& logits) {
                self.mask({logits.mutable_data(), static_cast<std::size_t>(logits.size())});
            },
            "logits"_a.noconvert());

    py::classh<LabelTree>(module, "LabelTree")
        .def(
            py::init<std::vector<Tokens>, std::vector<std::vector<float>>, const std::vector<int>&, Tokens>(),
            "nodes"_a, "weights"_a, "ends"_a, "common"_a);

    py::classh<LabelSearch>(module, "LabelSearch")
        .def(py::init<std::shared_ptr<const LabelTree>, std::vector<float>, float, int>(), "tree"_a, "bias"_a,
             "margin"_a, "most_branches"_a)
        .def_property_readonly("logprobs", &LabelSearch::logprobs)
        .def_property_readonly("scores", &LabelSearch::scores);
}

}  // namespace reame::bindings
