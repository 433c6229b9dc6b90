#include <cstring>

#include "bindings/common.hpp"
#include "ops/program.hpp"
#include "runtime/errors.hpp"

namespace nt::ops {
namespace {

using std::size_t;

SharedBuffer borrow_buffer(const Array<float>& values) {
  const std::shared_ptr<void> owner(values.inc_ref().ptr(), [](PyObject* array) {
    const py::gil_scoped_acquire gil;
    Py_DECREF(array);
  });
  return std::make_shared<Buffer>(const_cast<float*>(values.data()), values.size(), owner);
}

void write_buffer(Buffer& buffer, const py::array& values, size_t offset) {
  require(values.itemsize() == sizeof(float) && (values.flags() & py::array::c_style) &&
              offset <= buffer.size() &&
              static_cast<size_t>(values.size()) <= buffer.size() - offset,
          "These values do not fit the buffer.");
  std::memcpy(buffer.data() + offset, values.data(), values.nbytes());
  buffer.changed();
}

Array<float> read_buffer(const Buffer& buffer, size_t offset, size_t count) {
  require(offset <= buffer.size() && count <= buffer.size() - offset, "The buffer is shorter.");
  Array<float> values(count);
  std::memcpy(values.mutable_data(), buffer.data() + offset, count * sizeof(float));
  return values;
}

}  // namespace

void bind_ops(py::module_ module) {
  module.attr("PACKING") = packing;
  module.def("attention_memory", [](size_t tokens, size_t group, size_t window, bool causal) {
    return dispatch(
        [&](auto isa) { return attention_memory<isa()>(tokens, group, window, causal); });
  });
  module.def("all_finite", [](const Array<float>& values) {
    const auto floats = view(values);
    const LongCall long_call;
    return all_finite(floats);
  });
  py::class_<Buffer, SharedBuffer>(module, "Buffer")
      .def(py::init<size_t>())
      .def_static("borrow", &borrow_buffer)
      .def("write", &write_buffer)
      .def("read", &read_buffer)
      .def("view", [](const py::object& self) {  // to read, since a write must be announced
        const auto& buffer = self.cast<const Buffer&>();
        return Array<float>(buffer.size(), buffer.data(), self);
      });
  py::class_<Operand>(module, "Operand")
      .def(py::init<SharedBuffer, size_t, size_t, size_t, size_t, size_t, size_t, size_t, bool,
                    bool>());
  py::class_<Call>(module, "Call").def(py::init<std::string, std::vector<Call::Value>>());
  py::class_<Job>(module, "Job")
      .def(py::init<std::vector<Call>, std::vector<Call>, size_t, size_t, size_t>());
  py::class_<Program, std::shared_ptr<Program>>(module, "Program")
      .def(py::init<Program::Phases, Program::Phases, std::vector<SharedBuffer>,
                    std::vector<SharedBuffer>, size_t>())
      .def("run", &Program::run, py::call_guard<LongCall>());
  module.def("run_fleet", &Program::run_fleet, py::call_guard<LongCall>());
  py::class_<Forward, std::shared_ptr<Forward>>(module, "Forward")
      .def(py::init<std::shared_ptr<Program>, SharedBuffer, SharedBuffer, SharedBuffer,
                    std::vector<SharedBuffer>>());
}

}  // namespace nt::ops
