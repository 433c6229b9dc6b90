#include "bindings/common.hpp"

namespace nt {

void bind_mlp(py::module_) {}

}  // namespace nt
