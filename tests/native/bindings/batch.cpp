#include "engine/batch.h"

#include "bindings/testing.h"

namespace reame::bindings {
namespace {

/// Inputs together with the tokens that they view, so that assembly can be run and timed alone.
struct BatchInputs {
    using Line = std::tuple<Tokens, int, Tokens>;  ///< Its tokens, how many are computed, its draft.

    explicit BatchInputs(std::vector<Line> from) : lines(std::move(from)) {
        for (const auto& [tokens, computed, draft] : lines) {
            inputs.push_back({.slot = static_cast<Slot>(inputs.size()),
                              .root = Key{},
                              .tokens = tokens,
                              .computed = computed,
                              .stop = static_cast<int>(tokens.size()),
                              .reusable = static_cast<int>(tokens.size()) - 1,
                              .draft = draft});
        }
    }

    std::vector<Line> lines;
    std::vector<BatchInput> inputs;
};

}  // namespace

void bind_batch(py::module_& module) {
    py::class_<BatchEntry>(module, "BatchEntry")
        .def_readonly("token", &BatchEntry::token)
        .def_readonly("position", &BatchEntry::position)
        .def_readonly("slot", &BatchEntry::slot)
        .def_readonly("wants_logits", &BatchEntry::wants_logits);

    py::class_<Batch>(module, "Batch").def_readonly("entries", &Batch::entries);

    py::class_<BatchInputs>(module, "BatchInputs")
        .def(py::init<std::vector<BatchInputs::Line>>(), "lines"_a)
        .def(
            "assemble",
            [](const BatchInputs& self, int prefill) { return assemble_batch(self.inputs, prefill, 0); },
            "prefill_tokens"_a);
}

}  // namespace reame::bindings
