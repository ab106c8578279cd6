// shapeproof._native: the C++ API and the guard library, for the Python files to build on.

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <shapeproof/guard.hpp>
#include <shapeproof/shapeproof.hpp>

#include "python/native/fix.h"
#include "python/native/models.h"
#include "python/native/relate.h"
#include "python/native/run_watch.h"
#include "python/native/serving.h"
#include "python/native/tensors.h"
#include "python/native/text.h"
#include "python/native/unlocked.h"

namespace {

namespace nb = nanobind;
namespace sp = shapeproof::api;
namespace guard = shapeproof::guard;

using shapeproof::python::Export;
using shapeproof::python::Text;
using shapeproof::python::Texts;
using shapeproof::python::Unlocked;
using shapeproof::python::View;
using Path = std::filesystem::path;
using Words = std::vector<std::string>;

nb::object Errors(const char* name) {
  return nb::module_::import_("shapeproof._errors").attr(name);
}

void Raise(const nb::object& error) { PyErr_SetObject(error.type().ptr(), error.ptr()); }

// With a domain of its own, the module is asked about no other module's exceptions.
void Translate(const std::exception_ptr& thrown, void* /*payload*/) try {
  std::rethrow_exception(thrown);
} catch (const sp::CheckFailure& failure) {
  const nb::dict dims;
  for (const auto& [name, size] : failure.dims) dims[Text(name)] = size;
  nb::object element = nb::none();
  if (const auto& at = failure.element) {
    element = nb::make_tuple(Text(at->tensor), at->position, at->value);
  }
  Raise(Errors("refusal")(Text(failure.what()), Text(failure.node), Text(failure.constraint),
                          Text(failure.message), dims, element));
} catch (const std::runtime_error& error) {
  Raise(Errors("Error")(Text(error.what())));
}

template <typename Call>
auto WithoutGil(const Call& call) {
  const nb::gil_scoped_release unlocked;
  return call();
}

// Throws the reason if the GPU cannot be used.
void ProbeCuda(int device_id) {
  sp::Builder builder;
  builder.Output("y", builder.Input("x", sp::DType::kF32, {1}));
  const sp::Session probe(builder.Build(), {},
                          {.device = sp::Device::kCuda, .threads = 1, .device_id = device_id});
}

void BindModels(nb::module_& module) {
  nb::class_<sp::Domain>(module, "Domain")
      .def(nb::init<Words, Words, Words, Words, Words, Words>());
  nb::class_<sp::TosaTarget>(module, "TosaTarget")
      .def(nb::init<Words, Words, std::string, std::string>());
  module.def("domain_file_beside", [](const Path& model) -> std::optional<Path> {
    const std::string found = sp::DomainFileBeside(model);
    return found.empty() ? std::nullopt : std::optional<Path>(found);
  });
  module.def("add_domain_file", [](const Path& path, sp::Domain& domain, sp::TosaTarget& target) {
    sp::AddDomainFile(path, domain, target);
  });
  nb::class_<sp::Model>(module, "Model")
      .def("assumed", [](const sp::Model& model) { return Texts(ToFlags(model.domain())); })
      .def("constant_names", [](const sp::Model& model) { return Texts(model.constant_names()); })
      .def_static(
          "load",
          [](const Path& path, const sp::TosaTarget& target) {
            // A report or a session may well outlive the file, as when a model is exported again.
            return sp::Model::LoadWhole(path, target);
          },
          Unlocked())
      .def_static("parse", [](const nb::bytes& bytes) {
        const std::string_view all(bytes.c_str(), bytes.size());
        return WithoutGil([&] { return sp::Model::Parse(all); });
      });
}

void BindReports(nb::module_& module) {
  using Stop = std::stop_source;
  const auto written = [](std::string (sp::Report::*write)() const) {
    return [write](const sp::Report& report) {
      return Text(WithoutGil([&] { return (report.*write)(); }));
    };
  };
  nb::class_<sp::Report>(module, "Report")
      .def("text",
           [](const sp::Report& report, bool verbose) {
             return Text(WithoutGil([&] { return report.Text(verbose); }));
           })
      .def("json", written(&sp::Report::Json))
      .def("sarif", written(&sp::Report::Sarif))
      .def("html", written(&sp::Report::Html))
      .def("failing_inputs",
           [](const sp::Report& report, const Stop& stop) -> nb::object {
             const auto found = WithoutGil([&] { return report.FailingInputs(stop.get_token()); });
             if (!found) return nb::none();
             return Export(*found);
           })
      .def(
          "contract",
          [](const sp::Report& report, const Stop& stop) {
            return report.ContractJson(stop.get_token());
          },
          Unlocked());
  module.def(
      "check",
      [](const sp::Model& model, const sp::Domain& domain, double timeout, bool audit,
         const std::vector<std::string>& independent, const Stop& stop) {
        return sp::Check(model, domain,
                         {.timeout_seconds = timeout,
                          .stop = stop.get_token(),
                          .audit = audit,
                          .independent = independent});
      },
      Unlocked());
}

// A child of fork() has none of a session's threads, so it must not wait for them to end.
class Session {
 public:
  Session(const sp::Model& model, const sp::Domain& domain, const sp::SessionOptions& options)
      : session_(new sp::Session(model, domain, options), [owner = getpid()](sp::Session* held) {
          if (getpid() == owner) delete held;
        }) {}

