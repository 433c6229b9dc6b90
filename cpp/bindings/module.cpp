#include <pybind11/pybind11.h>

#include "runtime/errors.hpp"

namespace nt {

// Each function fills one submodule. It stands in the namespace of the code that it binds, so that
// the names of two folders do not meet in a unity build.
void bind_runtime(pybind11::module_ module);
void bind_broker(pybind11::module_ module);
void bind_reports(pybind11::module_ module);
void bind_opencl(pybind11::module_ module);
void bind_searches(pybind11::module_ module);
namespace effects {
void bind_effects(pybind11::module_ module);
}
namespace features {
void bind_features(pybind11::module_ module);
}
namespace mlp {
void bind_mlp(pybind11::module_ module);
}
namespace ops {
void bind_ops(pybind11::module_ module);
}
namespace rollout {
void bind_rollout(pybind11::module_ module);
}
namespace optimize {
void bind_optimize(pybind11::module_ module);
}

}  // namespace nt

PYBIND11_MODULE(_core, core) {
  pybind11::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const nt::InputError& error) {
      pybind11::set_error(pybind11::module_::import("neurotrade.runtime.errors").attr("InputError"),
                          error.what());
    }
  });
  nt::bind_runtime(core.def_submodule("runtime"));
  nt::features::bind_features(core.def_submodule("features"));
  nt::bind_broker(core.def_submodule("broker"));
  nt::bind_reports(core.def_submodule("reports"));
  nt::optimize::bind_optimize(core.def_submodule("optimize"));
  nt::mlp::bind_mlp(core.def_submodule("mlp"));
  nt::effects::bind_effects(core.def_submodule("effects"));
  nt::ops::bind_ops(core.def_submodule("ops"));
  nt::bind_opencl(core.def_submodule("opencl"));
  nt::bind_searches(core.def_submodule("searches"));
  nt::rollout::bind_rollout(core.def_submodule("rollout"));
}
