#include "bindings/common.hpp"

namespace nt {

void bind_indicators(py::module_) {}

}  // namespace nt
