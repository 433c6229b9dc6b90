// The list of methods. Each is defined in the file of its name.
#include "optimize/optimizer.hpp"
#include "runtime/errors.hpp"

namespace nt::optimize {

using Factory = std::unique_ptr<Optimizer>(Setup&);
Factory make_cla, make_ans, make_amom, make_poes, make_cta, make_teta, make_sdsm, make_esg,
    make_adaptive;

namespace {

constexpr std::pair<const char*, Factory*> methods[] = {
    {"cla", make_cla},   {"ans", make_ans}, {"amom", make_amom},
    {"poes", make_poes}, {"cta", make_cta}, {"teta", make_teta},
    {"sdsm", make_sdsm}, {"esg", make_esg}, {"adaptive", make_adaptive}};

}  // namespace

std::vector<std::string> method_names() {
  std::vector<std::string> names;
  for (const auto& [name, make] : methods) names.emplace_back(name);
  return names;
}

std::unique_ptr<Optimizer> make_optimizer(Setup setup) {
  for (const auto& [name, make] : methods) {
    if (setup.method != name) continue;
    auto optimizer = make(setup);
    setup.check_all_taken();
    return optimizer;
  }
  throw InputError("Unknown method '" + setup.method + "'.");
}

}  // namespace nt::optimize
