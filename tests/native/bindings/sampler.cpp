#include "sampling/sampler.h"

#include <pybind11/numpy.h>

#include "bindings/testing.h"

namespace reame::bindings {
namespace {

using Logits = py::array_t<float, py::array::c_style>;

std::span<const float> view(const Logits& logits) {
    return {logits.data(), static_cast<std::size_t>(logits.size())};
}

}  // namespace

void bind_sampler(py::module_& module) {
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
