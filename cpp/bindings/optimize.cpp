#include "bindings/common.hpp"

namespace nt {

void bind_optimize(py::module_) {}

}  // namespace nt
