#include "rollout/episodes.hpp"

#include "bindings/common.hpp"
#include "runtime/state.hpp"

namespace nt {

void bind_episodes(py::module_ module) {
  using namespace rollout;
  py::class_<Episodes>(module, "Episodes")
      .def(py::init<Market, std::size_t, std::size_t>())
      .def("abandon", &Episodes::abandon)
      .def("step",
           [](Episodes& self, const Array<float>& actions, const Array<std::int64_t>& firsts) {
             const std::size_t rows = self.size();
             Array<float> observations({rows, self.width()});
             Array<double> rewards(rows), equity(rows);
             Array<bool> ruined(rows), ended(rows);
             const std::size_t waiting =
                 self.step({reinterpret_cast<const Action*>(actions.data()),
                            view(actions).size() / action_size},
                           view(firsts),
                           {observations.mutable_data(), rewards.mutable_data(),
                            equity.mutable_data(), ruined.mutable_data(), ended.mutable_data()});
             return py::make_tuple(observations, rewards, ruined, ended, equity, waiting);
           })
      .def("save", [](const Episodes& self) { return py::bytes(StateArchive::save(self)); })
      .def("load", &StateArchive::load<Episodes>);
}

}  // namespace nt
