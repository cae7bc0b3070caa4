#include <pybind11/numpy.h>

#include "bindings/bindings.h"
#include "model/mtp_head.h"
#include "model/mtp_probe.h"

namespace reame::bindings {
namespace {

Context context_of(const Tokens& tokens, int drafted, Slot slot) {
    if (drafted < 0) throw std::invalid_argument("a draft cannot be shorter than nothing");
    return {.tokens = tokens, .drafted = drafted, .slot = slot};
}

/// A guess as (token, share, logits), or None.
py::object probe_guess(Head& head, const Tokens& tokens, int drafted, Slot slot) {
    const auto guess = head.guess(context_of(tokens, drafted, slot));
    if (!guess) return py::none();
    return py::make_tuple(guess->token, guess->share,
                          py::array_t<float>(std::ssize(guess->logits), guess->logits.data()));
}

}  // namespace

void bind_mtp(py::module_& module) {
    py::classh<Head, DraftSource>(module, "Head")
        .def("probe_guess", &probe_guess, "tokens"_a, py::kw_only(), "drafted"_a, "slot"_a)
        .def(
            "probe_backlog",
            [](const Head& self, const Tokens& tokens, int drafted, Slot slot) {
                return self.backlog(context_of(tokens, drafted, slot));
            },
            "tokens"_a, py::kw_only(), "drafted"_a, "slot"_a);

    module.def("probe_llama_cpp_drafts", &probe::llama_cpp_drafts, "model"_a, "drafter"_a, "tokens"_a,
               py::kw_only(), "prompt"_a, "length"_a, WithoutGil());
}

}  // namespace reame::bindings
