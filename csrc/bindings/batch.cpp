#include "engine/batch.h"

#include "bindings/casters.h"

namespace reame::bindings {
namespace {

/// Demands together with the tokens that they view, so that assembly can be run and timed alone.
struct Demands {
    using Line = std::tuple<Tokens, int, Tokens>;  ///< Its tokens, how many are computed, its draft.

    explicit Demands(std::vector<Line> from) : lines(std::move(from)) {
        for (const auto& [tokens, computed, draft] : lines) {
            demands.push_back({.slot = static_cast<Slot>(demands.size()),
                               .root = Key{},
                               .tokens = tokens,
                               .computed = computed,
                               .stop = static_cast<int>(tokens.size()),
                               .reusable = static_cast<int>(tokens.size()) - 1,
                               .draft = draft});
        }
    }

    std::vector<Line> lines;
    std::vector<Demand> demands;
};

}  // namespace

void bind_batch(py::module_& module) {
    py::class_<BatchEntry>(module, "BatchEntry")
        .def_readonly("token", &BatchEntry::token)
        .def_readonly("position", &BatchEntry::position)
        .def_readonly("slot", &BatchEntry::slot)
        .def_readonly("wants_logits", &BatchEntry::wants_logits);

    py::class_<Batch>(module, "Batch").def_readonly("entries", &Batch::entries);

    py::class_<Demands>(module, "Demands")
        .def(py::init<std::vector<Demands::Line>>(), "lines"_a)
        .def(
            "assemble",
            [](const Demands& self, int prefill) { return assemble_batch(self.demands, prefill, 0); },
            "prefill_tokens"_a);
}

}  // namespace reame::bindings
