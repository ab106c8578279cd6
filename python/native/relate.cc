#include "python/native/relate.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <shapeproof/diff.hpp>
#include <shapeproof/feed.hpp>

#include "python/native/text.h"
#include "python/native/unlocked.h"

namespace shapeproof::python {

void BindDiffAndFeeds(nanobind::module_& module) {
  nanobind::class_<api::DiffReport>(module, "DiffReport")
      .def("text", [](const api::DiffReport& report) { return Text(report.Text()); })
      .def("json", &api::DiffReport::Json);
  module.def(
      "diff",
      [](const api::Model& old_model, const api::Model& new_model, const api::Domain& domain,
         double timeout, const std::stop_source& stop) {
        return api::Diff(old_model, new_model, domain, {timeout, stop.get_token()});
      },
      Unlocked());
  module.def(
      "check_fed",
      [](const std::vector<api::Model>& models, const std::vector<std::string>& feeds,
         const api::Domain& domain, double timeout, bool audit,
         const std::vector<std::string>& independent, const std::stop_source& stop) {
        return api::Check(models, feeds, domain,
                          {.timeout_seconds = timeout,
                           .stop = stop.get_token(),
                           .audit = audit,
                           .independent = independent});
      },
      Unlocked());
}

}  // namespace shapeproof::python
