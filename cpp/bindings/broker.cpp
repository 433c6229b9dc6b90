#include "bindings/common.hpp"

namespace nt {

void bind_broker(py::module_) {}

}  // namespace nt
