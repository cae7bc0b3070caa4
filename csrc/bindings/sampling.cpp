#include <pybind11/numpy.h>

#include "bindings/bindings.h"
#include "sampling/constraint.h"
#include "sampling/sampler.h"

namespace reame::bindings {
namespace {

using Logits = py::array_t<float, py::array::c_style>;

std::span<const float> view(const Logits& logits) {
    return {logits.data(), static_cast<std::size_t>(logits.size())};
}

}  // namespace

void bind_sampling(py::module_& module) {
    py::class_<SamplingOptions>(module, "SamplingOptions")
        .def(py::init<float, int, float, float, float, float, float, std::map<Token, float>, std::uint64_t,
                      bool>(),
             py::kw_only(), "temperature"_a = 1, "top_k"_a = 0, "top_p"_a = 1, "min_p"_a = 0,
             "presence_penalty"_a = 0, "frequency_penalty"_a = 0, "repeat_penalty"_a = 1,
             "logit_bias"_a = py::dict(), "seed"_a = 0, "repeatable"_a = true);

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

    py::class_<Proposal>(module, "Proposal").def_readonly("token", &Proposal::token);

    py::class_<Sampler>(module, "Sampler")
        .def(py::init<SamplingOptions>(), "options"_a)
        .def(
            "propose",
            [](Sampler& self, const Logits& logits, const Tokens& context) {
                return self.propose(view(logits), context);
            },
            "logits"_a, "context"_a)
        .def(
            "draw",
            [](Sampler& self, const Logits& logits, const Tokens& context, const Proposal* proposal) {
                return self.draw(view(logits), context, nullptr, proposal);
            },
            "logits"_a, "context"_a, "proposal"_a = py::none());
}

}  // namespace reame::bindings
