#include "bindings/common.hpp"

namespace nt {

void bind_ops(py::module_) {}

}  // namespace nt
