#include "bindings/bindings.h"
#include "draft/archive_source.h"
#include "draft/controller.h"
#include "draft/lookup_source.h"

namespace reame::bindings {
namespace {

/// The length that each draft, given by its chances, is cut to.
std::vector<std::size_t> trim(const Controller& controller, const std::vector<std::vector<float>>& chances,
                              int room) {
    std::vector<Draft> drafts(chances.size());
    std::vector<Draft*> pointers;
    for (std::size_t i = 0; i < chances.size(); ++i) {
        drafts[i] = {Tokens(chances[i].size()), chances[i]};
        pointers.push_back(&drafts[i]);
    }
    controller.trim(pointers, room);
    std::vector<std::size_t> lengths(drafts.size());
    for (std::size_t i = 0; i < drafts.size(); ++i) lengths[i] = drafts[i].tokens.size();
    return lengths;
}

}  // namespace

void bind_draft(py::module_& module) {
    py::class_<Guess>(module, "Guess")
        .def_readonly("token", &Guess::token)
        .def_readonly("matched", &Guess::matched)
        .def_readonly("support", &Guess::support)
        .def_readonly("share", &Guess::share);

    py::classh<DraftSource>(module, "DraftSource")
        .def(
            "guess", [](DraftSource& self, const Tokens& context) { return self.guess({.tokens = context}); },
            "context"_a);

    py::classh<LookupSource, DraftSource>(module, "LookupSource").def(py::init());

    py::classh<ArchiveSource, DraftSource>(module, "ArchiveSource")
        .def(py::init<std::size_t>(), "token_budget"_a)
        .def(
            "add",
            [](ArchiveSource& self, const Tokens& context, const Tokens& text) { self.add(context, text); },
            "context"_a, "text"_a, WithoutGil());

    py::class_<Controller>(module, "Controller")
        .def(py::init<int>(), "widest"_a)
        .def("trim", &trim, "chances"_a, "room"_a)
        .def("observe", &Controller::observe, "width"_a, "seconds"_a);
}

}  // namespace reame::bindings