  const sp::Session* operator->() const { return session_.get(); }

 private:
  std::shared_ptr<sp::Session> session_;
};

nb::dict RunSession(const Session& session, const nb::dict& feed, nb::handle ndarray,
                    const nb::callable& view_of, nb::handle stop, bool grows_caches) {
  const shapeproof::python::Feed fed(feed, ndarray, view_of);
  const sp::RunResult result = shapeproof::python::RunWatch(stop).Over([&](sp::RunOptions options) {
    options.grows_caches = grows_caches;
    return session->RunWith(fed.tensors, fed.containers, options);
  });
  return Export(result.outputs, result.containers);
}

void BindSessions(nb::module_& module) {
  nb::class_<Session>(module, "Session")
      .def("inputs", [](const Session& session) { return Export(session->inputs()); })
      .def("outputs", [](const Session& session) { return Export(session->outputs()); })
      .def("run", RunSession);
  module.def(
      "open_session",
      [](const sp::Model& model, const sp::Domain& domain, bool cuda, int device_id, int threads,
         bool check_all, bool tf32, bool capture_streams, double timeout,
         const std::stop_source& stop) {
        return Session(model, domain,
                       {.device = cuda ? sp::Device::kCuda : sp::Device::kCpu,
                        .threads = threads,
                        .check_all = check_all,
                        .tf32 = tf32,
                        .timeout_seconds = timeout,
                        .stop = stop.get_token(),
                        .device_id = device_id,
                        .capture_streams = capture_streams});
      },
      Unlocked());
  module.def("has_cuda", sp::HasCuda, Unlocked());
  module.def("probe_cuda", ProbeCuda, Unlocked());
}

// For each violation: its node, its constraint, its message, and its element or None.
nb::list CheckInputs(const guard::Contract& contract, const std::vector<View>& views,
                     bool shapes_only) {
  std::vector<DLTensor> inputs;
  inputs.reserve(views.size());
  for (const View& view : views) inputs.push_back(view.Describe());
  const guard::Result result = WithoutGil(
      [&] { return shapes_only ? contract.CheckShapes(inputs) : contract.Check(inputs); });
  if (result.status() == SHAPEPROOF_ERROR) throw std::runtime_error(result.text());
  nb::list violations;
  for (const guard::Violation& one : result.violations()) {
    nb::object element = nb::none();
    if (one.part == SHAPEPROOF_PART_ELEMENT) {
      const std::vector position(one.position, one.position + one.position_size);
      element = nb::make_tuple(Text(one.input), position, one.actual);
    }
    violations.append(
        nb::make_tuple(Text(one.node), Text(one.constraint), Text(one.message), element));
  }
  // Memory ran out before the report was made.
  if (!result && violations.size() == 0) throw std::bad_alloc();
  return violations;
}

void BindContracts(nb::module_& module) {
  nb::class_<guard::Contract>(module, "Contract")
      .def_static("parse",
                  [](const nb::bytes& json) {
                    return guard::Contract::Parse({json.c_str(), json.size()});
                  })
      .def(
          "match_model",
          [](const guard::Contract& contract, const Path& path) { contract.MatchModel(path); },
          Unlocked())
      .def("unchecked", &guard::Contract::unchecked)
      .def("check", CheckInputs);
}

}  // namespace

NB_MODULE(_native, module) {
  // A session in a global, or in a thread that never ends, is no leak.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(Translate);
  module.attr("version") = SHAPEPROOF_VERSION;
  nb::class_<std::stop_source>(module, "Stop")
      .def(nb::init<>())
      .def("request", [](std::stop_source& stop) { stop.request_stop(); });
  shapeproof::python::BindTensors(module);
  BindModels(module);
  BindReports(module);
  BindSessions(module);
  BindContracts(module);
  shapeproof::python::BindModelFunctions(module);
  shapeproof::python::BindDiffAndFeeds(module);
  shapeproof::python::BindFix(module);
  shapeproof::python::BindServing(module);
  shapeproof::python::BindRunWatch(module);
}
