#include "bindings/casters.h"
#include "bindings/testing.h"

namespace reame::bindings {

void bind_resident(py::module_& module) {
    py::class_<Resident::Match>(module, "Match")
        .def_readonly("length", &Resident::Match::length)
        .def_readonly("common", &Resident::Match::common);

    py::class_<Resident>(module, "Resident")
        .def(py::init<Backend&>(), "backend"_a, py::keep_alive<1, 2>())
        .def("find", [](const Resident& self, const Root& root,
                        const Tokens& tokens) { return self.find(root, tokens); })
        .def("acquire", &Resident::acquire)
        .def("append", [](Resident& self, Slot slot, const Tokens& tokens) { self.append(slot, tokens); })
        .def("truncate", &Resident::truncate)
        .def("release", &Resident::release)
        .def("make_room", &Resident::make_room)
        .def_property_readonly("used_cells", &Resident::used_cells)
        .def_property_readonly("unpinned_cells", &Resident::unpinned_cells);
}

}  // namespace reame::bindings
