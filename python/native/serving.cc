#include "python/native/serving.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <shapeproof/cost.hpp>
#include <shapeproof/serving.hpp>

#include "python/native/text.h"
#include "python/native/unlocked.h"

namespace shapeproof::python {

void BindServing(nanobind::module_& module) {
  using Paths = std::vector<std::filesystem::path>;
  module.def("add_server_files",
             [](api::Domain& domain, const Paths& trtexec, const Paths& triton) {
               domain.trtexec.insert(domain.trtexec.end(), trtexec.begin(), trtexec.end());
               domain.triton.insert(domain.triton.end(), triton.begin(), triton.end());
             });
  module.def("read_server_files", api::ReadServerFiles, Unlocked());
  module.def(
      "server_config",
      [](const api::Model& model, const api::Domain& domain, bool triton, double timeout,
         const std::stop_source& stop) {
        const api::Server server = triton ? api::Server::kTriton : api::Server::kTrtexec;
        return api::MakeServerConfig(model, server, domain, {timeout, stop.get_token()}).json;
      },
      Unlocked());
  module.def("parse_byte_count", api::ParseByteCount);
  module.def("cost",
             [](const api::Model& model, const api::Domain& domain, std::optional<int64_t> memory,
                double timeout, const std::stop_source& stop) {
               const api::Cost cost = [&] {
                 const nanobind::gil_scoped_release unlocked;
                 return api::FindCost(model, domain, memory, {timeout, stop.get_token()});
               }();
               return Texts({cost.text, cost.json});
             });
}

}  // namespace shapeproof::python
